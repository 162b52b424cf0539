"""DBC (section 6.1): SAC without augmentation, plus a bisimulation metric on the features."""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("sac")
    config.name = "dbc"
    config.auxiliary = auxiliary = ConfigDict(type_safe=False)
    auxiliary.objective = "dbc"
    auxiliary.length = 1  # Its model predicts one step.
    auxiliary.learning_rate = 1e-3  # Of the auxiliary loss's own Adam.
    auxiliary.hidden = 512  # Units in the transition and reward models.
    auxiliary.discount = 0.99  # γ in the metric.
    auxiliary.bisimulation_weight = 0.5  # Against the two models' errors.
    return config
