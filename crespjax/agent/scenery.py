"""A strong augmentation that needs no data: random colours, under a random pattern that drifts from frame to frame."""

import jax
import jax.numpy as jnp

from crespjax.fast.colors import map_colors, map_images

CELLS = 12  # Random values along each side of the pattern.


def scenery(key: jax.Array, observations: jax.Array, color: float = 1.0, opacity: float = 0.5) -> jax.Array:
    """Each sample's strengths are uniform, up to `color` and `opacity`."""
    count, height, width, channels = observations.shape

    def change(key: jax.Array, rows: jax.Array) -> jax.Array:
        color_key, pattern_key, strength_key = jax.random.split(key, 3)
        strength, cover = jax.random.uniform(strength_key, (2,)) * jnp.array([color, opacity])
        rows = recolor(color_key, rows, strength)
        return (
            (1 - cover) * rows + cover * drifting_pattern(pattern_key, height, width, channels // 3)
            if opacity
            else rows
        )

    return map_images(change, jax.random.split(key, count), observations)


def recolor(key: jax.Array, rows: jax.Array, strength: jax.Array) -> jax.Array:
    """Around grey, RGB -> RGB·M + c, where M = (1 - u)·I + 0.7·u·N(0, 1) and c = 32·u·N(0, 1) at the strength u."""
    noise = strength * jax.random.normal(key, (4, 3))
    matrix = (1 - strength) * jnp.eye(3) + 0.7 * noise[:3]
    return jnp.clip(map_colors(rows, matrix, 128 * (1 - matrix.sum(axis=0)) + 32 * noise[3]), 0, 255)


def drifting_pattern(key: jax.Array, height: int, width: int, frames: int) -> jax.Array:
    """Blobs of random colour, size and sharpness, which slide and change from frame to frame: [H, W·3·frames]."""
    cell_key, shape_key = jax.random.split(key)
    middle, trend = jax.random.uniform(cell_key, (2, CELLS, CELLS, 1, 3), minval=-1)
    tall, wide, change, slide, sharpness = jax.random.uniform(shape_key, (5,))
    time = jnp.arange(frames) - (frames - 1) / 2
    cells = middle + 0.5 * change * time[:, None] * trend

    def weights(zoom: jax.Array, pixels: int, shift: jax.Array) -> jax.Array:
        """Of linear interpolation between the cells, of which a quarter to all are in view."""
        positions = (0.25 + 0.75 * zoom) * jnp.linspace(0, CELLS - 1, pixels)[:, None] + shift
        return jnp.maximum(1 - jnp.abs(positions[..., None] - jnp.arange(CELLS)), 0)

    across = jnp.einsum("ijfc,wfj->iwfc", cells, weights(wide, width, (slide - 0.5) * time)).reshape(CELLS, -1)
    down = 128 * jnp.exp(2.5 * sharpness - 0.5) * weights(tall, height, jnp.zeros(1))[:, 0]
    return jnp.clip(128 + down @ across, 0, 255)
