"""Replay on disk: a log of what entered it, cut into immutable segments named by the agent steps that they cover."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

SEGMENT_BYTES = 32 * 2**20
TRANSITION = -1  # An event's source, unless it is the first frame of an episode.


class Journal:
    """The events since the last segment, in order."""

    def __init__(self, action_size: int, frame_bytes: int) -> None:
        self._dtype = np.dtype(
            [
                ("row", "<i4"),
                ("source", "<i4"),
                ("action", "<f4", (action_size,)),
                ("reward", "<f4"),
                ("terminal", "?"),
                ("frame", "u1", (frame_bytes,)),
            ]
        )
        self._events: list[tuple[object, ...]] = []

    @property
    def full(self) -> bool:
        return len(self._events) * self._dtype.itemsize >= SEGMENT_BYTES

    def begin(self, row: int, source: int, frame: np.ndarray) -> None:
        self._events.append((row, source, 0, 0, False, frame.ravel()))

    def add(self, row: int, action: np.ndarray, reward: float, terminal: bool, frame: np.ndarray) -> None:
        self._events.append((row, TRANSITION, action, reward, terminal, frame.ravel()))

    def take(self) -> np.ndarray:
        events, self._events = self._events, []
        return np.array(events, self._dtype)


def segment_name(start: int, end: int) -> str:
    return f"{start:010d}-{end:010d}.npz"


def segment_end(name: str) -> int:
    return int(name.removesuffix(".npz").split("-")[1])


def write_segment(path: Path, events: np.ndarray) -> None:
    """No checkpoint names a segment until it is whole. The archive's CRC finds later damage."""
    with path.open("wb") as file:
        np.savez(file, events=events)
        file.flush()
        os.fsync(file.fileno())


def read_segment(path: Path) -> np.ndarray:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        return archive["events"]


def segment_start(name: str) -> int:
    return int(name.split("-")[0])


def needed(names: Iterable[str], step: int, history: int) -> list[str]:
    """The segments that hold the `history` agent steps before `step`."""
    return [name for name in names if segment_end(name) >= step - history and segment_start(name) < step]
