"""The figures that a run redraws as it trains: its returns, and its losses and diagnostics."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from crespjax.runs import files
from crespjax.runs.directory import RunDirectory
from crespjax.runs.returns import episodes_so_far, logged_metrics, seed_means
from crespjax.runs.tables import Row
from crespjax.settings.schema import MODES
from crespjax.training.summary import mean_and_error

COLORS = dict(
    zip(("train", "test", *MODES), ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#000000"), strict=True)
)
PANELS = {
    "Critic's loss": ["critic_loss"],
    "Q": ["q_value"],
    "Entropy": ["entropy"],
    "Collapse of Φ": ["feature_spread", "saturated_share"],
    "Auxiliary loss": ["auxiliary_loss"],
    "Does Ψ read Φ?": ["wse_matched", "wse_shuffled"],
}


def draw(directory: RunDirectory, title: str) -> None:
    """curve.png and losses.png, each replaced in one step, since a viewer may have it open."""
    metrics = logged_metrics(directory)
    for name, figure in (("curve", _returns(metrics, episodes_so_far(directory))), ("losses", _losses(metrics))):
        figure.suptitle(title, parse_math=False, wrap=True)
        with files.replacing(directory.media / f"{name}.png") as file:
            figure.savefig(file, format="png")


def _returns(metrics: list[Row], episodes: list[Row]) -> Figure:
    figure = Figure(figsize=(7, 4.2), dpi=130)
    axes = figure.subplots(gridspec_kw={"left": 0.1, "right": 0.97, "bottom": 0.12, "top": 0.87})
    _plot(axes, _by_step(metrics, "train_return"), "Training episodes (exploring)", COLORS["train"])
    periodic = [row for row in episodes if row["kind"] == "periodic"]
    for env in dict.fromkeys(row["env"] for row in periodic):
        points = _by_step([row for row in periodic if row["env"] == env], "return")
        _plot(axes, points, f"{'Test environment' if env == 'test' else env} (mean action)", COLORS[env])
    axes.set(xlabel="Environment steps", ylabel="Return (mean ± s.e. over seeds)", xlim=(0, None))
    axes.set_ylim(bottom=min(axes.dataLim.y0, 0))
    if axes.lines:
        axes.legend()
    return figure


def _losses(metrics: list[Row]) -> Figure:
    figure = Figure(figsize=(10, 5.6), dpi=100)
    grid = figure.add_gridspec(2, 3, left=0.06, right=0.98, bottom=0.1, top=0.87, hspace=0.35, wspace=0.25)
    shown = {title: names for title, names in PANELS.items() if any(names[0] in row for row in metrics)}
    for index, (title, names) in enumerate(shown.items()):
        axes = figure.add_subplot(grid[divmod(index, 3)])
        axes.set_title(title, y=1)
        for name, color in zip(names, COLORS.values(), strict=False):
            _plot(axes, _by_step(metrics, name), name, color)
        if len(names) > 1:
            axes.legend()
    figure.supxlabel("Environment steps (mean ± s.e. over seeds)")
    return figure


def _by_step(rows: list[Row], name: str) -> dict[int, dict[int, float]]:
    return seed_means((row for row in rows if name in row), "env_step", name)


def _plot(axes: Axes, points: Mapping[int, Mapping[int, float]], label: str, color: str) -> None:
    if points:
        steps = np.array(list(points), int)
        mean, error = np.transpose([mean_and_error(seeds.values()) for seeds in points.values()])
        axes.plot(steps, mean, color=color, label=label, marker="." if len(steps) <= 60 else "")
        axes.fill_between(steps, mean - error, mean + error, color=color, alpha=0.2, linewidth=0)
    axes.xaxis.set(major_locator=MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]), major_formatter=EngFormatter(sep=""))
    axes.grid(alpha=0.3)
