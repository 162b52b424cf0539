"""A run's returns, read back from its tables and checked to be whole."""

import collections
import csv
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from ml_collections import ConfigDict

from crespjax.errors import SettingError
from crespjax.runs import files, tables
from crespjax.runs.directory import RunDirectory
from crespjax.runs.tables import Row, one_of, whole
from crespjax.settings.schedule import Schedule
from crespjax.settings.schema import MODES

Returns = dict[str, dict[int, float]]  # By environment and seed.


def _finite(cell: str) -> float:
    if not math.isfinite(number := float(cell)):
        raise ValueError(cell)
    return number


def _optional(cell: str) -> float | None:
    return float(cell) if cell else None


EPISODE_COLUMNS = {
    "seed": whole,
    "env_step": whole,
    "kind": one_of("periodic", "final"),
    "env": one_of("train", "test", *MODES),
    "episode": whole,
    "return": _finite,
}
TRAINING_COLUMNS = {"seed": whole, "env_step": whole, "train_return": _optional}


def training_rows(directory: RunDirectory, growing: bool = False) -> list[Row]:
    """Of metrics.csv, which a run that has only just started lacks."""
    path = directory.path / "metrics.csv"
    return tables.read_rows(path, TRAINING_COLUMNS, growing) if path.exists() else []


def logged_metrics(directory: RunDirectory) -> list[Row]:
    """Every number in metrics.csv so far. A row lacks the names whose cells are empty."""
    path = directory.path / "metrics.csv"
    header = files.read_text(path).partition("\n")[0] if path.exists() else ""
    columns: dict[str, Any] = dict.fromkeys(next(csv.reader([header]), []), _optional)
    rows = tables.read_rows(path, columns | TRAINING_COLUMNS, growing=True) if header else []
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def episodes_so_far(directory: RunDirectory) -> list[Row]:
    path = directory.path / "eval.csv"
    return tables.read_rows(path, EPISODE_COLUMNS, growing=True) if path.exists() else []


def earlier_budgets(directory: RunDirectory) -> dict[int, Path]:
    """The table of each budget at which the run finished before it was extended."""
    matches = (re.fullmatch(r"eval_at_(\d+)\.csv", path.name) for path in directory.path.glob("eval_at_*.csv"))
    return dict(sorted((int(match[1]), directory.path / match[0]) for match in matches if match))


def finished_episodes(path: Path, config: ConfigDict, record: Mapping[str, Any], steps: int) -> list[Row]:
    """The rows of a table that ended at the budget `steps`. Raises unless it has every episode that a score needs."""
    if not path.exists():
        raise SettingError(f"{path} is missing.")
    rows, schedule = tables.read_rows(path, EPISODE_COLUMNS), Schedule(config)
    # An editor may drop the last line break, but so does a copy that stops in mid-number.
    if rows and not files.read_text(path).endswith("\n") and rows[-1]["return"] != record.get("last_return"):
        raise SettingError(f"{path} ends in mid-line, so it may be cut short. If it is whole, add a line break.")
    last = schedule.agent_steps(steps)
    envs, kind, count = ("train", "test", *config.eval.modes), "final", config.eval.final_episodes
    if not count:
        envs, kind, count = envs[1:], "periodic", config.eval.episodes * schedule.due(last, config.eval.every)
    found = collections.defaultdict(list)
    for row in rows:
        if (row["kind"], row["env_step"]) == (kind, schedule.env_step(last)):
            found[row["seed"], row["env"]].append(row["episode"])
    for seed in config.seeds:
        if str(seed) in record.get("failed_seeds", {}) and not any((seed, env) in found for env in envs):
            continue
        for env in envs:
            if sorted(numbers := found.get((seed, env), [])) != list(range(count)):
                raise SettingError(
                    f"{path} is cut short or edited: seed {seed} has {len(numbers)} {kind} episodes on {env} at step "
                    f"{schedule.env_step(last):,}, and should have those numbered 0 to {count - 1}."
                )
    return rows


def final_returns(directory: RunDirectory) -> Returns:
    """The mean final returns of a finished run."""
    config = directory.config()
    rows = finished_episodes(directory.path / "eval.csv", config, directory.record(), config.train.steps)
    return seed_means((row for row in rows if row["kind"] == "final"), "env", "return")


def seed_means(rows: Iterable[Row], by: str, value: str) -> dict[Any, dict[int, float]]:
    """The mean of a column for each value of `by` and each seed. Empty cells are skipped."""
    cells: dict[Any, dict[int, list[float]]] = collections.defaultdict(lambda: collections.defaultdict(list))
    for row in rows:
        if row[value] is not None:
            cells[row[by]][row["seed"]].append(row[value])
    return {key: {seed: fmean(each) for seed, each in seeds.items()} for key, seeds in cells.items()}
