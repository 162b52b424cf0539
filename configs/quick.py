"""A small CRESP-T that learns to stand in minutes on a laptop. Its returns are not comparable with the paper's."""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("crespt")
    config.name = "quick"
    config.env.task = "walker_stand"  # Dense rewards, so progress shows early.
    config.env.action_repeat = 4  # Half the frames and updates of walker's usual 2.
    config.env.image_size = 40  # A quarter of the pixels.
    config.env.cheap_graphics = True  # Laptops often render in software.
    config.train.steps = 40_000  # 40 episodes.
    config.train.init_steps = 500  # Two episodes of random actions.
    config.eval.every = 8_000  # Five points on the curve.
    config.eval.episodes = 3  # Evaluation competes with training for the cores.
    config.eval.final_episodes = 10  # Enough to tell learning from luck.
    config.checkpoint.every = 8_000  # About a minute.
    config.network.convolutions = 2  # Suits the smaller image.
    config.network.filters = 16  # Half the paper's.
    config.network.hidden = 256  # A quarter of the paper's.
    config.augment.padding = 2  # In proportion to the image.
    config.learner.batch_size = 64  # Half the paper's.
    config.auxiliary.frequencies = 8  # The predictor's cost grows with κ.
    return config
