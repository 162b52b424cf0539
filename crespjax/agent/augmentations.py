"""Strong augmentations, and how a config names one.

Each is `function(key, observations)`, from floats [B, H, W, 3·stack] between 0 and 255 to the same. It declares what
else it needs by its further parameters: `images` gets one unrelated image [B, H, W, 3] for each sample, and the others
come from `augment.strong_options`, or from the setting of their name in `config.augment`.
"""

import inspect
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from crespjax.errors import SettingError
from crespjax.settings import extensions

SHIPPED = {
    "none": f"{__name__}:unchanged",
    "overlay": f"{__name__}:overlay",
    "convolution": f"{__name__}:random_convolution",
    "scenery": "crespjax.agent.scenery:scenery",
}


def unchanged(key: jax.Array, observations: jax.Array) -> jax.Array:
    return observations


def overlay(key: jax.Array, observations: jax.Array, images: jax.Array, overlay_weight: float) -> jax.Array:
    """α·observation + (1 - α)·image, with one image on all of a sample's stacked frames."""
    return overlay_weight * observations + (1 - overlay_weight) * jnp.tile(images, observations.shape[-1] // 3)


def random_convolution(key: jax.Array, observations: jax.Array) -> jax.Array:
    """255·sigmoid of a 3x3 convolution from RGB to RGB, whose N(0, 1) weights all of a sample's frames share."""
    count, height, width, channels = observations.shape
    kernels = jax.random.normal(key, (count, 3, 3, 3, 3))
    padded = jnp.pad(observations, ((0, 0), (1, 1), (1, 1), (0, 0)), mode="edge") / 255
    # One matrix product for each sample, block-diagonal over the frames: column taps go in, and row taps come out.
    taps = jnp.concatenate([padded[:, :, column : column + width] for column in range(3)], axis=-1)
    matrices = jnp.einsum("brcio,fg->bcfirgo", kernels, jnp.eye(channels // 3)).reshape(count, 3 * channels, -1)
    rows = jnp.split(jnp.einsum("bhwi,bio->bhwo", taps, matrices), 3, axis=-1)
    return 255 * jax.nn.sigmoid(sum(row[:, tap : tap + height] for tap, row in enumerate(rows)))


class Augmentation:
    """The function that `config.augment` describes, with its settings. It is false if it changes nothing."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._name = settings["strong"]
        self.function = extensions.load("augment.strong", self._name, SHIPPED)
        try:
            signature = inspect.signature(self.function)
            further = list(signature.parameters)[2:]
            self.needs_images = "images" in further
            self._options = {key: settings[key] for key in further if key in settings} | settings["strong_options"]
            signature.bind(None, None, **self._options, **self._images(None))
        except TypeError as error:
            raise SettingError(
                f"augment.strong={self._name!r} must be a function(key, observations), whose other parameters are the "
                f"keys of augment.strong_options ({error})."
            ) from error

    def __bool__(self) -> bool:
        return self.function is not unchanged

    def __call__(self, key: jax.Array, observations: jax.Array, images: jax.Array | None) -> jax.Array:
        images = None if images is None else images[: len(observations)].astype(jnp.float32)
        result = self.function(key, observations.astype(jnp.float32), **self._options, **self._images(images))
        if result.shape != observations.shape:
            raise SettingError(f"augment.strong={self._name!r} turns shape {observations.shape} into {result.shape}.")
        return result

    def _images(self, images: jax.Array | None) -> dict[str, jax.Array | None]:
        return {"images": images} if self.needs_images else {}
