"""Where results go: the run's tables and figures, the trackers and the terminal."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from crespjax.agent.learner import LOSSES
from crespjax.datasets.contents import digest
from crespjax.runs import files
from crespjax.runs.directory import RunDirectory
from crespjax.runs.returns import episodes_so_far
from crespjax.runs.tables import append_rows
from crespjax.runs.tracking import Tracker, points_of
from crespjax.system.console import Progress, say
from crespjax.training.evaluation import Rollout, table_rows

TABLES = ("metrics.csv", "eval.csv")
DRAW_SECONDS = 60  # The least time between two drawings of the figures, which take about half a second.


class Recorder:
    """A failed seed gets no more rows."""

    def __init__(
        self, seeds: Sequence[int], directory: RunDirectory, tracker: Tracker, progress: Progress, title: str
    ) -> None:
        self._seeds, self._directory, self._tracker, self.progress = seeds, directory, tracker, progress
        self.failures: dict[int, str] = {}  # The reason, by row.
        self._title, self._drawn = title, time.monotonic()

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

    def metrics(self, env_step: int, rows: Sequence[Mapping[str, Any]], finite_states: Sequence[bool]) -> None:
        """Only a seed's losses and its state can fail it. Any other metric may be NaN."""
        for row in self.healthy_rows:
            broken = [name for name in LOSSES if not np.isfinite(rows[row].get(name) or 0)]
            if broken or not finite_states[row]:
                self.fail(row, env_step, f"{broken[0] if broken else 'its state'} is not finite")
        healthy = [{"seed": self._seeds[row], "env_step": env_step, **rows[row]} for row in self.healthy_rows]
        append_rows(self._directory.path / "metrics.csv", healthy)
        self._tracker.log(points_of(metrics=healthy))
        if time.monotonic() > self._drawn + DRAW_SECONDS:
            self.draw()

    def draw(self) -> None:
        from crespjax.training import curves  # Importing matplotlib would delay every start.

        curves.draw(self._directory, self._title)
        self._drawn = time.monotonic()

    def evaluation(self, kind: str, env_step: int, rollouts: Sequence[Rollout]) -> None:
        for rollout in rollouts:
            if rollout.failure:
                self.fail(rollout.row, env_step, f"in evaluation, {rollout.failure}")
        broken = {rollout.row for rollout in rollouts if rollout.failure}
        rows = table_rows([each for each in rollouts if each.row not in broken], self._seeds, kind, env_step)
        append_rows(self._directory.path / "eval.csv", rows)
        self._tracker.log(points_of(episodes=rows))
        if test := [row["return"] for row in rows if row["env"] == "test"]:
            self.progress.show_return("test", float(np.mean(test)))

    def state(self) -> dict[str, Any]:
        """The tables are small, so a checkpoint holds them whole and a resume can neither lose nor repeat a row."""
        tables = {name: files.read_text(self._directory.path / name) for name in TABLES}
        return {"failures": sorted(self.failures.items()), "tables": tables}

    def restore(self, state: Mapping[str, Any] | None) -> None:
        self.failures = dict(state["failures"]) if state else {}
        for name in TABLES:
            path, saved = self._directory.path / name, state["tables"][name] if state else ""
            found = path.read_bytes() if path.exists() else b""
            if not (found.startswith(saved.encode()) or saved.encode().startswith(found)):
                aside = path.with_stem(f"{path.stem}_edited_{digest([found])[:6]}")
                aside.write_bytes(found)
                say(f"{name} is not as the run wrote it. It goes on from the checkpoint's, and yours is {aside.name}.")
            files.write_text(path, saved)
        self._tracker.rewind()
        self.write_failures()

    def finish(self) -> None:
        """The last return lets a reader tell a table that lacks its last line break from one that is cut short."""
        rows = episodes_so_far(self._directory)
        self._directory.update_record(status="finished", last_return=rows[-1]["return"] if rows else None)
