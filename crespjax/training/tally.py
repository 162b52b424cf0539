"""The rows of metrics.csv: means since the previous row, summed on the devices until they are needed."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from crespjax.types import Metrics

_add = jax.jit(functools.partial(jax.tree.map, jnp.add))


class Tally:
    def __init__(self, seeds: int) -> None:
        self.sums: Metrics = {}
        self.updates = 0
        self.returns: list[list[float]] = [[] for _ in range(seeds)]

    def add_update(self, metrics: Metrics) -> None:
        self.sums = _add(self.sums, metrics) if self.updates else metrics
        self.updates += 1

    def add_returns(self, returns: Mapping[int, float]) -> None:
        for row, value in returns.items():
            self.returns[row].append(value)

    def rows(self, columns: Sequence[str], diagnostics: Metrics) -> list[dict[str, Any]]:
        """A row per seed. Cells with nothing to report are None."""
        sums, diagnostics = jax.device_get((self.sums, diagnostics))
        values = {name: total / self.updates for name, total in sums.items()} | diagnostics
        return [
            {
                "train_return": float(np.mean(returns)) if returns else None,
                **{name: values[name][row] if name in values else None for name in columns},
            }
            for row, returns in enumerate(self.returns)
        ]
