"""CURL (section 6.1): SAC on one shifted view, plus a contrastive loss between two views."""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("sac")
    config.name = "curl"
    config.auxiliary = auxiliary = ConfigDict(type_safe=False)
    auxiliary.objective = "curl"
    auxiliary.length = 1  # It reads no further than the observation.
    auxiliary.learning_rate = 1e-3  # Of the auxiliary loss's own Adam.
    auxiliary.momentum_rate = 0.025  # Of the slow encoder, each update: CURL's 0.05 every second one.
    config.augment.padding = 4  # The largest random shift, in pixels.
    return config
