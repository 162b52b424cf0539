"""The objective in the CRESP-T authors' released code, which differs from their paper's.

Shapes: H heads, B samples, T rewards each, K frequencies. A last axis of 2 holds (cos, sin).
"""

import chex
import jax
import jax.numpy as jnp

from crespjax.losses.contrastive import info_nce, log_matches
from crespjax.losses.masking import mean_where
from crespjax.losses.spectral import characteristic_target

SPREAD_WEIGHT = 0.01


def released_target(rewards: jax.Array, frequencies: jax.Array, discount: float) -> jax.Array:
    """(π/2)·exp(j Σ_{t=0..T-1} γ^t ω_t r_t).  [B, T], [K, T] -> [B, K, 2]."""
    return jnp.pi / 2 * characteristic_target(rewards / discount, frequencies, discount)


def released_loss(
    predictions: jax.Array, target: jax.Array, mask: jax.Array, elite: int, temperature: float
) -> dict[str, jax.Array]:
    """One view's three terms, each over the `elite` heads that do best at it.  [H, B, K, 2], [B, K, 2], [B] -> []."""
    chex.assert_shape(predictions, (None, *target.shape))

    def elite_sum(values: jax.Array, rank: jax.Array) -> jax.Array:
        return values[jnp.argsort(rank)[:elite]].sum()

    errors = jnp.square(predictions - target)
    squared = mean_where(errors.sum(axis=-1).mean(axis=-1), mask)
    spread = mean_where(jnp.sqrt(errors.var(axis=2, ddof=1) + 1e-24).mean(axis=-1), mask)

    scores = jnp.einsum("hif,jf->hij", _unit(predictions), _unit(target), precision=jax.lax.Precision.HIGHEST)
    scores /= temperature
    # The authors rank the heads by this, whose gradient with the softmax held fixed is InfoNCE's.
    surrogate = ((jnp.exp(log_matches(scores, mask)) - jnp.eye(len(mask))) * scores).sum(axis=-1)
    return {
        "squared_error": elite_sum(squared, squared),
        "error_spread": SPREAD_WEIGHT * elite_sum(spread, squared) / elite,
        "info_nce": elite_sum(info_nce(scores, mask), mean_where(surrogate, mask)),
    }


def _unit(spectra: jax.Array) -> jax.Array:
    flat = spectra.reshape(*spectra.shape[:-2], -1)
    return flat * jax.lax.rsqrt(jnp.maximum(jnp.square(flat).sum(axis=-1, keepdims=True), 1e-16))
