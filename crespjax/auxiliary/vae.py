"""DrQ-VAE (section 6.6.2): model the distribution of the next rewards with a VAE instead of its Fourier transform."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp

from crespjax.auxiliary.objective import Inputs, Objective, setting
from crespjax.losses.masking import mean_where
from crespjax.networks.layers import MLP
from crespjax.settings.rules import WEIGHT, WIDTH
from crespjax.types import Metrics, Tree


class Autoencoder(nn.Module):
    """Φ(o) with the actions [B, F], and noise [B, Z] -> rewards [B, T], and the code's KL from N(0, I) [B]."""

    hidden: int
    length: int

    @nn.compact
    def __call__(self, context: jax.Array, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
        mean, log_variance = jnp.split(MLP(self.hidden, 2, 2 * noise.shape[1], name="encoder")(context), 2, axis=1)
        rewards = MLP(self.hidden, 2, self.length, name="decoder")(mean + jnp.exp(log_variance / 2) * noise)
        return rewards, (jnp.square(mean) + jnp.exp(log_variance) - log_variance - 1).sum(axis=1) / 2


@dataclasses.dataclass(frozen=True, kw_only=True)
class Vae(Objective):
    """The squared error summed over the T rewards, plus the weighted KL divergence."""

    hidden: int = setting(WIDTH, "Units in each hidden layer.")
    latent: int = setting(WIDTH, "The size of the Gaussian code.")
    divergence_weight: float = setting(WEIGHT, "Of the KL term.")

    def initial_params(self, key: jax.Array, inputs: Inputs) -> Tree:
        return Autoencoder(self.hidden, self.length).init(key, inputs.with_actions(), self._noise(key, inputs))

    def loss(self, params: Tree, state: Tree, inputs: Inputs, key: jax.Array) -> tuple[jax.Array, Metrics]:
        batch, model = inputs.batch, Autoencoder(self.hidden, self.length).bind(params)
        rewards, divergences = model(inputs.with_actions(), self._noise(key, inputs))
        error = mean_where(jnp.square(rewards - batch.rewards).sum(axis=1), batch.complete)
        divergence = mean_where(divergences, batch.complete)
        return error + self.divergence_weight * divergence, {"reward_error": error, "divergence": divergence}

    def _noise(self, key: jax.Array, inputs: Inputs) -> jax.Array:
        return jax.random.normal(key, (len(inputs.features), self.latent))
