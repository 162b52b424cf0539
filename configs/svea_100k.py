"""SVEA with the second paper's budget for sample efficiency."""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("svea")
    config.name = "svea_100k"
    config.train.steps = 100_000
    return config
