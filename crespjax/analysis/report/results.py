"""Reading each seed's results from run directories."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

from crespjax.datasets.clips import is_visible
from crespjax.errors import SettingError
from crespjax.runs import manifest, returns
from crespjax.runs.directory import RunDirectory
from crespjax.runs.tables import Row
from crespjax.settings.loading import flatten
from crespjax.settings.schedule import Schedule

INSIDE_A_RUN = ("checkpoints", "evaluations", "media", "policies", "wandb")
Item = TypeVar("Item")


@dataclasses.dataclass
class Result:
    """One seed of one run."""

    path: Path
    settings: dict[str, Any]  # By dotted key.
    record: dict[str, Any]  # Its run.json.
    seed: int
    problem: str  # Why it has no scores, or nothing.
    failed: bool
    scores: dict[str, float]  # Mean final return, by environment.
    curves: dict[str, dict[int, float]]  # By environment and step. "train" is the exploring episodes' return.

    @property
    def scenes(self) -> dict[str, Any]:
        return self.record["scenes"]


def group(items: Iterable[Item], key: Callable[[Item], Hashable]) -> dict[Any, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def load(roots: Sequence[Path]) -> tuple[list[Result], list[str]]:
    """The results, and a note on each run that could not be read."""
    results: list[Result] = []
    notes: list[str] = []
    for path in dict.fromkeys(path.resolve() for root in roots for path in _find(root, notes)):
        try:
            results += _read(RunDirectory(path))
        except (SettingError, OSError) as error:
            notes.append(f"{path} is left out, because it cannot be read: {error}")
    if not results:
        raise SettingError("\n".join([f"There is no readable run in {', '.join(map(str, roots))}.", *notes]))
    return results, notes


def _find(root: Path, notes: list[str]) -> Iterator[Path]:
    if not root.is_dir():
        raise SettingError(f"{root} is not a folder.")
    seen = set()
    for parent, children, names in os.walk(root, followlinks=True):
        folder = Path(parent)
        is_new, is_run = folder.resolve() not in seen, "run.json" in names
        seen.add(folder.resolve())
        children[:] = sorted(
            name for name in children if is_new and is_visible(name) and not (is_run and name in INSIDE_A_RUN)
        )
        if is_run:
            yield folder
        elif "sweep.json" in names and is_new:
            jobs = manifest.read(folder)
            if count := sum(
                len(job["seeds"]) for name, job in jobs.items() if not (folder / name / "run.json").exists()
            ):
                notes.append(f"{count} seeds of the sweep in {folder} have not started.")


def _read(directory: RunDirectory) -> list[Result]:
    """Each seed at the run's budget, and at each earlier one that it finished."""
    record, config = directory.record(), directory.config()
    schedule, finished = Schedule(config), record["status"] == "finished"
    training = returns.training_rows(directory, growing=not finished)
    tables = {
        steps: path
        for steps, path in returns.earlier_budgets(directory).items()
        if schedule.agent_steps(steps) != schedule.total
    }
    tables |= {config.train.steps: directory.path / "eval.csv"}
    results = []
    for steps, path in tables.items():
        has_ended = finished or steps != config.train.steps
        episodes = (
            returns.finished_episodes(path, config, record, steps) if has_ended else returns.episodes_so_far(directory)
        )
        end = schedule.env_step(schedule.agent_steps(steps))
        settings = dict(flatten(config)) | {"train.steps": steps}
        own_episodes, own_training = group(episodes, lambda row: row["seed"]), group(training, lambda row: row["seed"])
        for seed in config.seeds:
            rows = [row for row in own_training[seed] if row["env_step"] <= end]
            scores, curves = _scores_and_curves(own_episodes[seed], rows)
            if not config.eval.final_episodes:  # A periodic evaluation at the very end stands in.
                scores = {env: curve[end] for env, curve in curves.items() if env != "train" and end in curve}
            failure = record.get("failed_seeds", {}).get(str(seed))
            if steps != config.train.steps and scores:  # It failed later.
                failure = None
            if failure:
                problem = f"failed {failure}"
            elif not has_ended:
                problem = f"unfinished at step {max((row['env_step'] for row in rows), default=0):,}"
            else:
                problem = "" if scores else "not evaluated at its last step"
            scores = {} if problem else scores
            results.append(Result(directory.path, settings, record, seed, problem, bool(failure), scores, curves))
    return results


def _scores_and_curves(
    episodes: list[Row], training: list[Row]
) -> tuple[dict[str, float], dict[str, dict[int, float]]]:
    scores: dict[str, float] = {}
    curves = {"train": {row["env_step"]: row["train_return"] for row in training if row["train_return"] is not None}}
    for (kind, env, step), rows in group(episodes, lambda row: (row["kind"], row["env"], row["env_step"])).items():
        mean = fmean(row["return"] for row in rows)
        if kind == "final":
            scores[env] = mean
        else:
            curves.setdefault(env, {})[step] = mean
    return scores, curves
