"""MISA (section 6.1): SAC without augmentation, plus a model split into shared and per-environment parts."""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("sac")
    config.name = "misa"
    config.auxiliary = auxiliary = ConfigDict(type_safe=False)
    auxiliary.objective = "misa"
    auxiliary.length = 1  # Its model predicts one step.
    auxiliary.learning_rate = 1e-3  # Of the auxiliary loss's own Adam.
    auxiliary.hidden = 200  # Units in each layer of the dynamics, the reward model and the classifier.
    auxiliary.filters = 32  # In the private encoders and the decoder.
    auxiliary.entropy_weight = 1.0  # Of the classifier's entropy, which Φ raises.
    return config
