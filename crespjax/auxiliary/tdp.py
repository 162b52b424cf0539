"""TDP (section 6.3): CURL with the observation T steps on as the partner."""

import dataclasses

import jax
import jax.numpy as jnp

from crespjax.auxiliary.curl import WithMomentumEncoder
from crespjax.auxiliary.objective import Inputs, setting
from crespjax.losses.contrastive import info_nce
from crespjax.networks.layers import MLP
from crespjax.settings.rules import WIDTH
from crespjax.types import Metrics, Tree


@dataclasses.dataclass(frozen=True, kw_only=True)
class Tdp(WithMomentumEncoder):
    """InfoNCE on MLP(Φ(o_t), actions)ᵀ Φ̄(o_{t+T}). The MLP's last layer plays the part of CURL's W."""

    hidden: int = setting(WIDTH, "Units in each hidden layer.")

    @property
    def reads_last_observation(self) -> bool:
        return True

    def initial_params(self, key: jax.Array, inputs: Inputs) -> Tree:
        return self._predictor(inputs).init(key, inputs.with_actions())

    def loss(self, params: Tree, state: Tree, inputs: Inputs, key: jax.Array) -> tuple[jax.Array, Metrics]:
        assert inputs.batch.last_observation is not None
        terms = self.terms(params, inputs, inputs.encode(state, inputs.batch.last_observation, key))
        return jnp.asarray(sum(terms.values())), terms

    def terms(self, params: Tree, inputs: Inputs, futures: jax.Array) -> Metrics:
        """The summands of the loss, given Φ̄(o_{t+T})."""
        queries = self._predictor(inputs).bind(params)(inputs.with_actions())
        return {"info_nce": info_nce(queries @ futures.T, inputs.batch.complete)}

    def _predictor(self, inputs: Inputs) -> MLP:
        return MLP(self.hidden, 2, inputs.features.shape[1])
