"""Predicting the slow encoder's features of a later observation."""

import chex
import jax
import jax.numpy as jnp


def dynamics_loss(prediction: jax.Array, target: jax.Array) -> jax.Array:
    """The squared error from the target, standardised over the batch, so that a constant Φ gains nothing.

    [B, D] twice -> [].
    """
    chex.assert_equal_shape([prediction, target])
    target = jax.lax.stop_gradient(target)
    return jnp.square(prediction - (target - target.mean(axis=0)) / (target.std(axis=0) + 0.01)).mean()
