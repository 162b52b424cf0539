"""RSP-Sum (section B.3.2): RSP on the sum of the next rewards."""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("rsp")
    config.name = "rsp_sum"
    config.auxiliary.summed = True
    return config
