"""How a run's results are shown: its title, and the table of final returns."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from crespjax.settings.extensions import is_own, short_name


def mean_and_error(values: Iterable[float]) -> tuple[float, float]:
    """The mean and its standard error, which is NaN for a single value."""
    array = np.fromiter(values, float)
    return array.mean(), array.std(ddof=1) / len(array) ** 0.5 if len(array) > 1 else np.nan


def title(config: ConfigDict, scenes: Mapping[str, Any]) -> str:
    partial = f" (partial data: {', '.join(partial_sets(scenes))})" if partial_sets(scenes) else ""
    floor = ", on the shifted floor" * (config.env.floor == "shifted" and not is_own(config.env.task))
    return f"{config.name} on {short_name(config.env.task)}, distraction: {config.env.distraction}{floor}{partial}"


def partial_sets(scenes: Mapping[str, Any]) -> list[str]:
    """The data of run.json's `scenes` that are less than the benchmark's."""
    modes = [name for name, mode in scenes.get("modes", {}).items() if mode["partial"]]
    return ["davis"] * (scenes["dataset"] == "davis_partial") + modes


def table(returns: Mapping[str, Mapping[int, float]]) -> str:
    seeds = list(next(iter(returns.values())))
    lines = [["seed", *returns]] + [[str(seed), *(f"{each[seed]:.1f}" for each in returns.values())] for seed in seeds]
    if len(seeds) > 1:
        lines.append(
            ["mean ± s.e.", *("{:.1f} ± {:.1f}".format(*mean_and_error(e.values())) for e in returns.values())]
        )
    return "\n".join("".join(f"{cell:>14}" for cell in line) for line in lines)
