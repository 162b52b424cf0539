"""Changing images one at a time, in shapes that fill a vector unit: a last axis of 3 or 9 does not."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp


def map_images(function: Callable[[jax.Array, jax.Array], jax.Array], keys: jax.Array, images: jax.Array) -> jax.Array:
    """`function(key, rows)` for each image [H, W, C] as rows [H, W·C]. The loop also keeps XLA from undoing that."""
    rows = images.reshape(*images.shape[:2], -1)
    return jax.lax.map(lambda pair: function(*pair), (keys, rows), batch_size=8).reshape(images.shape)


def map_colors(rows: jax.Array, matrix: jax.Array, offset: jax.Array) -> jax.Array:
    """RGB·matrix + offset for the RGB triples along each row.  [H, 3·N], [3, 3], [3] -> [H, 3·N]."""
    triples = rows.shape[1] // 3
    together = math.gcd(triples, 12)
    mixed = rows.reshape(-1, 3 * together) @ jnp.kron(jnp.eye(together), matrix)
    return mixed.reshape(rows.shape) + offset @ jnp.tile(jnp.eye(3), triples)
