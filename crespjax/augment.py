"""Augmentations: DrQ's random shifts with the feature maps of shifted views, and SVEA's strong ones."""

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

    def images(self, images: jax.Array, key: jax.Array) -> list[jax.Array]:
        """Each view of the square images [B, H, W, C]."""
        return [crop(self._pad(images), corner, images.shape[1]) for corner in self.corners(key, len(images))]

    def feature_maps(
        self, convolve: Callable[[jax.Array], jax.Array], images: jax.Array, key: jax.Array
    ) -> list[jax.Array]:
        """`convolve` of each view."""
        if not self._shares:
            return [convolve(view) for view in self.images(images, key)]
        corners = self.corners(key, len(images))
        # Valid convolutions commute with shifts by a multiple of their stride, 2: convolve once and crop the maps.
        maps = convolve(crop(self._pad(images), corners[0] % 2, images.shape[1] + 2 * self.padding))
        return [crop(maps, corner // 2, maps.shape[1] - self.padding) for corner in corners]

    def _pad(self, images: jax.Array) -> jax.Array:
        margin = (self.padding, self.padding + 1)  # The extra pixel keeps the shared crop in bounds.
        return jnp.pad(images, ((0, 0), margin, margin, (0, 0)), mode="edge")


def overlay(observations: jax.Array, images: jax.Array, weight: float) -> jax.Array:
    """α·observation + (1 - α)·image, with one image [B, H, W, 3] on all of a sample's stacked frames."""
    return weight * observations + (1 - weight) * jnp.tile(images, observations.shape[-1] // 3)


def random_convolution(observations: jax.Array, key: jax.Array) -> jax.Array:
    """255·sigmoid of a 3x3 convolution from RGB to RGB, whose N(0, 1) weights all of a sample's frames share."""
    count, height, width, channels = observations.shape
    kernels = jax.random.normal(key, (count, 3, 3, 3, 3))
    padded = jnp.pad(observations, ((0, 0), (1, 1), (1, 1), (0, 0)), mode="edge") / 255
    # One matrix product for each sample, block-diagonal over the frames: column taps go in, and row taps come out.
    taps = jnp.concatenate([padded[:, :, column : column + width] for column in range(3)], axis=-1)
    matrices = jnp.einsum("brcio,fg->bcfirgo", kernels, jnp.eye(channels // 3)).reshape(count, 3 * channels, -1)
    rows = jnp.split(jnp.einsum("bhwi,bio->bhwo", taps, matrices), 3, axis=-1)
    return 255 * jax.nn.sigmoid(sum(row[:, tap : tap + height] for tap, row in enumerate(rows)))
