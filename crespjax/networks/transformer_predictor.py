"""CRESP-T's predictor Ψ (section 5.3.2).

The plain form runs a causal GPT over (Φ(o), a_1, ..., a_T, ω) for each of K frequencies and reads it out at ω. The
first T + 1 tokens cannot see ω, so here they appear once, followed by all K frequencies, which do not see each other.
"""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp

from crespjax.fast.dense import gelu
from crespjax.networks.dropout import Dropout
from crespjax.networks.layers import LayerNorm, RowDense


class Attention(nn.Module):
    """Tokens [N, W] -> [N, W]. Each attends to itself and to those of the first `prefix` tokens that precede it."""

    heads: int
    prefix: int
    dropout: float
    dtype: str

    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        count, width = tokens.shape
        dense = functools.partial(RowDense, width, dtype=self.dtype)
        query, key, value = (dense(name=n)(tokens).reshape(count, self.heads, -1) for n in ("query", "key", "value"))
        precedes = jnp.arange(self.prefix)[:, None] < jnp.arange(count)
        to_prefix = jnp.where(precedes, jnp.einsum("nhd,phd->hpn", query, key[: self.prefix]), -jnp.inf)
        to_self = (query * key).sum(axis=-1).T
        scores = jnp.concatenate([to_prefix, to_self[:, None]], axis=1).astype(jnp.float32)
        weights = Dropout(self.dropout)(nn.softmax(scores / query.shape[-1] ** 0.5, axis=1)).astype(self.dtype)
        mixed = jnp.einsum("hpn,phd->nhd", weights[:, :-1], value[: self.prefix]) + weights[:, -1].T[..., None] * value
        return dense(name="output")(mixed.reshape(count, width))


class Block(nn.Module):
    """A pre-norm GPT block."""

    heads: int
    prefix: int
    dropout: float
    dtype: str

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        width = x.shape[-1]
        attention = Attention(self.heads, self.prefix, self.dropout, self.dtype, name="attention")
        x += Dropout(self.dropout)(attention(LayerNorm(name="attention_norm")(x)))
        hidden = gelu(RowDense(4 * width, dtype=self.dtype, name="expand")(LayerNorm(name="mlp_norm")(x)))
        return x + Dropout(self.dropout)(RowDense(width, dtype=self.dtype, name="contract")(hidden))


class TransformerPredictor(nn.Module):
    """One sample's features [D], actions [T, A] and frequencies [K, T] -> (ψ_cos, ψ_sin) [K, 2].

    The last two of the blocks stand side by side, one for cos and one for sin.
    """

    width: int
    blocks: int
    heads: int
    dropout: float
    dtype: str = "float32"
    outputs: int = 1  # With more, the result is [K, 2·outputs]: every cos, then every sin.

    @nn.compact
    def __call__(self, features: jax.Array, actions: jax.Array, frequencies: jax.Array) -> jax.Array:
        prefix = 1 + len(actions)
        position = self.param("position", nn.initializers.zeros, (prefix + 1, self.width))
        tokens = [
            RowDense(self.width, name="embed_features")(features[None]) + position[0],
            RowDense(self.width, name="embed_actions")(actions) + position[1:prefix],
            RowDense(self.width, name="embed_frequencies")(frequencies) + position[prefix],
        ]
        x = Dropout(self.dropout)(jnp.concatenate(tokens))
        block = functools.partial(Block, self.heads, prefix, self.dropout, self.dtype)
        for index in range(self.blocks - 2):
            x = block(name=f"shared_{index}")(x)
        parts = [
            RowDense(self.outputs, name=f"{part}_output")(LayerNorm(name=f"{part}_norm")(block(name=part)(x)))[prefix:]
            for part in ("cos", "sin")
        ]
        return jnp.concatenate(parts, axis=-1)
