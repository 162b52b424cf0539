"""RDP (section 6.3): RSP's loss plus TDP's."""

import dataclasses

import jax

from crespjax.auxiliary.objective import Inputs
from crespjax.auxiliary.rsp import Rsp
from crespjax.auxiliary.tdp import Tdp
from crespjax.types import Metrics, Tree


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rdp(Tdp):
    """Each of the two has an MLP of its own."""

    def initial_params(self, key: jax.Array, inputs: Inputs) -> Tree:
        reward_key, transition_key = jax.random.split(key)
        return {
            "rewards": self._rewards.initial_params(reward_key, inputs),
            "transitions": super().initial_params(transition_key, inputs),
        }

    def terms(self, params: Tree, inputs: Inputs, futures: jax.Array) -> Metrics:
        return super().terms(params["transitions"], inputs, futures) | self._rewards.terms(params["rewards"], inputs)

    @property
    def _rewards(self) -> Rsp:
        return Rsp(learning_rate=self.learning_rate, length=self.length, hidden=self.hidden, summed=False)
