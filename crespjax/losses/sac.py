"""Soft actor-critic's losses, with DrQ's averaging over views.

Shapes: V views, C critics, B samples.
"""

import chex
import jax
import jax.numpy as jnp
import optax


def soft_target(
    reward: jax.Array, discount: jax.Array, next_values: jax.Array, next_log_prob: jax.Array, temperature: jax.Array
) -> jax.Array:
    """r + γ · mean over views of (min Q' - α log π).  [B], [B], [V, C, B], [V, B], [] -> [B]."""
    chex.assert_rank([reward, discount, next_values, next_log_prob, temperature], [1, 1, 3, 2, 0])
    return reward + discount * (next_values.min(axis=1) - temperature * next_log_prob).mean(axis=0)


def n_step_return(
    rewards: jax.Array, steps: jax.Array, terminal: jax.Array, discount: float
) -> tuple[jax.Array, jax.Array]:
    """Σ γ^t r_t, and the weight of the value that follows.  [B, n], [B], [B], [] -> [B], [B]."""
    chex.assert_rank([rewards, steps, terminal], [2, 1, 1])
    powers = jnp.asarray([discount**t for t in range(rewards.shape[1] + 1)])
    return (rewards * powers[:-1]).sum(axis=1), jnp.where(terminal, 0, powers[steps])


def critic_loss(values: jax.Array, target: jax.Array, huber_delta: float | None = None) -> jax.Array:
    """The mean squared error, or Huber's at the same scale, summed over views and critics.  [V, C, B], [B] -> []."""
    chex.assert_rank([values, target], [3, 1])
    errors = values - jax.lax.stop_gradient(target)
    losses = jnp.square(errors) if huber_delta is None else 2 * optax.huber_loss(errors, delta=huber_delta)
    return losses.mean(axis=-1).sum()


def actor_loss(values: jax.Array, log_prob: jax.Array, temperature: jax.Array, pessimistic: bool = True) -> jax.Array:
    """α log π - min Q, or the critics' mean, at actions drawn from the policy.  [C, B], [B], [] -> []."""
    chex.assert_rank([values, log_prob, temperature], [2, 1, 0])
    return (temperature * log_prob - (values.min(axis=0) if pessimistic else values.mean(axis=0))).mean()


def temperature_loss(log_temperature: jax.Array, entropy: jax.Array, target_entropy: float) -> jax.Array:
    """α (H - target): α falls while the policy's entropy is above its target."""
    return jnp.exp(log_temperature) * jax.lax.stop_gradient(entropy - target_entropy)
