"""The returns that the CRESP-T paper reports, beside ours wherever the benchmark is the paper's."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from crespjax.analysis.report import statistics
from crespjax.analysis.report.comparisons import USUAL, Comparison, method_settings
from crespjax.analysis.report.formats import Table
from crespjax.analysis.report.results import Result
from crespjax.analysis.report.tables import with_error
from crespjax.settings.loading import flatten, get_config

REPEATS = {
    "ball_in_cup_catch": 4,
    "cartpole_swingup": 8,
    "cheetah_run": 4,
    "finger_spin": 2,
    "reacher_easy": 4,
    "walker_walk": 2,
}
# Mean±error of unseen returns. Table 1 has a column for 1, 2 and 3 training environments, over the six tasks.
TABLE_1 = {
    ("background", "crespt"): "454±49 680±54 672±52",
    ("background", "cresp"): "439±62 649±55 674±58",
    ("background", "drq"): "499±47 566±53 635±58",
    ("background", "curl"): "467±56 533±85 542±65",
    ("background", "dbc"): "- 186±30 -",
    ("background", "misa"): "- 269±65 -",
    ("background", "sac"): "223±24 191±20 195±22",
    ("color", "crespt"): "461±58 560±53 544±51",
    ("color", "cresp"): "444±55 526±80 455±61",
    ("color", "drq"): "402±61 350±64 378±68",
    ("color", "curl"): "266±31 361±62 317±61",
    ("color", "dbc"): "- 137±23 -",
    ("color", "misa"): "- 147±54 -",
    ("color", "sac"): "161±19 122±21 118±24",
}
# A column for each task, over the three numbers of environments.
TABLE_2 = {
    ("background", "crespt"): "655±23 614±7 357±12 636±33 646±18 705±25",
    ("background", "cresp"): "632±28 592±14 298±11 650±49 637±11 714±12",
    ("background", "drq"): "618±21 528±12 317±7 641±34 648±27 647±32",
    ("background", "curl"): "432±50 438±9 230±6 660±39 644±31 680±22",
    ("background", "sac"): "196±30 224±2 132±2 284±38 203±13 196±6",
    ("color", "crespt"): "742±19 550±9 398±9 609±18 356±9 474±48",
    ("color", "cresp"): "659±24 532±13 379±9 670±35 262±15 348±47",
    ("color", "drq"): "614±22 337±15 304±20 552±49 254±16 201±25",
    ("color", "curl"): "446±17 268±7 201±12 512±19 232±9 229±35",
    ("color", "sac"): "177±7 209±4 144±2 89±20 117±6 65±10",
}
# A column for T = 1, 3, 5 and 7, on cartpole_swingup with two backgrounds.
TABLE_4 = {
    "rsp": "625±49 645±32 575±64 654±56",
    "rsp_sum": "625±49 631±20 610±49 599±79",
    "cresp": "616±89 666±24 687±29 667±25",
    "cresp_sum": "616±89 610±51 629±35 639±35",
}
STEPS = 500_000
SCENE = ("env.distraction", "env.num_sources", "env.task")
Cell = tuple[str, int, str, str]  # Distraction, training environments, task, and the method's settings.


def beside_the_paper(comparisons: Sequence[Comparison]) -> Table:
    """Reproductions. An entry appears when every cell that the paper averages for it has a finished seed."""
    scores: dict[Cell, np.ndarray] = {}
    for comparison in comparisons:
        for method in comparison.methods:
            for first, finished in _on_the_benchmark(comparison, method):
                if not _protocol_changes(first):
                    distraction, sources, task = (first.settings[key] for key in SCENE)
                    scores[distraction, sources, task, _signature(first.settings)] = finished
    rows = [
        [*labels, with_error(*statistics.mean_over_tasks([scores[cell] for cell in cells])), figure.replace("±", " ± ")]
        for labels, cells, figure in (_entries() if scores else ())
        if figure != "-" and all(cell in scores for cell in cells)
    ]
    return Table("Beside the paper: unseen return, mean ± s.e.", ["Table", "Setting", "Method", "Ours", "Paper"], rows)


def unlike_the_paper(comparisons: Sequence[Comparison]) -> Table:
    """Runs on the paper's benchmark with another agent or protocol, beside its figures, with what differs."""
    rows = [
        row
        for comparison in comparisons
        for method in comparison.methods
        for row in _unlike_rows(method, list(_on_the_benchmark(comparison, method)))
    ]
    header = ["Setting", "Method", "Ours", "Paper", "The paper's method", "What differs"]
    return Table("On the paper's benchmark, but not reproductions: unseen return, mean ± s.e.", header, rows)


