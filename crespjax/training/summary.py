"""How a run's results are shown: the table of final returns and the learning curve."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from ml_collections import ConfigDict

from crespjax.runs.directory import RunDirectory
from crespjax.runs.returns import episodes_so_far, seed_means, training_rows
from crespjax.settings.extensions import is_own, short_name
from crespjax.settings.schema import MODES

COLORS = dict(
    zip(("train", "test", *MODES), ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#000000"), strict=True)
)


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


def draw_curve(directory: RunDirectory, title: str, path: Path) -> None:
    periodic = [row for row in episodes_so_far(directory) if row["kind"] == "periodic"]
    curves = {
        "train": (
            "Training episodes (exploring)",
            seed_means(training_rows(directory), "env_step", "train_return"),
        ),
    }
    for env in dict.fromkeys(row["env"] for row in periodic):
        points = seed_means((row for row in periodic if row["env"] == env), "env_step", "return")
        curves[env] = (f"{'Test environment' if env == 'test' else env} (mean action)", points)
    figure = Figure(figsize=(7, 4.2), dpi=130, layout="constrained")
    axes = figure.subplots()
    for env, (label, points) in curves.items():
        if points:
            steps = np.array(list(points), int)
            mean, error = np.transpose([mean_and_error(seeds.values()) for seeds in points.values()])
            axes.plot(steps, mean, color=COLORS[env], label=label, marker="." if len(steps) <= 60 else "")
            axes.fill_between(steps, mean - error, mean + error, color=COLORS[env], alpha=0.2, linewidth=0)
    axes.set_title(title, parse_math=False, wrap=True)
    axes.set(xlabel="Environment steps", ylabel="Return (mean ± s.e. over seeds)", xlim=(0, None))
    axes.set_ylim(bottom=min(axes.dataLim.y0, 0))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.grid(alpha=0.3)
    if axes.lines:
        axes.legend()
    figure.savefig(path)
