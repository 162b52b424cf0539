"""crespt_fast, small enough to learn to stand in minutes. Its returns are not comparable with the paper's."""

from ml_collections import ConfigDict

import crespjax
from crespjax.envs.repeats import default_action_repeat
from crespjax.settings.extensions import is_own
from crespjax.settings.loading import Derived


def _action_repeat(task: str) -> int:
    """At least 4 on the suite, which halves the walker's updates."""
    return max(default_action_repeat(task), 1 if is_own(task) else 4)


def get_config() -> ConfigDict:
    config = crespjax.get_config("crespt_fast")
    config.name = "quick"
    config.env.task = "walker_stand"  # Dense rewards, so progress shows early.
    config.env.action_repeat = Derived(_action_repeat, config.env.get_ref("task"))
    config.env.image_size = 42  # A quarter of the pixels.
    config.env.cheap_graphics = True  # Laptops often render in software.
    config.train.steps = 40_000  # 40 episodes.
    config.train.init_steps = 500  # Two episodes of random actions.
    config.eval.every = 8_000  # Five points on the curve.
    config.eval.episodes = 3  # Evaluation competes with training for the cores.
    config.eval.final_episodes = 10  # Enough to tell learning from luck.
    config.checkpoint.every = 8_000  # About a minute.
    config.augment.padding = 2  # In proportion to the image.
    return config
