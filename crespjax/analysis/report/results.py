"""Reading each seed's results from run directories."""

import copy
import dataclasses
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from ml_collections import ConfigDict

from crespjax.errors import SettingError
from crespjax.runs import evaluations, manifest, returns
from crespjax.runs.directory import RunDirectory
from crespjax.runs.evaluations import Evaluation
from crespjax.runs.finding import walk
from crespjax.runs.tables import Row
from crespjax.settings.loading import assign, flatten
from crespjax.settings.schedule import Schedule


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
    scenes: dict[str, Any]
    end: int  # The budget's last step.
    evaluations: list[Evaluation] = dataclasses.field(default_factory=list)  # From `evaluate`.


def group[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> dict[Any, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def load(roots: Sequence[Path]) -> tuple[list[Result], list[str]]:
    """The results, and a note on each run or evaluation that could not be used."""
    results: list[Result] = []
    played: list[Evaluation] = []
    notes: list[str] = []
    for folder, names in walk(roots):
        try:
            if "run.json" in names:
                results += _read(RunDirectory(folder))
            elif {evaluations.NAME, "eval.csv"} <= set(names):
                played.append(evaluations.read(folder))
            elif manifest.NAME in names:
                waiting = (
                    job for name, job in manifest.read(folder).items() if not (folder / name / "run.json").exists()
                )
                if count := sum(len(job["seeds"]) for job in waiting):
                    notes.append(f"{count} seeds of the sweep in {folder} have not started.")
        except (SettingError, OSError) as error:
            notes.append(f"{folder} is left out, because it cannot be read: {error}")
    if not results:
        raise SettingError("\n".join([f"There is no readable run in {', '.join(map(str, roots))}.", *notes]))
    _attach(played, results, notes)
    return results, notes


def _attach(played: Sequence[Evaluation], results: Sequence[Result], notes: list[str]) -> None:
    """An evaluation belongs to its run's first budget that reaches its step."""
    by_path, by_id = group(results, lambda each: each.path), group(results, lambda each: each.record.get("id", ""))
    for each in played:
        own = by_path[each.path.parent.parent] or by_id[each.scene.get("run")]
        if not own:
            notes.append(f"{each.path} is left out, because its run is not among the folders.")
        reaching = [result for result in own if result.end >= each.env_step]
        for result in reaching:
            if result.end == min(other.end for other in reaching) and result.seed in each.scores:
                result.evaluations.append(each)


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
    results, latest = [], config
    for steps, path in tables.items():
        has_ended = finished or steps != config.train.steps
        config, scenes = (latest, record["scenes"]) if steps == latest.train.steps else _as_then(latest, record, steps)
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
            results.append(
                Result(directory.path, settings, record, seed, problem, bool(failure), scores, curves, scenes, end)
            )
    return results


def _as_then(config: ConfigDict, record: dict[str, Any], steps: int) -> tuple[ConfigDict, dict[str, Any]]:
    """The config and the scenes with which an earlier budget was evaluated."""
    if not (then := record.get("earlier_evaluations", {}).get(str(steps))):
        return config, record["scenes"]
    config = copy.deepcopy(config)
    for key, value in then["eval"].items():
        assign(config, key, tuple(value) if isinstance(value, list) else value)
    scenes = {key: value for key, value in record["scenes"].items() if key != "modes"}
    return config, scenes | ({"modes": then["modes"]} if then["modes"] else {})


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
