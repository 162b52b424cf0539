"""A light image encoder and decoder for MISA. Kernels do not overlap, so each layer is one matrix product."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp

from crespjax.networks.layers import Dense, LayerNorm

STRIDES = (4, 2)  # From the image inwards.
CELL = math.prod(STRIDES)


class PatchEncoder(nn.Module):
    """Byte images [B, H, H, C] -> features [B, D] in (-1, 1)."""

    filters: int
    features: int

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        count, margin = len(images), (0, -images.shape[1] % CELL)
        x = jnp.pad(images, ((0, 0), margin, margin, (0, 0))) / 255
        for stride in STRIDES:
            size = x.shape[1] // stride
            patches = x.reshape(count, size, stride, size, -1).swapaxes(2, 3).reshape(count, size, size, -1)
            x = nn.relu(Dense(self.filters)(patches))
        return jnp.tanh(LayerNorm()(Dense(self.features)(x.reshape(count, -1))))


class PatchDecoder(nn.Module):
    """Features [B, D] -> RGB frames [B, H, H, 3], on a scale of 0 to 1."""

    filters: int
    image_size: int

    @nn.compact
    def __call__(self, features: jax.Array) -> jax.Array:
        count, size = len(features), math.ceil(self.image_size / CELL)
        x = Dense(size * size * self.filters)(features).reshape(count, size, size, -1)
        for stride, channels in zip(reversed(STRIDES), (self.filters, 3), strict=True):
            patches = Dense(stride * stride * channels)(nn.relu(x)).reshape(count, size, size, stride, -1)
            size *= stride
            x = patches.swapaxes(2, 3).reshape(count, size, size, channels)
        return x[:, : self.image_size, : self.image_size]
