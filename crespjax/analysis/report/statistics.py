"""Statistics over seeds and tasks, after Agarwal et al. (2021). Arguments hold an array of seeds for each task."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import scipy.special

from crespjax.training.summary import mean_and_error

RESAMPLES = 2000
Tasks = Sequence[np.ndarray]


def mean_over_tasks(tasks: Tasks) -> tuple[float, float]:
    """The mean of the tasks' means, and its standard error from the seeds alone."""
    means, errors = np.transpose([mean_and_error(scores) for scores in tasks])
    return means.mean(), math.hypot(*errors) / len(tasks)


def margin(error: float, seeds: int, tasks: int = 1) -> float:
    """Half the width of Student's 95% interval for a mean over tasks. `seeds` counts those of all tasks."""
    return error * scipy.special.stdtrit(seeds - tasks, 0.975) if seeds > tasks else math.nan


def interquartile_mean(tasks: Tasks) -> tuple[float, float, float]:
    """The mean of the middle half of all scores, and its interval."""

    def statistic(tasks: Tasks) -> np.ndarray:
        scores = np.sort(np.concatenate(tasks, axis=-1))
        count = scores.shape[-1]
        return scores[..., count // 4 : count - count // 4].mean(axis=-1)

    return _with_interval(statistic, tasks)


def probability_of_improvement(ours: Tasks, theirs: Tasks) -> tuple[float, float, float]:
    """How often a seed of ours beats one of theirs on the same task, with ties as a half; and its interval."""

    def statistic(both: Tasks) -> np.ndarray:
        pairs = zip(both[: len(ours)], both[len(ours) :], strict=True)
        return np.mean([(1 + np.sign(x[..., :, None] - y[..., None, :])).mean((-2, -1)) / 2 for x, y in pairs], axis=0)

    return _with_interval(statistic, [*ours, *theirs])


def _with_interval(statistic: Callable[[Tasks], np.ndarray], strata: Tasks) -> tuple[float, float, float]:
    """The 95% percentile interval when seeds are resampled within each task. A task with one seed allows none."""
    value = float(statistic(strata))
    if min(map(len, strata)) < 2:
        return value, math.nan, math.nan
    random = np.random.default_rng(0)
    low, high = np.quantile(statistic([random.choice(each, (RESAMPLES, len(each))) for each in strata]), [0.025, 0.975])
    return value, low, high
