"""Losses on the characteristic function of a reward sequence (sections 5.2.1 and 5.3.1 of the paper).

Shapes: B samples, T rewards each, K frequencies. A last axis of 2 holds (cos, sin).
"""

import chex
import jax
import jax.numpy as jnp


def characteristic_target(rewards: jax.Array, frequencies: jax.Array, discount: float) -> jax.Array:
    """exp(j⟨ω, r⟩), where ⟨ω, r⟩ = Σ_{t=1..T} γ^t ω_t r_t.  [B, T], [K, T] -> [B, K, 2]."""
    chex.assert_rank([rewards, frequencies], 2)
    chex.assert_equal_shape_suffix([rewards, frequencies], 1)
    discounted = rewards * discount ** jnp.arange(1, rewards.shape[1] + 1)
    # By default a GPU multiplies in TF32 and a TPU in bfloat16, which would scramble large phases.
    phase = jnp.einsum("bt,kt->bk", discounted, frequencies, precision=jax.lax.Precision.HIGHEST)
    return jnp.stack([jnp.cos(phase), jnp.sin(phase)], axis=-1)


def weighted_squared_error(prediction: jax.Array, target: jax.Array) -> jax.Array:
    """WSE, Eq. 4. The weighting comes from drawing the frequencies from N.  [B, K, 2] twice -> []."""
    chex.assert_shape([prediction, target], (*target.shape[:2], 2))
    return jnp.square(prediction - target).sum(axis=-1).mean()


def spectral_cosine_loss(prediction: jax.Array, target: jax.Array) -> jax.Array:
    """SCS, Eq. 7: -1 for a perfect prediction. (Eq. 8 as printed drops the sign.)  [B, K, 2] twice -> []."""
    chex.assert_shape([prediction, target], (*target.shape[:2], 2))
    inner_product = (prediction * target).sum(axis=-1).mean(axis=-1)
    squared_norm = jnp.square(prediction).sum(axis=-1).mean(axis=-1)
    # The floor keeps the value and the gradient finite at ψ = 0.
    return -(inner_product / jnp.sqrt(jnp.maximum(squared_norm, 1e-8))).mean()
