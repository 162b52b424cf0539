"""RSP (section 6.3) and RSP-Sum (B.3.2): predict the next rewards themselves, which gives their expectation."""

import dataclasses

import jax
import jax.numpy as jnp

from crespjax.auxiliary.objective import Inputs, Objective, setting
from crespjax.losses.masking import mean_where
from crespjax.networks.layers import MLP
from crespjax.settings.rules import WIDTH
from crespjax.types import Metrics, Tree


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rsp(Objective):
    """The mean squared error of a 3-layer MLP on Φ(o) and the actions."""

    hidden: int = setting(WIDTH, "Units in each hidden layer.")
    summed: bool = setting(bool, "Predict the rewards' sum.")

    def initial_params(self, key: jax.Array, inputs: Inputs) -> Tree:
        return self._predictor.init(key, inputs.with_actions())

    def loss(self, params: Tree, state: Tree, inputs: Inputs, key: jax.Array) -> tuple[jax.Array, Metrics]:
        terms = self.terms(params, inputs)
        return terms["reward_error"], terms

    def terms(self, params: Tree, inputs: Inputs) -> Metrics:
        batch = inputs.batch
        target = batch.rewards.sum(axis=1, keepdims=True) if self.summed else batch.rewards
        errors = jnp.square(self._predictor.bind(params)(inputs.with_actions()) - target)
        return {"reward_error": mean_where(errors.mean(axis=1), batch.complete)}

    @property
    def _predictor(self) -> MLP:
        return MLP(self.hidden, 2, 1 if self.summed else self.length)
