"""TDP (section 6.3): DrQ plus a contrastive loss between the observation and the one T steps on."""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("drq")
    config.name = "tdp"
    config.auxiliary = auxiliary = ConfigDict(type_safe=False)
    auxiliary.objective = "tdp"
    auxiliary.length = 5  # T, the transitions in a window.
    auxiliary.learning_rate = 1e-3  # Of the auxiliary loss's own Adam.
    auxiliary.hidden = 1024  # Units in each of the MLP's two hidden layers.
    auxiliary.momentum_rate = 0.025  # Of the slow encoder, each update: CURL's 0.05 every second one.
    return config
