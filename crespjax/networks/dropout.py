"""Dropout whose mask is cheap enough to fuse into the operation that uses it."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp


def keep_mask(key: jax.Array, shape: tuple[int, ...], rate: float) -> jax.Array:
    """True with probability 1 - rate.

    CRESP-T masks 15 million units an update. Instead of 20 rounds of Threefry for each, a unit's index goes through
    two multiply-xorshift rounds (MurmurHash3's finaliser), each keyed by a fresh word from `key`.
    """
    first, second = jax.random.key_data(key)
    bits = jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape) * jnp.uint32(0x9E3779B9) + first
    bits = (bits ^ bits >> 16) * jnp.uint32(0x85EBCA6B) + second
    bits = (bits ^ bits >> 13) * jnp.uint32(0xC2B2AE35)
    return bits ^ bits >> 16 >= jnp.uint32(rate * 2**32)


class Dropout(nn.Module):
    """Active only when the module is applied with a "dropout" key."""

    rate: float

    def __call__(self, x: jax.Array) -> jax.Array:
        if self.rate == 0 or not self.has_rng("dropout"):
            return x
        return jnp.where(keep_mask(self.make_rng("dropout"), x.shape, self.rate), x / (1 - self.rate), 0)
