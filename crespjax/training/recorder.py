"""Where results go: the run's tables, wandb and the terminal."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from crespjax.training.console import Progress, say
from crespjax.training.evaluation import Rollout, table_rows
from crespjax.training.run_directory import RunDirectory
from crespjax.training.tracking import Tracker

TABLES = ("metrics.csv", "eval.csv")


class Recorder:
    """A failed seed gets no more rows."""

    def __init__(self, seeds: Sequence[int], directory: RunDirectory, tracker: Tracker, progress: Progress) -> None:
        self._seeds, self._directory, self._tracker, self.progress = seeds, directory, tracker, progress
        self.failures: dict[int, str] = {}  # The reason, by row.

    @property
    def healthy_rows(self) -> list[int]:
        return [row for row in range(len(self._seeds)) if row not in self.failures]

    def fail(self, row: int, env_step: int, reason: str) -> None:
        if row not in self.failures:
            self.failures[row] = f"at step {env_step:,}, {reason}"
            say(f"Seed {self._seeds[row]} failed: {self.failures[row]}.")
            self.write_failures()

    def write_failures(self) -> None:
        self._directory.update_record(failed_seeds={str(self._seeds[row]): why for row, why in self.failures.items()})

    def metrics(self, env_step: int, rows: Sequence[Mapping[str, Any]]) -> None:
        for row in self.healthy_rows:
            if broken := [name for name, value in rows[row].items() if value is not None and not np.isfinite(value)]:
                self.fail(row, env_step, f"{broken[0]} is not finite")
        healthy = {self._seeds[row]: rows[row] for row in self.healthy_rows}
        self._directory.append_rows("metrics.csv", [{"seed": s, "env_step": env_step, **healthy[s]} for s in healthy])
        for seed, values in healthy.items():
            self._tracker.log(seed, env_step, values)

    def evaluation(self, kind: str, env_step: int, rollouts: Sequence[Rollout]) -> None:
        for rollout in rollouts:
            if rollout.failure:
                self.fail(rollout.row, env_step, f"in evaluation, {rollout.failure}")
        broken = {rollout.row for rollout in rollouts if rollout.failure}
        rows = table_rows([each for each in rollouts if each.row not in broken], self._seeds, kind, env_step)
        self._directory.append_rows("eval.csv", rows)
        returns = collections.defaultdict(list)
        for row in rows:
            returns[row["seed"], row["env"]].append(row["return"])
        for (seed, env), values in returns.items():
            self._tracker.log(seed, env_step, {f"{kind}/{env}_return": np.mean(values)})
        if test := [row["return"] for row in rows if row["env"] == "test"]:
            self.progress.show_return("test", float(np.mean(test)))

    def state(self) -> dict[str, Any]:
        """The tables are small, so a checkpoint holds them whole and a resume can neither lose nor repeat a row."""
        tables = {name: self._directory.read_text(name) for name in TABLES}
        return {"failures": sorted(self.failures.items()), "tables": tables}

    def restore(self, state: Mapping[str, Any] | None) -> None:
        self.failures = dict(state["failures"]) if state else {}
        for name in TABLES:
            self._directory.write_text(name, state["tables"][name] if state else "")
        self.write_failures()
