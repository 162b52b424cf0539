"""Pixel encoders, how a config names one, and the projection that follows it."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from crespjax.errors import SettingError
from crespjax.fast.convolution import convolve
from crespjax.fast.tuning import Tuning
from crespjax.networks.layers import Dense, LayerNorm
from crespjax.settings import extensions

SHIPPED = {
    "convolutions": f"{__name__}:Convolutions",
    "light": f"{__name__}:Light",
    "framewise": f"{__name__}:Framewise",
}


class Layer(NamedTuple):
    size: int
    stride: int
    filters: int


class ConvolutionStack(nn.Module, kw_only=True):
    """Images [B, H, W, C] from 0 to 255 -> feature maps, by valid convolutions with ReLU.

    A subclass names its `layers`, and gets each platform's fastest form of them, and the views' shared pass.
    """

    tuning: Tuning = dataclasses.field(default_factory=Tuning)

    @property
    def layers(self) -> Sequence[Layer]:
        raise NotImplementedError

    @property
    def shift_stride(self) -> int | None:
        """Shifting the image by this many pixels shifts the maps by one. An encoder without it never shares a pass."""
        return math.prod(layer.stride for layer in self.layers)

    @staticmethod
    def scale(images: jax.Array) -> jax.Array:
        """It must treat each pixel alike, and take bytes as well as floats."""
        return images / 255

    def weights(self, number: int, layer: Layer, channels: int) -> tuple[jax.Array, jax.Array]:
        """A layer's kernel and bias. A linear map of its input costs nothing if a subclass applies it to the kernel."""
        return self._parameters(number, layer, channels)

    def _parameters(self, number: int, layer: Layer, channels: int) -> tuple[jax.Array, jax.Array]:
        shape = (layer.size, layer.size, channels, layer.filters)
        kernel = self.param(f"kernel_{number}", nn.initializers.orthogonal(2**0.5), shape)
        return kernel, self.param(f"bias_{number}", nn.initializers.zeros, (layer.filters,))

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        weights = []
        side, channels = images.shape[-2:]
        for number, layer in enumerate(self.layers):
            if side < layer.size:
                raise SettingError(
                    f"The encoder's {len(self.layers)} convolutions leave nothing of the image: use at most {number}, "
                    "or a larger env.image_size."
                )
            kernel, bias = self.weights(number, layer, channels)
            weights.append((kernel, bias))
            side, channels = (side - layer.size) // layer.stride + 1, len(bias)
        return convolve(weights, [layer.stride for layer in self.layers], self.scale, images, self.tuning)


class Convolutions(ConvolutionStack):
    """The paper's encoder, which is DrQ's."""

    convolutions: int
    filters: int

    @property
    def layers(self) -> Sequence[Layer]:
        return [Layer(3, 1 if number else 2, self.filters) for number in range(self.convolutions)]


class Light(ConvolutionStack):
    """A fourteenth of the operations of the paper's encoder. Its outputs are centred, so that Φ does not collapse."""

    filters: int
    patch: int = 4
    differences: float = 2.0  # The first layer reads the newest frame, and this times each change. 0: the frames.
    shift_stride = None  # Their mean depends on the whole view.

    @property
    def layers(self) -> Sequence[Layer]:
        return [Layer(self.patch, self.patch, self.filters), Layer(3, 2, self.filters), Layer(3, 1, self.filters)]

    @staticmethod
    def scale(images: jax.Array) -> jax.Array:
        return images / 64 - 2

    def weights(self, number: int, layer: Layer, channels: int) -> tuple[jax.Array, jax.Array]:
        kernel, bias = self._parameters(number, layer, channels)
        return (self._reading_differences(kernel, 3) if number == 0 else kernel), bias

    def _reading_differences(self, kernel: jax.Array, frame_channels: int) -> jax.Array:
        if not self.differences:
            return kernel
        frames = kernel.shape[2] // frame_channels
        read = self.differences * (np.eye(frames, k=-1) - np.eye(frames))  # [frame, what is read]
        read[-1, -1] = 1
        read = np.kron(read, np.eye(frame_channels)).astype(np.float32)
        return jnp.einsum("ij,hwjo->hwio", read, kernel, precision="highest")

    def __call__(self, images: jax.Array) -> jax.Array:
        maps = super().__call__(images)
        return maps - maps.mean(axis=(1, 2, 3), keepdims=True)


class Framewise(Light):
    """For moving backgrounds. The first layer reads one frame at a time, and the second reads its maps' differences.

    Differences of pixels would be mostly the background's, whereas a filter can first learn to ignore it.
    """

    # Most of a video's variance is in the brightness of wide areas. These gains favour edges and colours instead.
    contrast: float = 3.0  # Of each pixel's distance from its patch's mean.
    level: float = 0.45  # Of that mean.
    saturation: float = 4.0  # Of each pixel's distance from grey.

    def weights(self, number: int, layer: Layer, channels: int) -> tuple[jax.Array, jax.Array]:
        frame_filters = max(self.filters // 2, 1)
        if number > 0:
            kernel, bias = self._parameters(number, layer, channels)
            return (self._reading_differences(kernel, frame_filters) if number == 1 else kernel), bias
        kernel, bias = self._parameters(number, layer._replace(filters=frame_filters), 3)
        mean = kernel.mean(axis=(0, 1))
        kernel = self.contrast * (kernel - mean) + self.level * mean
        grey = kernel.mean(axis=2, keepdims=True)
        kernel = self.saturation * (kernel - grey) + grey
        frames = channels // 3
        return jnp.kron(jnp.eye(frames), kernel), jnp.tile(bias, frames)


def make_encoder(network: Mapping[str, Any], tuning: Tuning) -> nn.Module:
    """The module that `config.network` describes."""
    name = network["encoder"]
    encoder = extensions.load("network.encoder", name, SHIPPED)
    if not (isinstance(encoder, type) and issubclass(encoder, nn.Module)):
        raise SettingError(f"network.encoder={name!r} must be a subclass of flax.linen.Module.")
    fields = [field.name for field in dataclasses.fields(encoder) if field.name not in ("name", "parent", "tuning")]
    given = {} if extensions.is_own(name) else {key: network[key] for key in fields if key in network}
    if issubclass(encoder, ConvolutionStack):
        given["tuning"] = tuning
    try:
        return encoder(**given | network["encoder_options"])
    except TypeError as error:
        takes = f"the keys {', '.join(fields)}" if fields else "no keys"
        raise SettingError(f"network.encoder={name!r} takes {takes} in network.encoder_options ({error}).") from error


class Projection(nn.Module):
    """An encoder's output [B, ...] -> features [B, D] in (-1, 1)."""

    features: int
    dtype: str = "float32"

    @nn.compact
    def __call__(self, maps: jax.Array) -> jax.Array:
        x = Dense(self.features, dtype=self.dtype)(maps.reshape(maps.shape[0], -1))  # `len` would not export.
        # The one-pass variance loses digits when the mean is large, as it can be over 39,200 positive inputs.
        return jnp.tanh(LayerNorm(use_fast_variance=False)(x.astype(jnp.float32)))
