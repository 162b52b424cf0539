"""A dense layer's product and GELU, in forms that XLA compiles well."""

import flax.linen as nn
import jax
import jax.numpy as jnp


@jax.custom_vjp
def product(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """`x @ kernel`.

    Autodiff finds a kernel's gradient transposed, from the transposed cotangent. On a CPU, XLA fuses those transposes
    with dropout's masks and with Adam into slow strided loops. This transposes its input instead.
    """
    return x @ kernel


def _product_backward(saved: tuple[jax.Array, jax.Array], cotangent: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, kernel = saved
    return cotangent @ kernel.T, jax.lax.collapse(x, 0, -1).T @ jax.lax.collapse(cotangent, 0, -1)


product.defvjp(lambda x, kernel: (x @ kernel, (x, kernel)), _product_backward)


@jax.custom_jvp
def gelu(x: jax.Array) -> jax.Array:
    """`nn.gelu`, ending in a division, which XLA will not repeat inside the next layer's transpose."""
    return x / (1 + jnp.exp(-((8 / jnp.pi) ** 0.5) * (x + 0.044715 * x**3)))


gelu.defjvps(lambda tangent, y, x: jax.jvp(nn.gelu, (x,), (tangent,))[1])
