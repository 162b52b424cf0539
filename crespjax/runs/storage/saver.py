"""Writing checkpoints and replay segments behind the training loop, and deleting what is no longer needed."""

import collections
import concurrent.futures
import shutil
import tempfile
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from crespjax.errors import CrespError
from crespjax.replay import journal
from crespjax.replay.experience import Experience
from crespjax.runs.directory import RunDirectory
from crespjax.runs.storage import checkpoints, policies
from crespjax.runs.storage.checkpoints import Checkpoint
from crespjax.system import host
from crespjax.system.console import say
from crespjax.system.placement import Placement, snapshot
from crespjax.types import Params, Tree

KEPT = 2  # The newest checkpoint, and one to fall back on.
BACKLOG = 4  # Writes that may be pending before training waits for the disk.


class Saver:
    """`history` is how many agent steps of the journal it takes to rebuild replay."""

    def __init__(self, directory: RunDirectory, experience: Experience, placement: Placement, history: int) -> None:
        self._folder, self._replay, self._damaged = directory.checkpoints, directory.replay, directory.damaged
        self._directory = directory
        self._experience, self._placement, self._history = experience, placement, history
        self._thread = concurrent.futures.ThreadPoolExecutor(1, "checkpoints")
        self._pending: collections.deque[concurrent.futures.Future[None]] = collections.deque()
        self._failed = False
        self._segments: list[str] = []
        self._cut_at = self._saved_at = 0

    def restore(self) -> Checkpoint | None:
        """Refills replay from the newest good checkpoint, if any. What follows a damaged one is set aside with it."""
        checkpoint = checkpoints.read_newest(self._folder, self._read)
        if checkpoint:
            self._segments, self._cut_at = checkpoint.progress["segments"], checkpoint.progress["step"]
        damaged = [path for path in checkpoints.saved(self._folder) if int(path.name) > self._cut_at]
        later = [path for path in self._replay.glob("[0-9]*.npz") if journal.segment_end(path.name) > self._cut_at]
        if damaged:
            self._damaged.mkdir(exist_ok=True)
            aside = Path(tempfile.mkdtemp(prefix=f"{damaged[0].name}-", dir=self._damaged))
            for path in later + damaged:
                path.rename(aside / path.name)
            say(f"It is now in {aside}, which you may delete.")
        for path in later:
            path.unlink(missing_ok=True)  # No checkpoint names it.
        reached = checkpoint.progress["env_step"] if checkpoint else 0
        for env_step, path in policies.in_folder(self._directory.periodic_policies).items():
            if env_step > reached:  # Like the tables' later rows, it will be computed again.
                path.unlink()
        self._saved_at = self._cut_at
        return checkpoint

    def advance(self, step: int) -> None:
        """Streams the journal to disk, and raises any failure to write."""
        if self._experience.journal.full:
            self._cut(step)
        self.wait(BACKLOG)

    def save(self, progress: dict[str, Any], arrays: Tree) -> None:
        """Returns as soon as the arrays are copied on the devices. A step is saved once."""
        step = progress["step"]
        if step == self._saved_at:
            return
        self.wait()  # At most one copy is alive.
        self._saved_at = step
        self._cut(step)
        self._submit(self._write_checkpoint, progress | {"segments": self._segments}, snapshot(arrays))

    def keep_policy(self, env_step: int, policy: Params, failed_seeds: list[int], limit: int) -> None:
        """`policy` must be a snapshot. `limit` is the bytes that all such policies may take."""

        def write() -> None:
            policies.keep_periodic(self._directory, env_step, self._placement.get(policy), failed_seeds, limit)

        self._submit(write)

    def wait(self, backlog: int = 0) -> None:
        while self._pending and (len(self._pending) > backlog or self._pending[0].done()):
            self._pending.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()

    def _read(self, path: Path) -> Checkpoint:
        checkpoint = checkpoints.read(path)
        self._experience.restore(map(self._read_segment, checkpoint.progress["segments"]))
        return checkpoint

    def _read_segment(self, name: str) -> np.ndarray:
        with checkpoints.reading(self._replay / name):
            return journal.read_segment(self._replay / name)

    def _cut(self, step: int) -> None:
        if step > self._cut_at:
            name = journal.segment_name(self._cut_at, step)
            self._segments, self._cut_at = journal.needed([*self._segments, name], step, self._history), step
            self._submit(self._write_segment, name, self._experience.journal.take())

    def _submit(self, write: Callable[..., None], *arguments: Any) -> None:
        def guarded() -> None:
            if self._failed:
                return  # A checkpoint must not follow a segment that is missing.
            try:
                write(*arguments)
            except Exception as error:
                self._failed = True
                free, reason = shutil.disk_usage(self._folder).free, textwrap.shorten(str(error), 200)
                raise CrespError(
                    f"Cannot write to {self._folder}, whose disk has {free / 1e9:.2f} GB free: {reason}\n"
                    "Earlier checkpoints are intact. Make room, and run the same command to resume."
                ) from error

        self._pending.append(self._thread.submit(guarded))

    def _write_segment(self, name: str, events: np.ndarray) -> None:
        journal.write_segment(self._replay / name, events)
        self._prune(journal.segment_end(name))

    def _write_checkpoint(self, progress: dict[str, Any], arrays: Tree) -> None:
        host.release_freed_memory()
        checkpoints.write(self._folder, Checkpoint(progress, checkpoints.flatten(self._placement.get(arrays))))
        host.release_freed_memory()
        self._prune(progress["step"])

    def _prune(self, step: int) -> None:
        paths = checkpoints.saved(self._folder)
        for path in paths[KEPT:]:
            checkpoints.remove(path)
        names = [path.name for path in self._replay.glob("[0-9]*.npz")]
        ends = [step, *(int(path.name) for path in paths[:KEPT])]
        keep = {name for end in ends for name in journal.needed(names, end, self._history)}
        for name in set(names) - keep:
            (self._replay / name).unlink()
