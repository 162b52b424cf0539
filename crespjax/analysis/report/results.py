"""Reading each seed's results from run directories."""

import csv
import dataclasses
import io
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from crespjax.config import flatten
from crespjax.datasets.clips import is_visible
from crespjax.errors import SettingError
from crespjax.training.run_directory import RunDirectory


@dataclasses.dataclass
class Result:
    """One seed of one run."""

    path: Path
    settings: dict[str, Any]  # By dotted key.
    scenes: dict[str, Any]
    seed: int
    problem: str  # Why it has no scores, or nothing.
    failed: bool
    scores: dict[str, float]  # Mean final return, by environment.
    curves: dict[str, dict[int, float]]  # By environment and step. "train" is the exploring episodes' return.


def load(roots: Sequence[Path]) -> tuple[list[Result], list[str]]:
    """The results, and a note on each run that could not be read."""
    results: list[Result] = []
    notes: list[str] = []
    for path in dict.fromkeys(path.resolve() for root in roots for path in _find(root, notes)):
        try:
            results += _read(RunDirectory(path))
        except (SettingError, OSError, ValueError, KeyError) as error:
            notes.append(f"{path} is left out, because it cannot be read ({type(error).__name__}: {error}).")
    if not results:
        raise SettingError("\n".join([f"There is no readable run in {', '.join(map(str, roots))}.", *notes]))
    return results, notes


def _find(root: Path, notes: list[str]) -> Iterator[Path]:
    if not root.is_dir():
        raise SettingError(f"{root} is not a folder.")
    seen = set()
    for parent, children, files in os.walk(root, followlinks=True):
        folder = Path(parent)
        is_new, is_run = folder.resolve() not in seen, "run.json" in files
        seen.add(folder.resolve())
        children[:] = sorted(name for name in children if is_new and not is_run and is_visible(name))
        if is_run:
            yield folder
        elif "sweep.json" in files and is_new:
            jobs = RunDirectory(folder).read_json("sweep.json")
            if count := sum(
                len(job["seeds"]) for name, job in jobs.items() if not (folder / name / "run.json").exists()
            ):
                notes.append(f"{count} seeds of the sweep in {folder} have not started.")


def _read(directory: RunDirectory) -> list[Result]:
    record, settings = directory.record(), dict(flatten(directory.config()))
    # Returns by (seed, environment) and then step, where 0 stands for the final evaluation.
    returns: dict[tuple[int, str], dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    reached: dict[int, int] = defaultdict(int)
    for seed, step, value in _columns(directory, "metrics.csv", "seed", "env_step", "train_return"):
        reached[int(seed)] = int(step)
        if value:
            returns[int(seed), "train"][int(step)].append(float(value))
    for seed, step, kind, env, value in _columns(directory, "eval.csv", "seed", "env_step", "kind", "env", "return"):
        returns[int(seed), env][0 if kind == "final" else int(step)].append(float(value))

    results = []
    for number in settings["seeds"]:
        curves = {
            env: {step: fmean(each) for step, each in steps.items()}
            for (s, env), steps in returns.items()
            if s == number
        }
        scores = {env: curve.pop(0) for env, curve in curves.items() if 0 in curve}
        if not settings["eval.final_episodes"]:  # A periodic evaluation at the very end stands in.
            scores = {
                env: curve[reached[number]]
                for env, curve in curves.items()
                if env != "train" and reached[number] in curve
            }
        failure = record.get("failed_seeds", {}).get(str(number))
        if failure:
            problem = f"failed {failure}"
        elif record["status"] != "finished":
            problem = f"unfinished at step {reached[number]:,}"
        else:
            problem = "" if scores else "not evaluated at its last step"
        results.append(
            Result(
                directory.path,
                settings,
                record["scenes"],
                number,
                problem,
                bool(failure),
                {} if problem else scores,
                curves,
            )
        )
    return results


def _columns(directory: RunDirectory, name: str, *columns: str) -> list[list[str]]:
    """Without the half-written row that a live run may end in. A run that has only just started has no tables."""
    rows = csv.reader(io.StringIO(directory.read_text(name) if (directory.path / name).exists() else ""))
    header = next(rows, list(columns))
    places = [header.index(column) for column in columns]
    return [
        [row[place] for place in places] for row in rows if len(row) == len(header) and (row[-1] or name != "eval.csv")
    ]
