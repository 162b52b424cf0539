"""The twin Q-functions."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from crespjax.networks.layers import MLP


class Critics(nn.Module):
    """Features [..., B, D] and actions [..., B, A] -> both critics' values [..., 2, B]."""

    hidden: int
    layers: int

    @nn.compact
    def __call__(self, features: jax.Array, actions: jax.Array) -> jax.Array:
        actions = jnp.broadcast_to(actions, (*features.shape[:-1], actions.shape[-1]))
        inputs = jnp.concatenate([features, actions], axis=-1)
        return jnp.stack([MLP(self.hidden, self.layers, 1)(inputs)[..., 0] for _ in range(2)], axis=-2)
