"""The report as one HTML file that needs nothing beside it."""

import base64
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from crespjax.analysis.report.comparisons import Comparison
from crespjax.analysis.report.formats import Best, Close, Table

MEDIA_BYTES = 20 * 2**20  # Of contact sheets and videos, so that the page stays easy to send.
MEDIA = ("media/scenes.png", "media/policy.mp4")
MARKS: dict[type, str] = {Best: "best", Close: "close"}  # Classes of the style sheet.


class Section(NamedTuple):
    comparison: Comparison
    tables: list[Table]
    figures: list[Path]


def render(
    sections: Sequence[Section], closing: Sequence[Table], notes: Sequence[str], colors: Mapping[str, str]
) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    templates.filters["embedded"] = lambda path: base64.b64encode(path.read_bytes()).decode()
    templates.filters["mark"] = lambda cell: MARKS.get(type(cell), "")
    filmed = [_filmed(section.comparison) for section in sections]
    shown, room = set(), MEDIA_BYTES
    for _, path in filter(None, itertools.chain(*itertools.zip_longest(*filmed))):  # The comparisons take turns.
        if (room := room - sum((path / name).stat().st_size for name in MEDIA)) >= 0:
            shown.add(path)
    return templates.get_template("page.html").render(
        sections=list(zip(sections, filmed, strict=True)), shown=shown, closing=closing, notes=notes, colors=colors
    )


def _filmed(comparison: Comparison) -> list[tuple[str, Path]]:
    """A caption and a run for each method and task that has a contact sheet and a video."""
    films = []
    for task, method in itertools.product(comparison.tasks, comparison.methods):
        runs = (each.path for each in comparison.cells.get((method, task), []) if not each.problem)
        if path := next((path for path in runs if all((path / name).exists() for name in MEDIA)), None):
            films.append((f"{method} on {task}", path))
    return films
