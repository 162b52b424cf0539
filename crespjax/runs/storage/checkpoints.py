"""One checkpoint on disk: arrays in orbax's format, and the loop's progress as JSON under a checksum of both."""

import contextlib
import errno
import functools
import hashlib
import json
import os
import re
import shutil
import sys
import textwrap
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import flax.traverse_util
import jax
import numpy as np
import orbax.checkpoint as orbax

from crespjax.datasets.contents import digest
from crespjax.errors import CrespError, SettingError
from crespjax.runs.formats import FORMAT_VERSION, require_known_format
from crespjax.system.console import say
from crespjax.types import Tree


class Checkpoint(NamedTuple):
    progress: dict[str, Any]
    arrays: dict[str, np.ndarray]  # By dotted path, each with a row per seed. They belong to no device.

    def subtree(self, prefix: str) -> dict[str, Any]:
        """The arrays under a dotted path, as nested dictionaries."""
        below = {name.removeprefix(f"{prefix}."): x for name, x in self.arrays.items() if name.startswith(f"{prefix}.")}
        return flax.traverse_util.unflatten_dict(below, sep=".")

    def shaped_like(self, template: Tree) -> Tree:
        """The arrays in the structure of one seed's `template`, which changed code may no longer have."""

        def array(path: Any, leaf: Any) -> np.ndarray:
            if (name := _dotted(path)) not in self.arrays or self.arrays[name].shape[1:] != leaf.shape:
                raise SettingError(
                    f"The checkpoint has no {name} of shape {leaf.shape}, which the code now needs. "
                    "Undo that change, or give another --workdir."
                )
            return self.arrays[name]

        return jax.tree.map_with_path(array, template)


def flatten(tree: Tree) -> dict[str, np.ndarray]:
    return {_dotted(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def digest_of(tree: Tree) -> str:
    return digest((name, hashlib.sha256(x.tobytes()).digest()) for name, x in sorted(flatten(tree).items()))


def _dotted(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def saved(folder: Path) -> list[Path]:
    """The complete checkpoints, newest first."""
    return sorted((path for path in folder.glob("[0-9]*") if path.name.isdigit()), reverse=True)


def write(folder: Path, checkpoint: Checkpoint) -> None:
    """The checkpoint gets its name only when all of it is on disk."""
    partial = folder / "partial"
    shutil.rmtree(partial, ignore_errors=True)
    # Orbax would fill the disk first, and then log an error for each array.
    if shutil.disk_usage(folder).free < sum(array.nbytes for array in checkpoint.arrays.values()) + 2**20:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    try:
        partial.mkdir()
        with _checkpointer() as checkpointer:
            checkpointer.save(partial / "arrays", checkpoint.arrays)
        record = {"format_version": FORMAT_VERSION, "checksum": _checksum(*checkpoint), "progress": checkpoint.progress}
        (partial / "progress.json").write_text(json.dumps(record))
        for path in partial.rglob("*"):
            if path.is_file():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
        partial.rename(folder / f"{checkpoint.progress['step']:010d}")
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def remove(path: Path) -> None:
    """Renames first, so that a kill half-way leaves no damaged checkpoint."""
    doomed = path.with_name("removed")
    shutil.rmtree(doomed, ignore_errors=True)
    shutil.rmtree(path.rename(doomed))


class Damaged(Exception):
    """A file was read without fault, and does not hold what was written."""


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Tells damage from a failure of the machine, after which the same file may well be read."""
    try:
        yield
    except (CrespError, MemoryError):
        raise
    except Exception as error:  # Each layer, from JSON and zip to TensorStore, has errors of its own.
        reason = textwrap.shorten(str(error), 200)
        if _is_passing(error):
            raise CrespError(f"Cannot read {path} just now ({reason}). Nothing was changed. Try again.") from error
        raise Damaged(reason) from error


def _is_passing(error: BaseException | None) -> bool:
    if error is None:
        return False
    # TensorStore gives the system's error number in its text. A wrong offset in a damaged archive gives EINVAL.
    quoted = re.search(r"os_error_code='(\d+)'|OS error (\d+)", str(error))
    number = int(quoted[1] or quoted[2]) if quoted else getattr(error, "errno", None)
    is_machine = number not in (None, errno.ENOENT, errno.ENOTDIR, errno.EINVAL) or "RESOURCE_EXHAUSTED" in str(error)
    return is_machine or _is_passing(error.__cause__ or error.__context__)


def read(path: Path) -> Checkpoint:
    with reading(path):
        record = json.loads((path / "progress.json").read_bytes())
        require_known_format(record, path)
        with _checkpointer() as checkpointer:
            shapes = checkpointer.metadata(path / "arrays").item_metadata.tree
            target = {name: np.empty(each.shape, each.dtype) for name, each in shapes.items()}
            checkpoint = Checkpoint(record["progress"], checkpointer.restore(path / "arrays", target))
        if _checksum(*checkpoint) != record["checksum"]:
            raise ValueError("its checksum does not match")
    return checkpoint


def read_newest[Result](folder: Path, reader: Callable[[Path], Result], only: Path | None = None) -> Result | None:
    """What `reader` makes of the newest checkpoint that is not damaged, or None if there never was one."""
    candidates = [only] if only else saved(folder)
    for path in candidates:
        try:
            return reader(path)
        except Damaged as damage:
            say(f"The checkpoint {path} is damaged ({damage})." + " Trying the one before." * (path != candidates[-1]))
    if candidates:
        which = f"The checkpoint {only}" if only else f"Every checkpoint in {folder}"
        raise CrespError(f"{which} is damaged. Nothing was changed. Restore a copy, or give another --workdir.")
    return None


@contextlib.contextmanager
def _checkpointer() -> Iterator[orbax.StandardCheckpointer]:
    try:
        with orbax.StandardCheckpointer() as checkpointer:
            yield checkpointer
    except Exception:
        # Each array that was still in flight would print a traceback of its own, and bury the real error.
        _silence_closed_loops()
        raise


@functools.cache
def _silence_closed_loops() -> None:
    report = sys.unraisablehook
    sys.unraisablehook = lambda event: None if str(event.exc_value) == "Event loop is closed" else report(event)


def _checksum(progress: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> int:
    checksum = zlib.crc32(json.dumps(progress).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(np.ascontiguousarray(arrays[name]).data, checksum)
    return checksum
