"""The pixel encoder: shared convolutions, then a projection to features."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from crespjax.networks import convolution
from crespjax.networks.layers import Dense, LayerNorm
from crespjax.networks.tuning import Tuning


class Convolutions(nn.Module):
    """Byte images [B, H, W, C] -> feature maps, by valid 3x3 convolutions with ReLU. The first has stride 2."""

    layers: int
    filters: int
    tuning: Tuning

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        orthogonal = nn.initializers.orthogonal(2**0.5)
        channels = [images.shape[-1]] + [self.filters] * (self.layers - 1)
        weights = [
            (
                self.param(f"kernel_{layer}", orthogonal, (3, 3, inputs, self.filters)),
                self.param(f"bias_{layer}", nn.initializers.zeros, (self.filters,)),
            )
            for layer, inputs in enumerate(channels)
        ]
        return convolution.convolve(weights, images, self.tuning)


class Projection(nn.Module):
    """Feature maps [..., H, W, C] -> features [..., D] in (-1, 1)."""

    features: int
    tuning: Tuning

    @nn.compact
    def __call__(self, maps: jax.Array) -> jax.Array:
        x = Dense(self.features, dtype=self.tuning.dtype)(maps.reshape(*maps.shape[:-3], -1))
        # The one-pass variance loses digits when the mean is large, as it can be over 39,200 positive inputs.
        return jnp.tanh(LayerNorm(use_fast_variance=False)(x.astype(jnp.float32)))
