"""A comparison's estimates, and their arrangement in tables."""

import collections
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from crespjax.analysis.report import statistics
from crespjax.analysis.report.comparisons import Comparison
from crespjax.analysis.report.formats import Table, marked

ALL = "all tasks"
ENV_NAMES = {"train": "training environments", "test": "test environment"}


class Estimate(NamedTuple):
    method: str
    env: str
    task: str
    statistic: str  # "mean", "gap", "iqm", or "improvement over" a method.
    seeds: int
    value: float
    error: float = math.nan
    low: float = math.nan
    high: float = math.nan

    def as_row(self, comparison: Comparison) -> dict[str, Any]:
        cells = {name: "" if value != value else value for name, value in self._asdict().items()}
        return {"protocol": comparison.title, **cells}

    def lower_end(self, tasks: int) -> float:
        """Of its 95% interval."""
        return self.low if self.statistic == "iqm" else self.value - statistics.margin(self.error, self.seeds, tasks)

    def text(self) -> str:
        if self.statistic.startswith("improvement"):
            return f"{self.value:.2f}" + f" [{self.low:.2f}, {self.high:.2f}]" * (not math.isnan(self.low))
        interval = "" if math.isnan(self.low) else f" [{number(self.low)}, {number(self.high)}]"
        return with_error(self.value, self.error) + interval


def number(value: float) -> str:
    """Whole numbers suit the suite's returns, but not a user's own small ones."""
    return f"{value:.0f}" if abs(value) >= 10 else f"{value:.2g}"


def with_error(value: float, error: float) -> str:
    return number(value) + ("" if math.isnan(error) else f" ± {number(error)}")


def estimate(comparison: Comparison, baseline: str) -> list[Estimate]:
    """A figure over all tasks exists only for a method that has scores on every one of them."""
    tasks = comparison.tasks
    estimates = []
    for method in comparison.methods:
        train = [comparison.scores(method, task, "train") for task in tasks]
        for env in ("train", *comparison.test_envs):
            own = [comparison.scores(method, task, env) for task in tasks]
            estimates += [
                Estimate(method, env, task, "mean", len(scores), *statistics.mean_over_tasks([scores]))
                for task, scores in zip(tasks, own, strict=True)
                if len(scores)
            ]
            if not all(map(len, own)):
                continue
            overall: list[tuple[str, tuple[float, ...]]] = [("mean", statistics.mean_over_tasks(own))]
            if env != "train":
                iqm, *interval = statistics.interquartile_mean(own)
                overall.append(("iqm", (iqm, math.nan, *interval)))
                if list(map(len, train)) == list(map(len, own)):
                    overall.append(("gap", statistics.mean_over_tasks(list(map(np.subtract, train, own)))))
                theirs = [comparison.scores(baseline, task, env) for task in tasks]
                if method != baseline and all(map(len, theirs)):
                    chance, *interval = statistics.probability_of_improvement(own, theirs)
                    overall.append((f"improvement over {baseline}", (chance, math.nan, *interval)))
            estimates += [Estimate(method, env, ALL, name, sum(map(len, own)), *values) for name, values in overall]
    return estimates


def tabulate(comparison: Comparison, estimates: Sequence[Estimate]) -> list[Table]:
    """For each test environment: the tasks' means, and the figures over all tasks."""
    found = {(each.method, each.env, each.task, each.statistic): each for each in estimates}
    improvements = {each.statistic for each in estimates if each.statistic.startswith("improvement")}

    def column(env: str, task: str, statistic: str) -> list[str]:
        own = [found.get((method, env, task, statistic)) for method in comparison.methods]
        texts = [each.text() if each else "–" for each in own]
        if task != ALL:
            texts = [
                f"{text} ({_census(comparison, method, task)})"
                for text, method in zip(texts, comparison.methods, strict=True)
            ]
        if env == "train" or statistic not in ("mean", "iqm"):
            return texts
        tasks = len(comparison.tasks) if task == ALL else 1
        lows = [each.lower_end(tasks) if each else math.nan for each in own]
        return marked(texts, [each.value if each else math.nan for each in own], lows)

    tables = []
    for env in comparison.test_envs:
        overall = {"Mean": (env, "mean"), "IQM [95%]": (env, "iqm"), "Train": ("train", "mean"), "Gap": (env, "gap")}
        overall |= {f"P({name}) [95%]": (env, name) for name in improvements}
        by_task = {task: column(env, task, "mean") for task in comparison.tasks}
        over_tasks = {heading: column(where, ALL, name) for heading, (where, name) in overall.items()}
        title = f"{comparison.title}: {ENV_NAMES.get(env, env)}"
        tables.append(by_method(comparison, f"{title}, mean ± s.e. (seeds)", by_task))
        tables.append(by_method(comparison, f"{title}, over all tasks", over_tasks))
    return tables


def by_method(comparison: Comparison, title: str, columns: Mapping[str, list[str]]) -> Table:
    return Table(title, ["Method", *columns], list(map(list, zip(comparison.methods, *columns.values(), strict=True))))


def _census(comparison: Comparison, method: str, task: str) -> str:
    seeds = comparison.cells.get((method, task), [])
    kinds = collections.Counter(each.problem.partition(" at ")[0] for each in seeds if each.problem)
    counts = [str(len(seeds) - kinds.total()), *(f"{count} {kind}" for kind, count in sorted(kinds.items()))]
    return "; ".join(counts)


def left_out(comparisons: Sequence[Comparison]) -> Table:
    seeds = [each for comparison in comparisons for cell in comparison.cells.values() for each in cell if each.problem]
    rows = [[each.path.name, str(each.seed), each.problem] for each in seeds]
    return Table("Seeds that are in no figure above", ["Run", "Seed", "Why"], rows)


def seed_rows(comparisons: Sequence[Comparison]) -> list[dict[str, Any]]:
    return [
        {
            "protocol": comparison.title,
            "method": method,
            "task": task,
            "seed": each.seed,
            "env": env,
            "return": each.scores.get(env),
            "status": each.problem or "finished",
            "run": str(each.path),
        }
        for comparison in comparisons
        for (method, task), cell in comparison.cells.items()
        for each in cell
        for env in ("train", *comparison.test_envs)
    ]
