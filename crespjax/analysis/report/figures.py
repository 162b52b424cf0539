"""Learning curves, bar charts, and returns against the strength of a distraction."""

import itertools
import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from crespjax.analysis.report.comparisons import Comparison
from crespjax.analysis.report.formats import printable
from crespjax.analysis.report.results import Result
from crespjax.analysis.report.robustness import Robustness
from crespjax.training.summary import mean_and_error

# The main methods keep their colours from report to report. These suit colour-blind readers. Other methods take
# the unused ones in this order.
FIXED = {
    "crespt": "#D55E00",
    "drq": "#0072B2",
    "curl": "#009E73",
    "cresp": "#E69F00",
    "dbc": "#CC79A7",
    "misa": "#56B4E9",
    "sac": "#555555",
}
STYLE = {
    "text.parse_math": False,
    "font.size": 9,
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
SPARE = ("#882255", "#999933", "#332288", "#000000")
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
MARKERS = "os^DvPX"
COLUMNS = 3  # Of panels.
MOST_POINTS = 100  # Of a curve. Longer ones are averaged over bins of steps.


class Look(NamedTuple):
    """How a method is drawn. Dashes and markers tell methods apart without colour."""

    color: str
    linestyle: Any
    marker: str

    def line(self) -> Line2D:
        return Line2D([], [], markersize=4, **self._asdict())


def method_looks(methods: Sequence[str]) -> dict[str, Look]:
    others = [method for method in methods if method not in FIXED]
    spare = [*(color for name, color in FIXED.items() if name not in methods), *SPARE]
    if len(others) > len(spare):
        spare = list(map(matplotlib.colors.to_hex, matplotlib.colormaps["turbo"](np.linspace(0.03, 0.97, len(others)))))
    colors = [FIXED.get(method) or spare[others.index(method)] for method in methods]
    return dict(zip(methods, map(Look, colors, itertools.cycle(DASHES), itertools.cycle(MARKERS)), strict=True))


def draw(robustness: Robustness, looks: Mapping[str, Look], stem: Path, title: str) -> list[Path]:
    """Saves each figure of a comparison as PNG and PDF. Returns the PNG files."""
    comparison, paths = robustness.comparison, []
    canvas = Canvas(comparison, looks, title)
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figures = {f"bars_{env}": _bars(canvas, env) for env in comparison.test_envs}
        figures |= {f"curves_{env}": _curves(canvas, env) for env in (*comparison.test_envs, "train")}
        for kind, strengths in robustness.strengths.items():
            if len(strengths) > 1:
                figures[re.sub(r"\W+", "_", f"robustness_{kind}").strip("_")] = _strengths(canvas, robustness, kind)
        for name, figure in figures.items():
            if any(axes.has_data() for axes in figure.axes):
                paths.append(stem.with_name(f"{stem.name}_{name}.png"))
                figure.savefig(paths[-1], pil_kwargs={"compress_level": 3})
                figure.savefig(paths[-1].with_suffix(".pdf"))
    return paths


class Canvas(NamedTuple):
    comparison: Comparison
    looks: Mapping[str, Look]
    title: str

    def legend(self) -> dict[str, Line2D]:
        return {method: self.looks[method].line() for method in self.comparison.methods}


def _panels(canvas: Canvas, height: float, left: float, legend: Mapping[str, Line2D]) -> tuple[Figure, list[Axes]]:
    """A panel for each task. Margins are in inches and set here, since a layout engine would triple the time."""
    tasks = canvas.comparison.tasks
    columns, rows = min(len(tasks), COLUMNS), -(-len(tasks) // COLUMNS)
    width = left + max(3.3 * columns, 5.5)
    title = textwrap.wrap(printable(canvas.title), int(12 * width))
    legend_columns = max(int(width / (0.85 + 0.07 * max(map(len, legend)))), 1)
    top, bottom = 0.35 + 0.18 * len(title), 0.65 + 0.19 * -(-len(legend) // legend_columns)
    total = top + bottom + rows * height + (rows - 1) * 0.75
    figure = Figure(figsize=(width, total), dpi=120)
    margins = {"left": left / width, "right": 1 - 0.25 / width, "top": 1 - top / total, "bottom": bottom / total}
    grid = figure.add_gridspec(rows, columns, wspace=0.2, hspace=0.75 / height, **margins)
    figure.suptitle("\n".join(title), y=1 - 0.08 / total, fontsize=10)
    figure.legend(
        legend.values(),
        list(map(printable, legend)),
        loc="lower center",
        ncols=legend_columns,
        frameon=False,
        handlelength=3,
    )
    panels = [figure.add_subplot(grid[divmod(index, columns)]) for index in range(len(tasks))]
    for axes, task in zip(panels, tasks, strict=True):
        axes.set_title(printable(task), y=1)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    return figure, panels


def _bars(canvas: Canvas, env: str) -> Figure:
    comparison, methods = canvas.comparison, canvas.comparison.methods
    legend = {
        "Standard error over seeds": Line2D([], [], color="black"),
        "One seed": Line2D([], [], color="black", marker=".", linestyle="", alpha=0.45),
        "Mean on the training environments": Line2D([], [], color="black", marker="D", fillstyle="none", linestyle=""),
    }
    figure, panels = _panels(canvas, 0.3 + 0.25 * len(methods), 0.4 + 0.075 * max(map(len, methods)), legend)
    for index, (axes, task) in enumerate(zip(panels, comparison.tasks, strict=True)):
        for place, method in enumerate(methods):
            scores, train = (comparison.scores(method, task, each) for each in (env, "train"))
            if len(scores):
                mean, error = mean_and_error(scores)
                axes.barh(place, mean, 0.72, color=canvas.looks[method].color)
                axes.plot([mean - error, mean + error], [place, place], color="black")
                axes.plot(scores, np.full(len(scores), place + 0.2), ".", color="black", alpha=0.45, markersize=4)
            else:
                axes.text(
                    0.02, place, "no finished seed", va="center", color="gray", transform=axes.get_yaxis_transform()
                )
            if len(train):
                axes.plot(train.mean(), place, "D", color="black", fillstyle="none", markersize=5)
        first = index % COLUMNS == 0
        axes.set_yticks(range(len(methods)) if first else [], list(map(printable, methods)) if first else [])
        axes.set(ylim=(len(methods) - 0.5, -0.5), xlabel=f"Final return, {env}")
    return figure


def _curves(canvas: Canvas, env: str) -> Figure:
    comparison, legend = canvas.comparison, canvas.legend()
    if any(all(each.problem for each in cell) for cell in comparison.cells.values()):
        legend["Faint: no seed has finished"] = Line2D([], [], color="black", alpha=0.35)
    figure, panels = _panels(canvas, 2.1, 0.8, legend)
    for (axes, task), method in itertools.product(zip(panels, comparison.tasks, strict=True), comparison.methods):
        cell = comparison.cells.get((method, task), [])
        finished = [each for each in cell if not each.problem]
        steps, returns = _aligned(finished or [each for each in cell if not each.failed], env)
        if len(steps):
            mean, look, every = returns.mean(axis=0), canvas.looks[method], -(-len(steps) // 10)
            axes.plot(steps, mean, alpha=1 if finished else 0.35, markersize=4, markevery=every, **look._asdict())
            if len(returns) > 1:
                error = returns.std(axis=0, ddof=1) / len(returns) ** 0.5
                axes.fill_between(steps, mean - error, mean + error, color=look.color, alpha=0.2, linewidth=0)
    for index, axes in enumerate(panels):
        label = "Training return, exploring" if env == "train" else f"Return, {env}"
        axes.set(
            xlabel="Environment steps", ylabel="" if index % COLUMNS else f"{label}\n(mean ± s.e.)", xlim=(0, None)
        )
        axes.set_ylim(bottom=min(axes.dataLim.y0, 0))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
    return figure


def _strengths(canvas: Canvas, robustness: Robustness, kind: str) -> Figure:
    comparison, strengths = canvas.comparison, robustness.strengths[kind]
    figure, panels = _panels(canvas, 2.1, 0.8, canvas.legend())
    for index, (axes, task) in enumerate(zip(panels, comparison.tasks, strict=True)):
        for method in comparison.methods:
            points = np.array([(each, *robustness.mean(method, [task], kind, each)) for each in strengths])
            x, mean, margin, _ = points[points[:, -1] > 0].T
            axes.plot(x, mean, markersize=4, **canvas.looks[method]._asdict())
            axes.fill_between(
                x, mean - margin, mean + margin, color=canvas.looks[method].color, alpha=0.15, linewidth=0
            )
        axes.set(xlabel=f"Strength, {kind}", ylabel="" if index % COLUMNS else "Return\n(mean, 95% interval)")
        axes.set_ylim(bottom=min(0, *(each.value for each in robustness.scores)))
        axes.grid(alpha=0.3)
    return figure


def _aligned(seeds: Sequence[Result], env: str) -> tuple[np.ndarray, np.ndarray]:
    """The steps [N] at which every seed has a return, and those returns [seeds, N]."""
    curves = [each.curves.get(env, {}) for each in seeds]
    steps = sorted(set.intersection(*map(set, curves))) if curves else []
    table = np.array([steps, *([curve[step] for step in steps] for curve in curves)], float)
    if len(steps) > MOST_POINTS:
        table = np.stack([part.mean(axis=1) for part in np.array_split(table, MOST_POINTS, axis=1)], axis=1)
    return table[0], table[1:]
