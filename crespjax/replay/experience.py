"""Replay for a group of seeds: each seed's index, and all their frames on the host or the devices."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from crespjax import streams
from crespjax.replay.index import Replay, Span, Windows, assemble
from crespjax.replay.journal import TRANSITION, Journal
from crespjax.replay.overlays import Overlays, bank_shape
from crespjax.system.placement import Placement
from crespjax.types import Batch

RESTORE_WIDTH = 128


class Ring(NamedTuple):
    """The size and the place of each seed's frames."""

    capacity: int  # Transitions.
    slots: int  # Frames.
    on_device: bool


class Sample(NamedTuple):
    """The update's input, with a row per seed. Frames are flat, because accelerators pad a last axis of 3."""

    windows: Windows
    frames: Any  # From the device, the whole ring [slots, bytes]. From the host, the windows' own [B, frames, bytes].
    overlays: Any = None  # A bank of images [N, bytes], and which of them [B] this batch takes.

    def batch(self, image_size: int, stack: int) -> Batch:
        """One seed's batch. This runs inside the update."""
        frames = self.frames[self.windows.slots] if self.frames.ndim == 2 else self.frames
        shape = (image_size, image_size, 3)
        batch = assemble(self.windows, frames.reshape(*frames.shape[:2], *shape), stack)
        if self.overlays is None:
            return batch
        bank, choices = self.overlays
        return batch._replace(overlay=bank[choices].reshape(-1, *shape))


def sample_shapes(config: ConfigDict, action_size: int, span: Span, ring: Ring, with_images: bool) -> Sample:
    """The shapes of one seed's sample, without allocating replay."""
    size, frame_bytes = config.learner.batch_size, 3 * config.env.image_size**2
    windows = Replay(1, 1, config.env.frame_stack, action_size).windows(np.zeros(size, int), span)
    frames = jax.ShapeDtypeStruct((*((ring.slots,) if ring.on_device else windows.slots.shape), frame_bytes), np.uint8)
    overlays = (jax.ShapeDtypeStruct(bank_shape(config), np.uint8), np.zeros(size, np.int32)) if with_images else None
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), Sample(windows, frames, overlays))


class HostFrames:
    def __init__(self, placement: Placement, slots: int, frame_bytes: int) -> None:
        self._placement = placement
        self.ring = np.zeros((placement.seeds, slots, frame_bytes), np.uint8)

    def write(self, slots: np.ndarray, frames: np.ndarray) -> None:
        """Stores frames [S, N, bytes] in slots [S, N]. A slot past the ring's end is skipped."""
        rows, columns = np.nonzero(slots < self.ring.shape[1])
        self.ring[rows, slots[rows, columns]] = frames[rows, columns]

    def for_update(self, slots: np.ndarray) -> Any:
        # Gathered and sent while the devices are still busy with the previous update.
        return self._placement.put(self.ring[np.arange(len(slots))[:, None, None], slots])


class DeviceFrames:
    def __init__(self, placement: Placement, slots: int, frame_bytes: int) -> None:
        self._placement = placement
        self.ring = jnp.zeros((placement.rows, slots, frame_bytes), jnp.uint8, device=placement.sharding)
        write = jax.vmap(lambda ring, slots, frames: ring.at[slots].set(frames, mode="drop"))
        self._write = placement.compile(write, donate=(0,))

    def write(self, slots: np.ndarray, frames: np.ndarray) -> None:
        self.ring = self._write(self.ring, *self._placement.pad((slots, frames)))

    def for_update(self, slots: np.ndarray) -> Any:
        return self.ring


class Experience:
    """Seeds are addressed by their row in `config.seeds`."""

    def __init__(
        self,
        config: ConfigDict,
        action_size: int,
        span: Span,
        ring: Ring,
        placement: Placement,
        overlays: Overlays | None = None,
    ) -> None:
        self._seeds, self._batch_size, self._placement = config.seeds, config.learner.batch_size, placement
        self._overlays = overlays
        self.span = span
        self._slots, self._frame_bytes = ring.slots, 3 * config.env.image_size**2
        self._new_replay = functools.partial(Replay, ring.capacity, ring.slots, config.env.frame_stack, action_size)
        self._replays = [self._new_replay() for _ in self._seeds]
        self.frames = (DeviceFrames if ring.on_device else HostFrames)(placement, ring.slots, self._frame_bytes)
        self.journal = Journal(action_size, self._frame_bytes)

    def begin(self, starts: Mapping[int, tuple[int, np.ndarray]]) -> None:
        """Opens episodes from each row's (source, first frame)."""
        for row, start in starts.items():
            self.journal.begin(row, *start)
        self._write({row: [(self._replays[row].begin(source), frame)] for row, (source, frame) in starts.items()})

    def add(self, transitions: Mapping[int, tuple[np.ndarray, float, bool, np.ndarray]]) -> None:
        """Records each row's (action, reward, terminal, next frame)."""
        for row, transition in transitions.items():
            self.journal.add(row, *transition)
        self._write({row: [(self._replays[row].add(*step[:3]), step[3])] for row, step in transitions.items()})

    def restore(self, segments: Iterable[np.ndarray]) -> None:
        """Starts again from a journal's segments."""
        self._replays = [self._new_replay() for _ in self._seeds]
        width = min(RESTORE_WIDTH, self._slots)  # So that no write names a slot twice.
        for events in segments:
            new: list[list[tuple[int, np.ndarray]]] = [[] for _ in self._seeds]
            for row, source, action, reward, terminal, frame in events:
                index = self._replays[row]
                new[row].append(
                    (index.add(action, reward, terminal) if source == TRANSITION else index.begin(source), frame)
                )
            for start in range(0, max(map(len, new)), width):
                self._write({row: each[start : start + width] for row, each in enumerate(new)}, width)

    def sample(self, number: int) -> Sample:
        """Uniform over the stored transitions. It depends on nothing but the seed, its number and what is stored."""
        each = []
        for seed, index in zip(self._seeds, self._replays, strict=True):
            random = streams.generator(seed, streams.Purpose.REPLAY, number)
            positions = random.integers(len(index) or 1, size=self._batch_size)  # With none, it has only the shapes.
            each.append(index.windows(positions, self.span))
        windows = jax.tree.map(lambda *rows: np.stack(rows), *each)
        overlays = self._overlays and self._overlays.draw(number)
        return Sample(self._placement.pad(windows), self.frames.for_update(windows.slots), overlays)

    def _write(self, new: Mapping[int, list[tuple[int, np.ndarray]]], width: int = 1) -> None:
        """Stores up to `width` (slot, frame) pairs a row. A fixed width means a single compilation."""
        slots = np.full((len(self._seeds), width), self._slots, np.int32)
        frames = np.zeros((len(self._seeds), width, self._frame_bytes), np.uint8)
        for row, pairs in new.items():
            for column, (slot, frame) in enumerate(pairs):
                slots[row, column], frames[row, column] = slot, frame.ravel()
        self.frames.write(slots, frames)
