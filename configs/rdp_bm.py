"""RDP-BM (section 6.3): RDP plus a bisimulation metric on the features."""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("rdp")
    config.name = "rdp_bm"
    config.auxiliary.objective = "rdp_bm"
    with config.unlocked():
        config.auxiliary.discount = 0.99  # γ in the metric.
        config.auxiliary.bisimulation_weight = 0.5  # Against RDP's loss, as in DBC.
    return config
