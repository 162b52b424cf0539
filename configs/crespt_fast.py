"""CRESP-T's loss in a light agent, which is still being tuned. crespt.py is the paper's agent.

docs/method.md gives the reason for each change, and docs/results.md what it scores so far.
"""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("crespt")
    config.name = "crespt_fast"

    network = config.network
    network.encoder = "light"
    network.features = 128
    network.shared_projection = True
    network.hidden = 256
    network.normalize_heads = True
    network.action_features = 32
    network.value_scale = 10.0

    augment = config.augment
    augment.views = 1
    augment.strong = "scenery"
    augment.in_place = 0.5

    learner = config.learner
    learner.huber_delta = 10.0
    learner.actor_value = "mean"
    learner.target_every = 1
    learner.warm_up = 200
    learner.auxiliary_share = 0.5

    auxiliary = config.auxiliary
    auxiliary.length = 3
    auxiliary.frequencies = 8
    auxiliary.per_window = True
    auxiliary.spread = 0.25
    auxiliary.width = 32
    auxiliary.dropout = 0.0
    return config
