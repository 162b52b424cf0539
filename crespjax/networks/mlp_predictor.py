"""CRESP's predictor Ψ (section 5.2.2)."""

import flax.linen as nn
import jax
import jax.numpy as jnp


class MLPPredictor(nn.Module):
    """One sample's features [D], actions [T, A] and frequencies [K, T] -> (ψ_cos, ψ_sin) [K, 2].

    A shared hidden layer over (Φ(o), a, ω), then a linear output each for cos and sin.
    """

    hidden: int
    dtype: str = "float32"

    @nn.compact
    def __call__(self, features: jax.Array, actions: jax.Array, frequencies: jax.Array) -> jax.Array:
        context = jnp.concatenate([features, actions.ravel()])
        xavier, zeros = nn.initializers.xavier_uniform(), nn.initializers.zeros
        kernel = self.param("kernel", xavier, (len(context) + frequencies.shape[1], self.hidden))
        bias = self.param("bias", zeros, (self.hidden,))
        # The layer is linear in the concatenation, so its (Φ(o), a) part is computed once for all ω.
        hidden = nn.relu((context @ kernel[: len(context)] + bias) + frequencies @ kernel[len(context) :])
        return nn.Dense(2, kernel_init=xavier, dtype=self.dtype)(hidden).astype(jnp.float32)
