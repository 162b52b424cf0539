"""CRESP-T's objective on SVEA's augmentation and settings. Neither paper has this combination."""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("svea")
    config.name = "crespt_svea"
    config.auxiliary = crespjax.get_config("crespt").auxiliary
    config.auxiliary.learning_rate = config.learner.learning_rate  # Neither Adam should dwarf the other's steps.
    return config
