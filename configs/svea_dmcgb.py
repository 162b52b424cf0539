"""The second paper's benchmark: train on the plain scene with the Places365 overlay, and test on DMC-GB's modes.

First run `crespjax data fetch places365 dmcgb`.
"""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("svea")
    config.name = "svea_dmcgb"
    config.augment.strong = "overlay"
    config.env.distraction, config.env.num_sources = "none", 1
    config.eval.modes = ("color_easy", "color_hard", "video_easy", "video_hard")
    config.eval.every = 50_000  # Five test environments take five times the rendering.
    return config
