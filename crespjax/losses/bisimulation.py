"""The loss that makes distances between features a bisimulation metric (Zhang et al. 2021, Eq. 4)."""

import jax
import jax.numpy as jnp

from crespjax.losses.masking import mean_where


def bisimulation_loss(
    features: jax.Array, rewards: jax.Array, futures: jax.Array, discount: float, mask: jax.Array
) -> jax.Array:
    """(‖z - z'‖₁ - Σ_t γ^(t-1)·|r_t - r'_t| - γ^T·‖f - f'‖₂)², where ' is the previous sample of the batch.

    If a future f holds a diagonal Gaussian's mean and standard deviation, ‖f - f'‖₂ is their 2-Wasserstein distance.
    [B, D], [B, T], [B, F], [], [B] -> [].
    """

    def gap(x: jax.Array) -> jax.Array:
        return jnp.abs(x - jnp.roll(x, 1, axis=0))

    length = rewards.shape[1]
    target = (gap(rewards) * discount ** jnp.arange(length)).sum(axis=-1)
    target += discount**length * jnp.linalg.norm(gap(jax.lax.stop_gradient(futures)), axis=-1)
    return mean_where(jnp.square(gap(features).sum(axis=-1) - target), mask & jnp.roll(mask, 1))
