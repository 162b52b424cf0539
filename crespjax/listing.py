"""`list`: the names that the other commands take."""

import ast
import textwrap
from collections.abc import Callable, Sequence
from contextlib import closing

from crespjax.envs.pool import Worker
from crespjax.settings.loading import shipped_configs, shipped_grids
from crespjax.settings.rules import check, describe
from crespjax.settings.schema import DISTRACTIONS, MODES, SETTINGS
from crespjax.system.console import say

WIDTH = 100


def list_names(kinds: Sequence[str] = ()) -> None:
    """Prints those kinds of names, or all."""
    for kind in kinds:
        check("kind of name", kind, tuple(KINDS))
    for kind in kinds or KINDS:
        say(f"{kind.capitalize()}\n{described(KINDS[kind]())}\n")


def described(entries: dict[str, str]) -> str:
    """Each name, and its description beside or below it."""
    column = min(max(map(len, entries)), 22) + 4
    lines = []
    for name, text in entries.items():
        head = f"  {name}  ".ljust(column)
        if len(head) > column:
            lines.append(head.rstrip())
            head = " " * column
        lines += textwrap.wrap(text, WIDTH, initial_indent=head, subsequent_indent=" " * column)
    return "\n".join(lines)


def settings() -> dict[str, str]:
    return {f"{key}={each.default!r}": f"{each.help} Give {describe(each.rule)}." for key, each in SETTINGS.items()}


def _configs() -> dict[str, str]:
    texts = {name: ast.get_docstring(ast.parse(path.read_bytes())) or "" for name, path in shipped_configs().items()}
    return {name: text.partition("\n\n")[0] for name, text in sorted(texts.items())}


def _grids() -> dict[str, str]:
    texts = {name: path.read_text(encoding="utf-8") for name, path in shipped_grids().items()}
    return {name: text.partition("\n")[0].lstrip("# ") for name, text in sorted(texts.items())}


def _tasks() -> dict[str, str]:
    with closing(Worker("disable", 120)) as worker:  # Importing dm_control here would start OpenGL.
        domains = worker.ask("call", "crespjax.envs.suite.tasks:names_by_domain")
    others = {"gym:ID": "A Gymnasium environment, such as gym:Pendulum-v1.", "file.py:Name": "Your own factory."}
    return {domain: " ".join(names) for domain, names in domains.items()} | others


def _distractions() -> dict[str, str]:
    return {"env.distraction": " ".join(DISTRACTIONS), "eval.modes": " ".join(MODES)}


KINDS: dict[str, Callable[[], dict[str, str]]] = {
    "configs": _configs,
    "grids": _grids,
    "tasks": _tasks,
    "distractions": _distractions,
    "settings": settings,
}
