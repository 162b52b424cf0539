"""SVEA at the settings of the second paper's Table 3: the critic also learns from a strongly augmented view.

It needs no download. svea_dmcgb.py adds that paper's overlay and test modes.
"""

from ml_collections import ConfigDict

import crespjax
from crespjax.settings.loading import Derived


def _batch_size(task: str) -> int:
    return 512 if task in ("walker_walk", "walker_stand") else 256


def get_config() -> ConfigDict:
    config = crespjax.get_config("sac")
    config.name = "svea"
    config.augment.padding = 4  # The largest random shift, in pixels.
    config.augment.strong = "convolution"
    config.env.action_repeat = 2  # On every task.
    config.replay.capacity = 1_000_000  # The whole run.
    config.learner.learning_rate = config.learner.temperature_learning_rate = 1e-4
    config.learner.batch_size = Derived(_batch_size, config.env.get_ref("task"))
    return config
