"""Pieces that several networks share."""

import functools

import flax.linen as nn
import jax

Dense = functools.partial(nn.Dense, kernel_init=nn.initializers.xavier_uniform())
LayerNorm = functools.partial(nn.LayerNorm, epsilon=1e-5)


class MLP(nn.Module):
    """ReLU layers, then a linear output."""

    hidden: int
    layers: int
    outputs: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for _ in range(self.layers):
            x = nn.relu(Dense(self.hidden)(x))
        # Q-values reach 800, where a TPU's default product would round to the nearest 4.
        return Dense(self.outputs, precision=jax.lax.Precision.HIGHEST)(x)
