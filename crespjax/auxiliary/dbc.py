"""DBC (Zhang et al. 2021): distances between features are drawn to a bisimulation metric under a learned model."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp

from crespjax.auxiliary.objective import Inputs, Objective, setting
from crespjax.losses.bisimulation import bisimulation_loss
from crespjax.networks.layers import Dense, LayerNorm
from crespjax.settings.rules import SHARE, WEIGHT, WIDTH, Range
from crespjax.types import Metrics, Tree

LEAST_STD, MOST_STD = 1e-4, 10.0


class LatentModel(nn.Module):
    """Φ(o) with the action [B, F], and noise [B, D] -> the next features' mean and std [B, D], and the reward [B]."""

    hidden: int

    @nn.compact
    def __call__(self, context: jax.Array, noise: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        def network(name: str, x: jax.Array, outputs: int) -> jax.Array:
            hidden = nn.relu(LayerNorm(name=f"{name}_norm")(Dense(self.hidden, name=f"{name}_hidden")(x)))
            return Dense(outputs, name=f"{name}_output")(hidden)

        mean, spread = jnp.split(network("transition", context, 2 * noise.shape[1]), 2, axis=1)
        std = LEAST_STD + (MOST_STD - LEAST_STD) * nn.sigmoid(spread)
        return mean, std, network("reward", mean + std * noise, 1)[:, 0]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Dbc(Objective):
    """The weighted bisimulation loss, the next features' negative log-likelihood, and the reward's squared error."""

    length: int = setting(Range(1, 1), "T, the transitions in a window.")
    hidden: int = setting(WIDTH, "Units in each hidden layer.")
    discount: float = setting(SHARE, "γ in the metric.")
    bisimulation_weight: float = setting(WEIGHT, "Of the bisimulation metric's loss.")

    def initial_params(self, key: jax.Array, inputs: Inputs) -> Tree:
        return LatentModel(self.hidden).init(key, inputs.with_actions(), inputs.features)

    def loss(self, params: Tree, state: Tree, inputs: Inputs, key: jax.Array) -> tuple[jax.Array, Metrics]:
        batch, (noise_key, view_key) = inputs.batch, jax.random.split(key)
        noise = jax.random.normal(noise_key, inputs.features.shape)
        mean, std, reward = LatentModel(self.hidden).bind(params)(inputs.with_actions(), noise)
        following = inputs.encode(jax.lax.stop_gradient(inputs.encoder), batch.next_observation, view_key)
        futures = jnp.concatenate([mean, std], axis=1)
        error = bisimulation_loss(inputs.features, batch.rewards, futures, self.discount, batch.complete)
        terms = {
            "bisimulation_error": self.bisimulation_weight * error,
            "transition_error": (jnp.square((mean - following) / std) / 2 + jnp.log(std)).mean(),
            "reward_error": jnp.square(reward - batch.rewards[:, 0]).mean(),
        }
        return jnp.asarray(sum(terms.values())), terms
