"""InfoNCE: each sample must pick its own partner out of the batch."""

import jax
import jax.numpy as jnp

from crespjax.losses.masking import mean_where


def log_matches(scores: jax.Array, mask: jax.Array) -> jax.Array:
    """log P(sample i picks partner j), among the partners that `mask` keeps.  [..., B, B], [B] -> [..., B, B]."""
    return jax.nn.log_softmax(jnp.where(mask, scores, -1e30), axis=-1)


def info_nce(scores: jax.Array, mask: jax.Array) -> jax.Array:
    """The cross-entropy of those picks against the diagonal.  [..., B, B], [B] -> [...]."""
    return -mean_where(jnp.diagonal(log_matches(scores, mask), axis1=-2, axis2=-1), mask)
