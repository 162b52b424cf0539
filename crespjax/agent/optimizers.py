"""The optimisers of SAC's three losses."""

import jax
import jax.numpy as jnp
import optax
from ml_collections import ConfigDict

from crespjax.types import Params, Tree

ENCODER = ("convolutions", "critic_projection")


def make_optimizers(settings: ConfigDict) -> dict[str, optax.GradientTransformation]:
    """By loss. `settings` is `config.learner`."""
    critic = adam = optax.adam(_rate(settings))
    if settings.encoder_optimizer == "muon":
        # Like Adam's at its fastest, a step's root mean square is the learning rate.
        muon = optax.contrib.muon(_rate(settings), beta=0.9, muon_weight_dimension_numbers=_matrices, consistent_rms=1)
        critic = optax.partition({"muon": muon, "adam": adam}, _labels)
    return {
        "critic": critic,
        "actor": _every(settings.actor_every, adam),
        "temperature": _every(settings.actor_every, optax.adam(settings.temperature_learning_rate, b1=0.5)),
    }


def _rate(settings: ConfigDict) -> optax.ScalarOrSchedule:
    """It never depends on the budget, so that an extended run equals a longer one."""
    peak, warm_up, halving = settings.learning_rate, settings.warm_up, settings.halving
    if not (warm_up or halving):
        return peak
    rising = optax.linear_schedule(0.0, peak, warm_up) if warm_up else optax.constant_schedule(peak)
    return lambda updates: rising(updates) / (1 + updates / (halving or jnp.inf))


def _labels(params: Params) -> dict[str, str]:
    return {part: "muon" if part in ENCODER else "adam" for part in params}


def _matrices(params: Params) -> Tree:
    """Muon treats each kernel as a matrix from all its inputs to its last axis, and leaves vectors to Adam."""

    def axes(x: jax.Array) -> optax.contrib.MuonDimensionNumbers | None:
        return optax.contrib.MuonDimensionNumbers(tuple(range(x.ndim - 1)), x.ndim - 1) if x.ndim > 1 else None

    return jax.tree.map(axes, params)


def _every(period: int, optimizer: optax.GradientTransformation) -> optax.GradientTransformation:
    return optimizer if period == 1 else optax.conditionally_mask(optimizer, lambda step: step % period == 0)
