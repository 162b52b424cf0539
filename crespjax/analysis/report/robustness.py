"""What `evaluate` has measured of a comparison's policies: returns by the kind and the strength of distraction."""

import collections
import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from crespjax.analysis.report import statistics
from crespjax.analysis.report.comparisons import Comparison
from crespjax.analysis.report.formats import Table, marked
from crespjax.analysis.report.results import Result
from crespjax.analysis.report.tables import by_method, number
from crespjax.datasets.contents import digest
from crespjax.runs.evaluations import Evaluation

MOST_COLUMNS = 4  # Of conditions in a table. On a printed page, more would be too small to read.


class Score(NamedTuple):
    """One seed under one condition."""

    method: str
    task: str
    kind: str  # The distraction, with whatever else sets the condition apart, but for its strength.
    strength: float | None
    seed: int
    episodes: int
    value: float


class Robustness:
    """Of the finished seeds. Where a seed was played twice under one condition, the longer evaluation counts."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        played = [
            (cell, result, each)
            for cell, pool in comparison.cells.items()
            for result in pool
            for each in result.evaluations
            if not result.problem
        ]
        clips = collections.defaultdict(set)
        for _, result, each in played:
            clips[_kind(result, each)].add(_data(each))
        kept = {}
        for cell, result, each in sorted(played, key=lambda entry: entry[2].episodes):
            kind = _kind(result, each)
            kind += f" #{_data(each)[:6]}" * (len(clips[kind]) > 1)
            score = Score(*cell, kind, each.strength, result.seed, each.episodes, each.scores[result.seed])
            kept[score[:5]] = score
        self.scores = sorted(kept.values(), key=lambda each: (each.kind, each.strength or 0, *each[:2], each.seed))
        self._pools = collections.defaultdict(list)
        self.strengths: dict[str, list[Any]] = collections.defaultdict(list)  # By kind.
        for score in self.scores:
            self._pools[score[:4]].append(score.value)
            if score.strength not in self.strengths[score.kind]:
                self.strengths[score.kind].append(score.strength)

    def mean(self, method: str, tasks: Sequence[str], kind: str, strength: float | None) -> tuple[float, float, int]:
        """Over the tasks, with half its 95% interval and the number of seeds. It is NaN unless each task has a seed."""
        pools = [np.array(self._pools.get((method, task, kind, strength), [])) for task in tasks]
        if not all(map(len, pools)):
            return math.nan, math.nan, 0
        (mean, error), seeds = statistics.mean_over_tasks(pools), sum(map(len, pools))
        return mean, statistics.margin(error, seeds, len(tasks)), seeds

    def tables(self) -> list[Table]:
        """For each task that was evaluated, and over all of those."""
        tasks = [task for task in self.comparison.tasks if any(score.task == task for score in self.scores)]
        groups = {task: [task] for task in tasks} | ({"all tasks": tasks} if len(tasks) > 1 else {})
        return [table for name, own in groups.items() for table in self._tables(name, own)]

    def rows(self) -> list[dict[str, Any]]:
        names = ("method", "task", "distraction", "strength", "seed", "episodes", "return")
        return [{"protocol": self.comparison.title, **dict(zip(names, each, strict=True))} for each in self.scores]

    def _tables(self, name: str, tasks: Sequence[str]) -> list[Table]:
        columns = {}
        for kind, strengths in self.strengths.items():
            for strength in strengths:
                cells = [self.mean(method, tasks, kind, strength) for method in self.comparison.methods]
                if any(seeds for *_, seeds in cells):
                    means, lows = [mean for mean, *_ in cells], [mean - margin for mean, margin, _ in cells]
                    heading = kind if strength is None else f"{kind} {strength:g}"
                    columns[heading] = marked([_text(*cell) for cell in cells], means, lows)
        title = f"{self.comparison.title}: {name} by distraction, mean [95%] (seeds)"
        parts = (list(columns.items())[start : start + MOST_COLUMNS] for start in range(0, len(columns), MOST_COLUMNS))
        return [by_method(self.comparison, title, dict(part)) for part in parts]


def _text(mean: float, margin: float, seeds: int) -> str:
    interval = "" if math.isnan(margin) else f" [{number(mean - margin)}, {number(mean + margin)}]"
    return f"{number(mean)}{interval} ({seeds})" if seeds else "–"


def _kind(result: Result, evaluation: Evaluation) -> str:
    scene = evaluation.scene
    notes = ["static"] * (not scene.get("dynamic", result.settings["env.dynamic"])) + ["partial"] * scene["partial"]
    notes += ["edited code"] * bool(scene.get("changed_code"))
    notes += [f"step {evaluation.env_step:,}"] * (evaluation.env_step != result.end)
    return scene["distraction"] + f" ({', '.join(notes)})" * bool(notes)


def _data(evaluation: Evaluation) -> str:
    return digest([json.dumps(evaluation.scene.get("contents", evaluation.scene.get("clips", [])))])
