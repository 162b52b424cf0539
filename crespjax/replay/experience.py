"""Replay for a group of seeds: their index, and their frames on the host or the devices."""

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
BLOCK_BATCHES = 64  # Changing it changes every result.
NewFrames = Mapping[int, list[tuple[int, np.ndarray]]]  # Each row's (slot, frame) pairs.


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
    index = Replay(1, 1, 1, config.env.frame_stack, action_size)
    windows = jax.tree.map(lambda x: x[0], index.windows(np.zeros((1, size), int), span))
    frames = jax.ShapeDtypeStruct((*((ring.slots,) if ring.on_device else windows.slots.shape), frame_bytes), np.uint8)
    overlays = (jax.ShapeDtypeStruct(bank_shape(config), np.uint8), np.zeros(size, np.int32)) if with_images else None
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), Sample(windows, frames, overlays))


class HostFrames:
    def __init__(self, placement: Placement, slots: int, frame_bytes: int) -> None:
        self._placement = placement
        self.ring = np.zeros((placement.seeds, slots, frame_bytes), np.uint8)
        self._starts = slots * np.arange(placement.seeds)[:, None, None]

    def write(self, new: NewFrames, width: int = 1) -> None:
        for row, pairs in new.items():
            for slot, frame in pairs:
                self.ring[row, slot] = frame.ravel()

    def for_update(self, slots: np.ndarray) -> Any:
        # Gathered while the devices are still busy with the previous update.
        return self._placement.pad(self.ring.reshape(-1, self.ring.shape[-1]).take(self._starts + slots, axis=0))


class DeviceFrames:
    def __init__(self, placement: Placement, slots: int, frame_bytes: int) -> None:
        self.ring = jnp.zeros((placement.rows, slots, frame_bytes), jnp.uint8, device=placement.sharding)
        write = jax.vmap(lambda ring, slots, frames: ring.at[slots].set(frames, mode="drop"))
        self._placement, self._write = placement, placement.compile(write, donate=(0,))

    def write(self, new: NewFrames, width: int = 1) -> None:
        """Each row has up to `width` frames. A fixed width means a single compilation."""
        _, past_the_end, frame_bytes = self.ring.shape
        slots = np.full((self._placement.seeds, width), past_the_end, np.int32)
        frames = np.zeros((*slots.shape, frame_bytes), np.uint8)
        for row, pairs in new.items():
            for column, (slot, frame) in enumerate(pairs):
                slots[row, column], frames[row, column] = slot, frame.ravel()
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
        self._slots, frame_bytes = ring.slots, 3 * config.env.image_size**2
        sizes = (len(self._seeds), ring.capacity, ring.slots, config.env.frame_stack, action_size)
        self._new_index = functools.partial(Replay, *sizes)
        self._index, self._block = self._new_index(), (-1, np.empty((0, 0, 0)))
        self.frames = (DeviceFrames if ring.on_device else HostFrames)(placement, ring.slots, frame_bytes)
        self.journal = Journal(action_size, frame_bytes)

    def begin(self, starts: Mapping[int, tuple[int, np.ndarray]]) -> None:
        """Opens episodes from each row's (source, first frame)."""
        for row, start in starts.items():
            self.journal.begin(row, *start)
        self.frames.write({row: [(self._index.begin(row, source), frame)] for row, (source, frame) in starts.items()})

    def add(self, transitions: Mapping[int, tuple[np.ndarray, float, bool, np.ndarray]]) -> None:
        """Records each row's (action, reward, terminal, next frame)."""
        for row, transition in transitions.items():
            self.journal.add(row, *transition)
        self.frames.write({row: [(self._index.add(row, *step[:3]), step[3])] for row, step in transitions.items()})

    def restore(self, segments: Iterable[np.ndarray]) -> None:
        """Starts again from a journal's segments."""
        self._index = index = self._new_index()
        width = min(RESTORE_WIDTH, self._slots)  # So that no write names a slot twice.
        for events in segments:
            new: list[list[tuple[int, np.ndarray]]] = [[] for _ in self._seeds]
            for row, source, action, reward, terminal, frame in events:
                is_first = source != TRANSITION
                slot = index.begin(int(row), source) if is_first else index.add(int(row), action, reward, terminal)
                new[row].append((slot, frame))
            for start in range(0, max(map(len, new)), width):
                self.frames.write({row: each[start : start + width] for row, each in enumerate(new)}, width)

    def sample(self, number: int) -> Sample:
        """Uniform over the stored transitions. It depends on nothing but the seed, its number and what is stored."""
        lengths = np.array([self._index.length(row) for row in range(len(self._seeds))])
        windows = self._index.windows((self._shares(number) * lengths[:, None]).astype(int), self.span)
        overlays = self._overlays and self._overlays.draw(number)
        return Sample(self._placement.pad(windows), self.frames.for_update(windows.slots), overlays)

    def _shares(self, number: int) -> np.ndarray:
        """Uniform numbers [S, B] for a batch. Starting a generator costs more than a batch, so each serves a block."""
        block, offset = divmod(number, BLOCK_BATCHES)
        if self._block[0] != block:
            generators = (streams.generator(seed, streams.Purpose.REPLAY, block) for seed in self._seeds)
            self._block = block, np.stack([each.random((BLOCK_BATCHES, self._batch_size)) for each in generators], 1)
        return self._block[1][offset]
