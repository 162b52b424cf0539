"""Finding the runs in folders."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from crespjax.datasets.clips import is_visible
from crespjax.errors import SettingError
from crespjax.runs.directory import RunDirectory
from crespjax.types import Folder

INSIDE_A_RUN = ("checkpoints", "media", "policies", "tensorboard", "wandb")


def as_paths(folders: Folder | Sequence[Folder]) -> list[Path]:
    return [Path(each).expanduser() for each in ([folders] if isinstance(folders, str | os.PathLike) else folders)]


def walk(roots: Sequence[Path]) -> Iterator[tuple[Path, list[str]]]:
    """Each folder at or below the roots, once and resolved, with its files' names. It skips the bulk of a run."""
    seen = set()
    for root in roots:
        if not root.is_dir():
            raise SettingError(f"{root} is not a folder.")
        for parent, children, names in os.walk(root, followlinks=True):
            folder, is_run = Path(parent).resolve(), "run.json" in names
            wanted = (name for name in children if is_visible(name) and not (is_run and name in INSIDE_A_RUN))
            children[:] = [] if folder in seen else sorted(wanted)
            if folder not in seen:
                seen.add(folder)
                yield folder, names


def find_runs(folders: Folder | Sequence[Folder]) -> list[RunDirectory]:
    roots = as_paths(folders)
    if not (runs := [RunDirectory(folder) for folder, names in walk(roots) if "run.json" in names]):
        raise SettingError(f"There is no run in {', '.join(map(str, roots))}.")
    return runs
