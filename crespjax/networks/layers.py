"""Pieces that several networks share."""

import functools

import flax.linen as nn
import jax

from crespjax.fast.dense import product

Dense = functools.partial(nn.Dense, kernel_init=nn.initializers.xavier_uniform())
LayerNorm = functools.partial(nn.LayerNorm, epsilon=1e-5)
RowDense = functools.partial(Dense, dot_general=lambda x, kernel, *_, **__: product(x, kernel))


class MLP(nn.Module):
    """ReLU layers, then a linear output. `normalized` adds LayerNorm to each layer, and starts the output near zero."""

    hidden: int
    layers: int
    outputs: int
    normalized: bool = False

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for _ in range(self.layers):
            x = RowDense(self.hidden)(x)
            x = nn.relu(LayerNorm()(x) if self.normalized else x)
        start = nn.initializers.variance_scaling(0.01 if self.normalized else 1.0, "fan_avg", "uniform")
        # Q-values reach 800, where a TPU's default product would round to the nearest 4.
        return Dense(self.outputs, kernel_init=start, precision=jax.lax.Precision.HIGHEST)(x)
