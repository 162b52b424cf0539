"""RSP (section 6.3): DrQ plus an MLP that predicts the next rewards."""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("drq")
    config.name = "rsp"
    config.auxiliary = auxiliary = ConfigDict(type_safe=False)
    auxiliary.objective = "rsp"
    auxiliary.length = 5  # T, the transitions in a window.
    auxiliary.learning_rate = 1e-3  # Of the auxiliary loss's own Adam.
    auxiliary.hidden = 1024  # Units in each of the MLP's two hidden layers.
    auxiliary.summed = False  # Predict the rewards' sum instead.
    return config
