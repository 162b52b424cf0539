"""Changing images one at a time, in shapes that fill a vector unit: a last axis of 3 or 9 does not."""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp


def map_images(function: Callable[..., jax.Array], images: jax.Array, *others: jax.Array) -> jax.Array:
    """`function(rows, *others)` for each image [H, W, C] as rows [H, W·C], rounded to bytes.

    On a CPU, a loop keeps XLA from undoing that shape, and the floats in the cache. Accelerators take all at once.
    """

    def change(each: tuple[jax.Array, ...]) -> jax.Array:
        return _bytes(function(each[0].astype(jnp.float32), *each[1:]))

    rows = _bytes(images.reshape(*images.shape[:2], -1))
    loop = functools.partial(jax.lax.map, change, batch_size=4)
    return jax.lax.platform_dependent((rows, *others), cpu=loop, default=jax.vmap(change)).reshape(images.shape)


def map_colors(rows: jax.Array, matrix: jax.Array, offset: jax.Array) -> jax.Array:
    """RGB·matrix + offset for the RGB triples along each row.  [H, 3·N], [3, 3], [3] -> [H, 3·N]."""
    triples = rows.shape[1] // 3
    together = math.gcd(triples, 12)
    mixed = rows.reshape(-1, 3 * together) @ jnp.kron(jnp.eye(together), matrix)
    return mixed.reshape(rows.shape) + offset @ jnp.tile(jnp.eye(3), triples)


def _bytes(x: jax.Array) -> jax.Array:
    return (jnp.clip(x, 0, 255) + 0.5).astype(jnp.uint8)
