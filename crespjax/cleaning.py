"""`clean`: freeing the disk that finished runs need only in order to be extended."""

import shutil
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from crespjax.errors import CrespError
from crespjax.runs.directory import RunDirectory
from crespjax.runs.finding import find_runs
from crespjax.runs.storage import checkpoints
from crespjax.runs.storage import policies as kept
from crespjax.settings.schedule import Schedule
from crespjax.system.console import say
from crespjax.types import Folder


def clean(folders: Folder | Sequence[Folder], *, delete: bool = False, policies: bool = False) -> int:
    """Shows what finished runs can spare, and deletes it if told to. Returns its bytes.

    That is replay and every checkpoint but the last, and with `policies` those of the periodic evaluations too.
    """
    total = 0
    for run in find_runs(folders):
        try:
            with closing(run):
                if size := _clean(run, delete, policies):
                    say(f"{size / 1e6:>10,.1f} MB  {run.path}")
                total += size
        except CrespError as reason:
            say(f"Left alone: {run.path}: {reason}")
    advice = " Add --delete to do so. The runs can then be evaluated, but not extended." * bool(total)
    say(f"Freed {total / 1e6:,.1f} MB." if delete else f"This would free {total / 1e6:,.1f} MB.{advice}")
    return total


def _clean(run: RunDirectory, delete: bool, policies: bool) -> int:
    if delete:
        run.claim()  # So that nothing starts to extend it meanwhile.
    if run.record()["status"] != "finished":
        raise CrespError("it has not finished.")
    last, *older = checkpoints.saved(run.checkpoints) or [Path("0")]
    if int(last.name) != Schedule(run.config()).total:
        raise CrespError("it has no checkpoint from its last step.")
    spare = [*run.replay.glob("[0-9]*.npz"), *run.damaged.glob("*")]
    spare += kept.in_folder(run.periodic_policies).values() if policies else []
    size = sum(file.stat().st_size for path in spare + older for file in (path, *path.rglob("*")) if file.is_file())
    if delete and size:
        try:
            checkpoints.read(last)
        except checkpoints.Damaged as damage:
            raise CrespError(f"its last checkpoint is damaged ({damage}).") from damage
        for path in older:
            checkpoints.remove(path)
        for path in spare:
            (shutil.rmtree if path.is_dir() else Path.unlink)(path)
    return size
