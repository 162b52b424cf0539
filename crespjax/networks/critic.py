"""The twin Q-functions."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from crespjax.networks.layers import MLP, Dense


class Critics(nn.Module):
    """Features [..., B, D] and actions [..., B, A] -> both critics' values [..., 2, B]."""

    hidden: int
    layers: int
    normalized: bool = False
    action_features: int | None = None  # Beside a hundred features, a few raw actions are easily ignored.
    scale: float = 1.0

    @nn.compact
    def __call__(self, features: jax.Array, actions: jax.Array) -> jax.Array:
        def value() -> jax.Array:
            own = nn.relu(Dense(self.action_features)(actions)) if self.action_features else actions
            own = jnp.broadcast_to(own, (*features.shape[:-1], own.shape[-1]))
            return MLP(self.hidden, self.layers, 1, self.normalized)(jnp.concatenate([features, own], axis=-1))[..., 0]

        return self.scale * jnp.stack([value(), value()], axis=-2)
