"""`report`: tables, figures and one page from any number of runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from crespjax.analysis.report import figures, formats, page, paper, tables
from crespjax.analysis.report.comparisons import compare
from crespjax.analysis.report.results import load
from crespjax.analysis.report.robustness import Robustness
from crespjax.errors import unknown
from crespjax.runs import files
from crespjax.runs.finding import as_paths
from crespjax.runs.tables import csv_text
from crespjax.system.console import say
from crespjax.types import Folder


def report(
    folders: Folder | Sequence[Folder],
    output: Folder | None = None,
    baseline: str | None = None,
    *,
    labels: Mapping[str, str] | Sequence[tuple[str, str]] = (),
    title: str = "",
) -> Path:
    """Reads every run and evaluation at or below the folders, prints the tables, and returns the folder that it wrote.

    That is `report` inside a single folder, or else in the current one. `baseline` is the method that the others'
    probability of improvement refers to, by default drq. `labels` renames methods and tasks, and puts them first.
    """
    roots, labels = as_paths(folders), dict(labels)
    results, notes = load(roots)
    comparisons = compare(results, notes)
    methods = list(dict.fromkeys(method for each in comparisons for method in each.methods))
    if baseline is not None and baseline not in methods:
        raise unknown("baseline", baseline, methods)
    names = {*methods, *(task for each in comparisons for task in each.tasks)}
    for name in labels.keys() - names:
        raise unknown("method or task", name, names)
    ordered = dict.fromkeys([*(name for name in labels if name in methods), *methods])
    looks = {labels.get(name, name): look for name, look in figures.method_looks(list(ordered)).items()}
    colors, baseline = {name: look.color for name, look in looks.items()}, baseline or "drq"
    comparisons = [each.labelled(labels) for each in comparisons]
    beside = roots[0] if len(roots) == 1 else Path()
    folder = (Path(output).expanduser() if output else files.free_folder(beside / "report")).resolve()

    sections, summary, played = [], [], []
    with files.output_folder(folder, "report") as scratch:
        for number, comparison in enumerate(comparisons, 1):
            estimates = tables.estimate(comparison, labels.get(baseline, baseline))
            summary += [each.as_row(comparison) for each in estimates]
            robustness = Robustness(comparison)
            played += robustness.rows()
            pictures = figures.draw(robustness, looks, scratch / f"comparison_{number}", title)
            sections.append(
                page.Section(comparison, tables.tabulate(comparison, estimates) + robustness.tables(), pictures)
            )
        closing = [make(comparisons) for make in (paper.beside_the_paper, paper.unlike_the_paper, tables.left_out)]
        closing = [table for table in closing if table.rows]
        everything = [table for section in sections for table in section.tables] + closing
        for name, text in {
            "summary.csv": csv_text(summary),
            "seeds.csv": csv_text(tables.seed_rows(comparisons)),
            **({"robustness.csv": csv_text(played)} if played else {}),
            "tables.md": formats.markdown(everything, notes),
            "tables.tex": formats.latex(everything),
            "index.html": page.render(sections, closing, notes, colors),
        }.items():
            files.write_text(scratch / name, text)
    say(f"{formats.terminal(everything, notes)}\nThe report is {folder / 'index.html'}")
    return folder