def _unlike_rows(method: str, cells: Sequence[tuple[Result, np.ndarray]]) -> Iterator[list[str]]:
    if not cells:
        return
    distraction, sources, name = (cells[0][0].settings[key] for key in (*SCENE[:2], "name"))
    theirs = name if (distraction, name) in TABLE_2 else "crespt"
    by_task = dict(zip(REPEATS, TABLE_2[distraction, theirs].split(), strict=True))
    reproducible = {_shipped(each) for _, each in TABLE_1}

    def row(label: str, scores: Sequence[np.ndarray], figure: str, changes: Sequence[str]) -> list[str]:
        ours = with_error(*statistics.mean_over_tasks(scores))
        return [f"{distraction}, {label}", method, ours, figure.replace("±", " ± "), theirs, "; ".join(changes)]

    every: dict[str, None] = {}
    for first, scores in cells:
        task, changes = first.settings["env.task"], _protocol_changes(first)
        if changes or _signature(first.settings) not in reproducible:
            changes = ["the agent"] * (_signature(first.settings) != _shipped(theirs)) + changes
            every |= dict.fromkeys(changes)
            yield row(task, [scores], by_task[task], [*changes, f"N = {sources}, not the mean of 1, 2 and 3"])
    if every and len(cells) == len(REPEATS):
        figure = TABLE_1[distraction, theirs].split()[sources - 1]
        yield row(f"N = {sources}, mean of six tasks", [scores for _, scores in cells], figure, list(every))


def _on_the_benchmark(comparison: Comparison, method: str) -> Iterator[tuple[Result, np.ndarray]]:
    """A seed and all the scores of each finished cell whose task, distraction and frames are the paper's."""
    frames = {key: value for key, value in USUAL.items() if key.startswith("env.")}
    for label in comparison.tasks:
        if len(finished := comparison.scores(method, label, "test")):
            first = comparison.cells[method, label][0]
            distraction, sources, task = (first.settings[key] for key in SCENE)
            is_known = (distraction, "crespt") in TABLE_1 and sources <= 3 and task in REPEATS
            if is_known and frames.items() <= first.settings.items():
                yield first, finished


def _protocol_changes(result: Result) -> list[str]:
    settings = result.settings
    papers = {
        "{:,} steps, not {:,}": (settings["train.steps"], STEPS),
        "action repeat {}, not {}": (settings["env.action_repeat"], REPEATS[settings["env.task"]]),
        "{} final episodes, not {}": (settings["eval.final_episodes"], USUAL["eval.final_episodes"]),
    }
    changes = [text.format(ours, theirs) for text, (ours, theirs) in papers.items() if ours != theirs]
    return changes + ["the clips"] * (result.scenes["dataset"] not in ("davis", None))


def _entries() -> Iterator[tuple[list[str], list[Cell], str]]:
    for ((distraction, name), row), sources in itertools.product(TABLE_1.items(), (1, 2, 3)):
        cells = [(distraction, sources, task, _shipped(name)) for task in REPEATS]
        yield ["1", f"{distraction}, N = {sources}, mean of six tasks", name], cells, row.split()[sources - 1]
    for (distraction, name), row in TABLE_2.items():
        for task, figure in zip(REPEATS, row.split(), strict=True):
            cells = [(distraction, sources, task, _shipped(name)) for sources in (1, 2, 3)]
            yield ["2", f"{distraction}, {task}, mean of N = 1, 2, 3", name], cells, figure
    for name, row in TABLE_4.items():
        for length, figure in zip((1, 3, 5, 7), row.split(), strict=True):
            cells = [("background", 2, "cartpole_swingup", _shipped(name, length))]
            yield ["4", f"background, cartpole_swingup, T = {length}", name], cells, figure


@functools.cache
def _shipped(name: str, length: int | None = None) -> str:
    return _signature(dict(flatten(get_config(name))) | ({"auxiliary.length": length} if length else {}))


def _signature(settings: dict[str, object]) -> str:
    return repr(sorted(method_settings(settings).items()))
