"""The interface between the learner and an auxiliary objective."""

import abc
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from ml_collections import ConfigDict

from crespjax.batch import Batch
from crespjax.networks.batching import Metrics, Tree
from crespjax.networks.tuning import Tuning
from crespjax.rules import COUNT, POSITIVE, Rule, check


def setting(rule: Rule) -> Any:
    """A field of an objective whose value must obey `rule`."""
    return dataclasses.field(metadata={"rule": rule})


class Inputs(NamedTuple):
    """What an objective may read. Gradients reach Φ through `features`, and through `encode(encoder, ...)`."""

    features: jax.Array  # Φ of one augmented view of `batch.observation`: [B, D].
    batch: Batch
    encoder: Tree  # Φ's parameters.
    encode: Callable[[Tree, jax.Array, jax.Array], jax.Array]  # (parameters, observations, key) -> Φ of a new view.
    tuning: Tuning
    views: Sequence[jax.Array] = ()  # Φ of every view. `features` is the first.
    sources: int = 1  # How many training environments `batch.source` counts.

    def with_actions(self) -> jax.Array:
        """`features` beside the window's actions: [B, D + T·A]."""
        return jnp.concatenate([self.features, self.batch.actions.reshape(len(self.features), -1)], axis=1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Objective(abc.ABC):
    """A loss that trains Φ and the objective's own parameters, under an optimiser of its own.

    The fields of a subclass are the keys of `config.auxiliary`. Its methods are pure and written for one seed.
    """

    learning_rate: float = setting(POSITIVE)
    length: int = setting(COUNT)  # T, the number of transitions in a window.

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if "rule" in field.metadata:
                check(f"auxiliary.{field.name}", getattr(self, field.name), field.metadata["rule"])

    @property
    def reads_last_observation(self) -> bool:
        """Whether batches must hold the observation T steps on."""
        return False

    def check_config(self, config: ConfigDict) -> None:  # noqa: B027 (Most objectives suit any.)
        """Raises a `SettingError` if the objective cannot work with the other settings."""

    @abc.abstractmethod
    def initial_params(self, key: jax.Array, inputs: Inputs) -> Tree:
        """The parameters that the loss trains beside Φ."""

    @abc.abstractmethod
    def loss(self, params: Tree, state: Tree, inputs: Inputs, key: jax.Array) -> tuple[jax.Array, Metrics]:
        """The scalar to minimise, and scalars to log. A part that ascends negates its own gradient."""

    def initial_state(self, encoder: Tree) -> Tree:
        """What the objective keeps that no gradient trains, such as a momentum encoder."""
        return ()

    def next_state(self, state: Tree, encoder: Tree) -> Tree:
        """The state after an update that left Φ's parameters at `encoder`."""
        return state

    def diagnostics(self, params: Tree, state: Tree, inputs: Inputs, key: jax.Array) -> Metrics:
        """Scalars too costly for every update. They are computed on one batch for each row of the log."""
        return {}

    def optimizer(self) -> optax.GradientTransformation:
        return optax.adam(self.learning_rate)
