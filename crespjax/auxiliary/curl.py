"""CURL (Laskin et al. 2020): match two views of one observation, against the rest of the batch."""

import dataclasses

import jax
import jax.numpy as jnp
import optax

from crespjax.auxiliary.objective import Inputs, Objective, setting
from crespjax.losses.contrastive import info_nce
from crespjax.settings.rules import SHARE
from crespjax.types import Metrics, Tree


@dataclasses.dataclass(frozen=True, kw_only=True)
class WithMomentumEncoder(Objective):
    """An objective whose state is a slow copy of Φ."""

    momentum_rate: float = setting(SHARE, "How far the slow encoder moves at each update.")

    def initial_state(self, encoder: Tree) -> Tree:
        return encoder

    def next_state(self, state: Tree, encoder: Tree) -> Tree:
        return optax.incremental_update(encoder, state, self.momentum_rate)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Curl(WithMomentumEncoder):
    """InfoNCE on the bilinear scores Φ(o)ᵀ W Φ̄(o), where Φ̄ is the slow copy and sees a view of its own."""

    def initial_params(self, key: jax.Array, inputs: Inputs) -> Tree:
        size = inputs.features.shape[1]
        return {"bilinear": jax.random.uniform(key, (size, size))}

    def loss(self, params: Tree, state: Tree, inputs: Inputs, key: jax.Array) -> tuple[jax.Array, Metrics]:
        partners = inputs.encode(state, inputs.batch.observation, key)
        scores = inputs.features @ params["bilinear"] @ partners.T
        loss = info_nce(scores, jnp.ones(len(scores), bool))
        return loss, {"info_nce": loss}
