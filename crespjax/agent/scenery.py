"""A strong augmentation that needs no data: random colours, or a random pattern that drifts from frame to frame."""

import jax
import jax.numpy as jnp

from crespjax.fast.colors import map_colors, map_images

CELLS = 12  # Random values along each side of the pattern.


def scenery(key: jax.Array, observations: jax.Array, color: float = 1.0, opacity: float = 0.5) -> jax.Array:
    """Recolours half the samples and covers the others, at strengths that are uniform up to `color` and `opacity`.

    Both at once would often hide the agent. If either is 0, every sample gets the other.
    """
    count, height, width, channels = observations.shape
    recolored = count * bool(color) if not (color and opacity) else count // 2
    covered = count - recolored
    noise_key, uniform_key = jax.random.split(key)
    # Drawn at once, since each call of the generator costs as much as changing an image.
    strengths, shapes, cells = jnp.split(jax.random.uniform(uniform_key, (count, 6 + 6 * CELLS**2)), [1, 6], axis=1)

    def cover(rows: jax.Array, share: jax.Array, shape: jax.Array, cells: jax.Array) -> jax.Array:
        return (1 - share) * rows + share * drifting_pattern(cells, shape, height, width, channels // 3)

    parts = []
    if recolored:
        noise = jax.random.normal(noise_key, (recolored, 4, 3))
        parts.append(map_images(recolor, observations[:recolored], color * strengths[:recolored, 0], noise))
    if covered:
        parts.append(
            map_images(
                cover, observations[recolored:], opacity * strengths[recolored:, 0], shapes[:covered], cells[:covered]
            )
        )
    return jnp.concatenate(parts)


def recolor(rows: jax.Array, strength: jax.Array, noise: jax.Array) -> jax.Array:
    """Around grey, RGB -> RGB·M + c, where M = (1 - u)·I + 0.7·u·N(0, 1) and c = 32·u·N(0, 1) at the strength u."""
    noise = strength * noise
    matrix = (1 - strength) * jnp.eye(3) + 0.7 * noise[:3]
    return map_colors(rows, matrix, 128 * (1 - matrix.sum(axis=0)) + 32 * noise[3])


def drifting_pattern(cells: jax.Array, shape: jax.Array, height: int, width: int, frames: int) -> jax.Array:
    """Blobs of random colour, size and sharpness, which slide and change from frame to frame: [H, W·3·frames]."""
    middle, trend = 2 * cells.reshape(2, CELLS, CELLS, 1, 3) - 1
    tall, wide, change, slide, sharpness = shape
    time = jnp.arange(frames) - (frames - 1) / 2
    cells = middle + 0.5 * change * time[:, None] * trend

    def weights(zoom: jax.Array, pixels: int, shift: jax.Array) -> jax.Array:
        """Of linear interpolation between the cells, of which a quarter to all are in view."""
        positions = (0.25 + 0.75 * zoom) * jnp.linspace(0, CELLS - 1, pixels)[:, None] + shift
        return jnp.maximum(1 - jnp.abs(positions[..., None] - jnp.arange(CELLS)), 0)

    across = jnp.einsum("ijfc,wfj->iwfc", cells, weights(wide, width, (slide - 0.5) * time)).reshape(CELLS, -1)
    down = 128 * jnp.exp(2.5 * sharpness - 0.5) * weights(tall, height, jnp.zeros(1))[:, 0]
    return jnp.clip(128 + down @ across, 0, 255)
