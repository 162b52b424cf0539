"""RDP-BM (section 6.3): RDP, with distances between features drawn to a T-step bisimulation metric."""

import dataclasses

import jax

from crespjax.auxiliary.objective import Inputs, setting
from crespjax.auxiliary.rdp import Rdp
from crespjax.losses.bisimulation import bisimulation_loss
from crespjax.settings.rules import SHARE, WEIGHT
from crespjax.types import Metrics, Tree


@dataclasses.dataclass(frozen=True, kw_only=True)
class RdpBm(Rdp):
    """The metric's futures are the features that RDP learns to predict, Φ̄(o_{t+T})."""

    discount: float = setting(SHARE, "γ in the metric.")
    bisimulation_weight: float = setting(WEIGHT, "Of the bisimulation metric's loss.")

    def terms(self, params: Tree, inputs: Inputs, futures: jax.Array) -> Metrics:
        batch = inputs.batch
        error = bisimulation_loss(inputs.features, batch.rewards, futures, self.discount, batch.complete)
        return super().terms(params, inputs, futures) | {"bisimulation_error": self.bisimulation_weight * error}
