"""Pieces that several networks share."""

import functools

import flax.linen as nn
import jax

Dense = functools.partial(nn.Dense, kernel_init=nn.initializers.xavier_uniform())
LayerNorm = functools.partial(nn.LayerNorm, epsilon=1e-5)


@jax.custom_vjp
def _product(x: jax.Array, kernel: jax.Array) -> jax.Array:
    return x @ kernel


_product.defvjp(lambda x, kernel: (x @ kernel, (x, kernel)), lambda saved, g: (g @ saved[1].T, saved[0].T @ g))

# Dense on [tokens, width]. Autodiff's kernel gradient transposes the cotangent, and on a CPU XLA then recomputes all
# that led to it, dropout masks included, in a slow strided loop. This one transposes the input.
TokenDense = functools.partial(Dense, dot_general=lambda x, kernel, *_, **__: _product(x, kernel))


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
