"""The interface between the learner and an auxiliary objective."""

import abc
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from ml_collections import ConfigDict

from crespjax.fast import chunks
from crespjax.fast.tuning import Tuning
from crespjax.settings.rules import POSITIVE, Range, Rule, check
from crespjax.types import Batch, Metrics, Tree


def setting(rule: Rule, help: str = "", default: Any = dataclasses.MISSING) -> Any:
    """A field of an objective whose value must obey `rule`. Runs from before the field existed get its default."""
    return dataclasses.field(default=default, metadata={"rule": rule, "help": help})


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

    @property
    def dtype(self) -> str:
        """`network.dtype`."""
        return self.tuning.dtype

    def mean_over_windows(
        self, loss: Callable[[Tree, jax.Array, Tree], tuple[jax.Array, Metrics]], params: Tree, data: Tree, rows: int
    ) -> tuple[jax.Array, Metrics]:
        """The mean of `loss(params, features[i], data[i])` over complete windows. Each takes `rows` rows of work."""
        size = chunks.chunk_size(len(self.features), rows, self.tuning.chunk_rows)
        return chunks.masked_mean(loss, params, self.features, data, self.batch.complete, size)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Objective(abc.ABC):
    """A loss that trains Φ and the objective's own parameters, under an optimiser of its own.

    The fields of a subclass are the keys of `config.auxiliary`. Its methods are pure and written for one seed.
    """

    learning_rate: float = setting(POSITIVE, "Of the objective's own Adam.")
    length: int = setting(Range(1, 1000), "T, the transitions in a window.")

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
