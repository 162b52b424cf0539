"""The policy: a Gaussian squashed into [-1, 1]."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from crespjax.networks.layers import MLP


class SquashedGaussian(NamedTuple):
    """tanh of a diagonal Gaussian over the last axis."""

    mean: jax.Array
    log_std: jax.Array

    def mode(self) -> jax.Array:
        """The mean action, which evaluation takes."""
        return jnp.tanh(self.mean)

    def sample(self, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """A reparameterised action and its log-probability."""
        noise = jax.random.normal(key, self.mean.shape)
        unsquashed = self.mean + jnp.exp(self.log_std) * noise
        log_density = -0.5 * (jnp.square(noise) + jnp.log(2 * jnp.pi)) - self.log_std
        # log(1 - tanh²), in a form that stays exact where tanh saturates.
        log_slope = 2 * (jnp.log(2.0) - unsquashed - nn.softplus(-2 * unsquashed))
        return jnp.tanh(unsquashed), (log_density - log_slope).sum(axis=-1)


class Actor(nn.Module):
    """Features [..., D] -> a distribution over actions [..., A]."""

    action_size: int
    hidden: int
    layers: int
    log_std_bounds: tuple[float, float]
    normalized: bool = False

    @nn.compact
    def __call__(self, features: jax.Array) -> SquashedGaussian:
        outputs = MLP(self.hidden, self.layers, 2 * self.action_size, self.normalized)(features)
        mean, spread = jnp.split(outputs, 2, axis=-1)
        low, high = self.log_std_bounds
        return SquashedGaussian(mean, low + (high - low) * (jnp.tanh(spread) + 1) / 2)
