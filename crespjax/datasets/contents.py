"""Knowing data by what it holds, wherever it lies and whatever it is called."""

import contextlib
import hashlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from crespjax.datasets.catalogue import cached

DIGITS = 16


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:DIGITS]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remembered(kind: str, files: Sequence[Path], compute: Callable[[], str]) -> str:
    """The digest that `compute` makes of the files. It is computed again only when one of them has been touched."""
    # The change time cannot be set back, as the modification time is by cp -p and by archivers.
    stamps = ((str(file), (s := file.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for file in files)
    memo = cached(".digests") / f"{kind}-{digest(stamps)}"
    if memo.is_file() and len(known := memo.read_text(encoding="ascii")) == DIGITS:
        return known
    result = compute()
    with contextlib.suppress(OSError):  # A read-only cache only costs time.
        memo.parent.mkdir(parents=True, exist_ok=True)
        memo.write_text(result, encoding="ascii")
    return result
