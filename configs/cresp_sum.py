"""CRESP-Sum (section B.3.2): CRESP on the characteristic function of the next rewards' sum."""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("cresp")
    config.name = "cresp_sum"
    config.auxiliary.summed = True
    return config
