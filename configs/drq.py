"""DrQ: SAC whose critic is regularised by random shifts. The other settings are in sac.py."""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("sac")
    config.name = "drq"
    config.augment.padding = 4  # The largest random shift, in pixels.
    config.augment.views = 2  # The target averages over two views, and the squared error sums over two.
    return config
