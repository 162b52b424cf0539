"""Leaving out the windows that an episode's end cuts short."""

import jax
import jax.numpy as jnp


def mean_where(values: jax.Array, mask: jax.Array) -> jax.Array:
    """The mean over the last axis of the samples that `mask` keeps, or 0 if it keeps none.  [..., B], [B] -> [...]."""
    return jnp.where(mask, values, 0).sum(axis=-1) / jnp.maximum(mask.sum(), 1)
