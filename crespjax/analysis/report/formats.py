"""Tables as terminal text, Markdown and LaTeX. Whatever a cell holds stays text."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "–": "--",
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[*"},  # After \\, these would be read as its arguments.
}


LEGEND = "{0} is the best of its column, and {1} lies within the best's 95% interval."


class Best(str):
    """A cell that holds the best figure of its column."""


class Close(str):
    """A cell whose figure lies within the best one's interval."""


def marked(texts: Sequence[str], values: Sequence[float], lows: Sequence[float]) -> list[str]:
    """A column's cells. `lows` are the lower ends of the values' intervals. NaN stands for what is missing."""
    ranked = [(value, low) for value, low in zip(values, lows, strict=True) if value == value]
    if len(ranked) < 2:
        return list(texts)
    best, low = max(ranked, key=lambda pair: pair[0])
    kinds = (Best if value == best else Close if value >= low else str for value in values)
    return [kind(text) for kind, text in zip(kinds, texts, strict=True)]


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    @property
    def has_marks(self) -> bool:
        return any(isinstance(cell, Best) for row in self.rows for cell in row)


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _aligned(table: Table, escape: Callable[[str], str], best: str, close: str) -> list[list[str]]:
    """`best` and `close` are formats for the marked cells."""
    forms: dict[type, str] = {Best: best, Close: close}
    cells = [[forms.get(type(cell), "{}").format(escape(cell)) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [[cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in cells]


def _legend(tables: Sequence[Table], best: str, close: str) -> list[str]:
    return [LEGEND.format(best, close)] * any(table.has_marks for table in tables)


def terminal(tables: Sequence[Table], notes: Sequence[str] = ()) -> str:
    blocks = [
        [printable(each.title), *("  " + "   ".join(row).rstrip() for row in _aligned(each, printable, "{} *", "{} +"))]
        for each in tables
    ]
    notes = [*_legend(tables, "*", "+"), *notes]
    return "\n\n".join("\n".join(lines) for lines in (*blocks, list(map(printable, notes))) if lines) + "\n"


def markdown(tables: Sequence[Table], notes: Sequence[str]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*\[\]<>|&~$#@:]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))

    blocks = []
    for table in tables:
        header, *rows = _aligned(table, escape, "**{}**", "*{}*")
        lines = (f"| {' | '.join(row)} |" for row in (header, ["-" * len(cell) for cell in header], *rows))
        blocks += [f"### {escape(table.title)}", "\n".join(lines)]
    blocks += _legend(tables, "**Bold**", "*italic*")
    return "\n\n".join([*blocks, *(f"Note: {escape(note)}" for note in notes)]) + "\n"


def latex(tables: Sequence[Table]) -> str:
    def escape(text: str) -> str:
        return printable(text).translate(str.maketrans(LATEX))

    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for table in tables:
        header, *rows = (
            " & ".join(row) + r" \\" for row in _aligned(table, escape, r"\textbf{{{}}}", r"\textit{{{}}}")
        )
        caption = ". ".join([table.title, *_legend([table], "Bold", "italic")])
        lines += ["", r"\begin{table}", r"\centering", rf"\caption{{{escape(caption)}}}"]
        lines += [r"\setbox0\hbox{%"]
        lines += [rf"\begin{{tabular}}{{l{'c' * (len(table.header) - 1)}}}", r"\toprule", header, r"\midrule", *rows]
        lines += [r"\bottomrule", r"\end{tabular}}"]
        lines += [r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\box0}\else\leavevmode\box0\fi", r"\end{table}"]
    return "\n".join(lines) + "\n"
