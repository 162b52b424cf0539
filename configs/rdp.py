"""RDP (section 6.3): DrQ plus the losses of RSP and TDP."""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("tdp")
    config.name = "rdp"
    config.auxiliary.objective = "rdp"
    return config
