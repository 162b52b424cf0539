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


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _aligned(table: Table, escape: Callable[[str], str]) -> list[list[str]]:
    cells = [list(map(escape, row)) for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [[cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in cells]


def terminal(tables: Sequence[Table], notes: Sequence[str] = ()) -> str:
    blocks = [
        [printable(each.title), *("  " + "   ".join(row).rstrip() for row in _aligned(each, printable))]
        for each in tables
    ]
    return "\n\n".join("\n".join(lines) for lines in (*blocks, list(map(printable, notes))) if lines) + "\n"


def markdown(tables: Sequence[Table], notes: Sequence[str]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*\[\]<>|&~$#@:]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))

    blocks = []
    for table in tables:
        header, *rows = _aligned(table, escape)
        lines = (f"| {' | '.join(row)} |" for row in (header, ["-" * len(cell) for cell in header], *rows))
        blocks += [f"### {escape(table.title)}", "\n".join(lines)]
    return "\n\n".join([*blocks, *(f"Note: {escape(note)}" for note in notes)]) + "\n"


def latex(tables: Sequence[Table]) -> str:
    def escape(text: str) -> str:
        return printable(text).translate(str.maketrans(LATEX))

    lines = [r"% Needs \usepackage{booktabs}."]
    for table in tables:
        header, *rows = (" & ".join(row) + r" \\" for row in _aligned(table, escape))
        lines += ["", r"\begin{table}", r"\centering", rf"\caption{{{escape(table.title)}}}"]
        lines += [rf"\begin{{tabular}}{{l{'c' * (len(table.header) - 1)}}}", r"\toprule", header, r"\midrule", *rows]
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"
