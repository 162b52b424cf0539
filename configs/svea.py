"""SVEA at the settings of the second paper's Table 3: the critic also learns from a strongly augmented view.

It needs no download. svea_dmcgb.py adds that paper's overlay and test modes.
"""

from types import SimpleNamespace

from ml_collections import ConfigDict, FieldReference

import crespjax


def _batch_size(_: int, task: str) -> int:
    return 512 if task in ("walker_walk", "walker_stand") else 256


def get_config() -> ConfigDict:
    config = crespjax.get_config("sac")
    config.name = "svea"
    config.augment.padding = 4  # The largest random shift, in pixels.
    config.augment.strong = "convolution"
    config.env.action_repeat = 2  # On every task.
    config.replay.capacity = 1_000_000  # The whole run.
    config.learner.learning_rate = config.learner.temperature_learning_rate = 1e-4
    # A reference, so that the batch follows a task given on the command line.
    by_task = SimpleNamespace(fn=_batch_size, args=[config.env.get_ref("task")])
    config.learner.batch_size = FieldReference(0, op=by_task)
    return config
