"""Weighing a second loss by the size of its gradient, which depends far less on the task than its value does."""

import functools

import jax
import jax.numpy as jnp


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def balanced_copies(x: jax.Array, share: float) -> tuple[jax.Array, jax.Array]:
    """x twice. The gradient that returns through the second is rescaled to `share` of the norm of the first's."""
    return x, x


def _join(share: float, _: None, gradients: tuple[jax.Array, jax.Array]) -> tuple[jax.Array]:
    main, other = gradients
    return (main + share * jnp.linalg.norm(main) / (jnp.linalg.norm(other) + 1e-12) * other,)


balanced_copies.defvjp(lambda x, share: ((x, x), None), _join)
