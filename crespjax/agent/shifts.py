"""DrQ's random shifts."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp

from crespjax.fast.shared_pass import crop, maps_of_crops


@dataclasses.dataclass(frozen=True)
class RandomShift:
    """Views of an image, each cropped at a uniformly random corner after padding it with its edge pixels."""

    padding: int
    views: int
    stride: int | None = None  # If given, the views' shifts differ by multiples of it, so one pass can encode them all.

    def corners(self, key: jax.Array, count: int) -> jax.Array:
        """Each view's corner in the padded image: [V, B, 2], uniform over 0..2·padding."""
        first_key, other_key = jax.random.split(key)
        corners = jax.random.randint(first_key, (self.views, count, 2), 0, 2 * self.padding + 1)
        if not self.stride or self.views == 1:
            return corners
        # The other views are uniform among the corners with the first one's remainder, hence still uniform overall.
        remainder = corners[0] % self.stride
        choices = (2 * self.padding - remainder) // self.stride + 1
        others = remainder + self.stride * jax.random.randint(other_key, corners[1:].shape, 0, choices)
        return jnp.concatenate([corners[:1], others])

    def images(self, images: jax.Array, key: jax.Array) -> list[jax.Array]:
        """Each view of the square images [B, H, W, C]."""
        return [crop(self._pad(images), corner, images.shape[1]) for corner in self.corners(key, len(images))]

    def feature_maps(
        self, encode: Callable[[jax.Array], jax.Array], images: jax.Array, key: jax.Array
    ) -> list[jax.Array]:
        """`encode` of each view."""
        if not self.stride or self.views == 1:
            return [encode(view) for view in self.images(images, key)]
        padded = self._pad(images, spare=self.stride - 1)
        return maps_of_crops(encode, padded, self.corners(key, len(images)), images.shape[1], self.stride)

    def _pad(self, images: jax.Array, spare: int = 0) -> jax.Array:
        margin = (self.padding, self.padding + spare)
        return jnp.pad(images, ((0, 0), margin, margin, (0, 0)), mode="edge")
