"""Weighing further losses by the size of their gradients, which depends far less on the task than their values do."""

import functools

import jax
import jax.numpy as jnp


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def balanced_copies(x: jax.Array, shares: tuple[float, ...]) -> tuple[jax.Array, ...]:
    """x, and a copy for each share, whose gradient is rescaled to that share of the norm of the first's."""
    return (x,) * (1 + len(shares))


def _join(shares: tuple[float, ...], _: None, gradients: tuple[jax.Array, ...]) -> tuple[jax.Array]:
    main, *others = gradients
    directions = (share * other / (jnp.linalg.norm(other) + 1e-12) for share, other in zip(shares, others, strict=True))
    return (main + jnp.linalg.norm(main) * sum(directions),)


balanced_copies.defvjp(lambda x, shares: (balanced_copies(x, shares), None), _join)
