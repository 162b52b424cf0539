"""Reading and writing a run's text files, and keeping output from replacing files that are not its own."""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

from crespjax.datasets.contents import file_digest
from crespjax.errors import SettingError

WRITTEN = ".crespjax.json"  # In an output folder: the digest of each file that a command wrote there.


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise SettingError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Replaces the file in one step, so that neither a reader nor a crash finds half of it."""
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode("utf-8", "backslashreplace"))


def read_json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise SettingError(f"{path} is not valid JSON: {error}.") from error
    if not isinstance(value, dict):
        raise SettingError(f"{path} must hold a JSON object, and holds a {type(value).__name__}.")
    return value


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def free_folder(path: Path) -> Path:
    """`path`, or if it holds files that no command wrote, the first of `path_2`, `path_3`, ... that does not."""
    candidates = (path.with_name(f"{path.name}_{number}") if number > 1 else path for number in count(1))
    return next(each for each in candidates if not each.exists() or (each / WRITTEN).exists() or _is_empty(each))


def _is_empty(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())


@contextlib.contextmanager
def output_folder(folder: Path, command: str) -> Iterator[Path]:
    """Yields a scratch folder, whose files then take the place of all that `command` wrote to `folder` before.

    If one would replace a file that the command did not write, or that has been edited since, nothing is changed.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as name:
        scratch = Path(name)
        yield scratch
        written = read_json(folder / WRITTEN) if (folder / WRITTEN).exists() else {}
        new = {path.name: file_digest(path) for path in scratch.iterdir()}
        present = {path.name: path for path in folder.iterdir()}
        ours = {
            name
            for name, digest in written.get(command, {}).items()
            if name in present and present[name].is_file() and file_digest(present[name]) == digest
        }
        if foreign := sorted(name for name in new.keys() - ours if os.path.lexists(folder / name)):
            raise SettingError(
                f"{folder} holds {', '.join(foreign)}, which `{command}` did not write, or which changed since. "
                "Nothing was replaced. Move those away, or give another --output."
            )
        for stale in ours:
            present[stale].unlink()
        write_json(folder / WRITTEN, written | {command: new})
        for path in list(scratch.iterdir()):
            shutil.move(path, folder / path.name)
