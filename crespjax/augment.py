"""DrQ's random shifts, and the feature maps of shifted views."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp


def crop(images: jax.Array, corners: jax.Array, size: int) -> jax.Array:
    """A square from each of the images [B, H, W, C], at its own (row, column) corner [B, 2]."""

    def square(image: jax.Array, corner: jax.Array) -> jax.Array:
        return jax.lax.dynamic_slice(image, (corner[0], corner[1], 0), (size, size, image.shape[-1]))

    return jax.vmap(square)(images, corners)


@dataclasses.dataclass(frozen=True)
class RandomShift:
    """Views of an image, each cropped at a uniformly random corner after padding it with its edge pixels."""

    padding: int
    views: int
    share_pass: bool

    @property
    def _shares(self) -> bool:
        return self.share_pass and self.views > 1

    def corners(self, key: jax.Array, count: int) -> jax.Array:
        """Each view's corner in the padded image: [V, B, 2], uniform over 0..2·padding."""
        first_key, other_key = jax.random.split(key)
        corners = jax.random.randint(first_key, (self.views, count, 2), 0, 2 * self.padding + 1)
        if not self._shares:
            return corners
        # The other views are uniform among the corners of the first one's parity, hence still uniform overall.
        parity = corners[0] % 2
        others = parity + 2 * jax.random.randint(other_key, corners[1:].shape, 0, self.padding + 1 - parity)
        return jnp.concatenate([corners[:1], others])

    def feature_maps(
        self, convolve: Callable[[jax.Array], jax.Array], images: jax.Array, key: jax.Array
    ) -> list[jax.Array]:
        """`convolve` of each view of the square images [B, H, W, C]."""
        size = images.shape[1]
        margin = (self.padding, self.padding + 1)  # The extra pixel keeps the shared crop below in bounds.
        padded = jnp.pad(images, ((0, 0), margin, margin, (0, 0)), mode="edge")
        corners = self.corners(key, len(images))
        if not self._shares:
            return [convolve(crop(padded, corner, size)) for corner in corners]
        # Valid convolutions commute with shifts by a multiple of their stride, 2: convolve once and crop the maps.
        maps = convolve(crop(padded, corners[0] % 2, size + 2 * self.padding))
        return [crop(maps, corner // 2, maps.shape[1] - self.padding) for corner in corners]
