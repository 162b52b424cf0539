"""DrQ at the settings of its own published curves, where drq.py has the CRESP paper's Table 3."""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("drq")
    config.name = "drq_published"
    config.augment.share_pass = False  # Each view's shift is drawn by itself.
    config.learner.batch_size = 512
    config.learner.target_convolutions = True
    config.learner.actor_every = 2
    config.network.features = 50
    config.network.log_std_bounds = (-10.0, 2.0)
    return config
