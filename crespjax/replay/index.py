"""Replay's index: the bookkeeping that turns a ring of single frames into stacks and windows.

Frames and transitions are numbered from the start of the run. The numbers live on the host as 64-bit integers, and the
frames wherever the caller keeps them, so one index logic serves the host and the accelerator.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from crespjax.types import Batch, Lookahead


class Span(NamedTuple):
    """How far a batch reads beyond each of its observations."""

    length: int = 1  # T, for the auxiliary loss.
    with_last: bool = False  # Whether that loss reads the observation T steps on.
    n_step: int = 1  # For the critic's return.


class Windows(NamedTuple):
    """A `Batch` before its pixels are fetched. The index gives them with a row per seed."""

    # [B, stack + 1] frames that make the observation and the next. `stack` more follow for the last observation, and
    # for the lookahead's, if the batch has those.
    slots: Any
    actions: Any
    rewards: Any
    terminal: Any
    complete: Any
    source: Any
    lookahead: Any = None  # Its rewards, steps, terminal and actions.


def frame_slots(capacity: int, stack: int, episode_length: int) -> int:
    """The ring that holds `capacity` transitions: one frame each, each episode's first, and the oldest stack."""
    return capacity + capacity // episode_length + 1 + stack


class Replay:
    """Each seed's last `capacity` transitions, or as many of them as still have their frames among `slots`.

    Seeds are addressed by row, and share their arrays, so that one pass samples them all.
    """

    def __init__(self, seeds: int, capacity: int, slots: int, stack: int, action_size: int) -> None:
        self._capacity, self._slots, self._stack = capacity, slots, stack
        size = seeds * capacity
        self._action, self._reward = np.zeros((size, action_size), np.float32), np.zeros(size, np.float32)
        self._terminal, self._source = np.zeros(size, bool), np.zeros(size, np.int32)
        self._next_frame = np.zeros(size, np.int64)
        self._first_frame = np.zeros(size, np.int64)  # Of the episode, which it also identifies.
        self._oldest, self._count, self._frames = [0] * seeds, [0] * seeds, [0] * seeds
        self._episode = [(0, 0)] * seeds  # The open one's first frame and source.

    def length(self, row: int) -> int:
        return self._count[row] - self._oldest[row]

    def begin(self, row: int, source: int) -> int:
        """Opens an episode. Returns the slot in which to store its first frame."""
        self._episode[row] = self._frames[row], source
        return self._claim_slot(row)

    def add(self, row: int, action: np.ndarray, reward: float, terminal: bool) -> int:
        """Records a transition. Returns the slot in which to store the frame that it led to."""
        place = self._place(row, self._count[row])
        self._action[place], self._reward[place], self._terminal[place] = action, reward, terminal
        self._first_frame[place], self._source[place] = self._episode[row]
        self._next_frame[place] = self._frames[row]
        self._count[row] += 1
        self._oldest[row] = max(self._oldest[row], self._count[row] - self._capacity)
        return self._claim_slot(row)

    def windows(self, positions: np.ndarray, span: Span) -> Windows:
        """The windows that start at `positions` [S, B], where 0 is a seed's oldest transition."""
        places, inside = self._following(positions, max(span.length, span.n_step))
        next_frame, first, stack = self._next_frame[places], places[..., 0], np.arange(1 - self._stack, 1)
        stacks = [next_frame[..., :1] + np.arange(-self._stack, 1)]
        if span.with_last:
            stacks.append(next_frame[..., span.length - 1, None] + stack)
        lookahead = None
        if span.n_step > 1:
            ahead, counted = places[..., : span.n_step], inside[..., : span.n_step]
            stacks.append(next_frame[..., span.n_step - 1, None] + stack)
            lookahead = (
                np.where(counted, self._reward[ahead], 0),
                counted.sum(-1, np.int32),
                self._terminal[ahead[..., -1]],
                np.where(counted[..., None], self._action.take(ahead, axis=0), 0),
            )
        frames = np.maximum(np.concatenate(stacks, axis=-1), self._first_frame[places[..., :1]])
        window = places[..., : span.length]
        return Windows(
            (frames % self._slots).astype(np.int32),
            self._action.take(window, axis=0),
            self._reward[window],
            self._terminal[first],
            inside[..., span.length - 1],
            self._source[first],
            lookahead,
        )

    def _place(self, row: Any, number: Any) -> Any:
        """Where a seed's transition of that number lies in the arrays."""
        return row * self._capacity + number % self._capacity

    def _claim_slot(self, row: int) -> int:
        self._frames[row] += 1
        overwritten = self._frames[row] - self._slots
        while overwritten > 0 and self.length(row):
            oldest = self._place(row, self._oldest[row])
            if max(self._next_frame[oldest] - self._stack, self._first_frame[oldest]) >= overwritten:
                break
            self._oldest[row] += 1
        return (self._frames[row] - 1) % self._slots

    def _following(self, positions: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        """`length` places from each position, and which are stored and in its episode. The last such repeats."""
        rows, oldest, count = np.array([range(len(positions)), self._oldest, self._count])[..., None, None]
        start = oldest + positions[..., None]
        steps = start + np.arange(length)
        episode = self._first_frame[self._place(rows, steps)]
        inside = (steps < count) & (episode == episode[..., :1])
        return self._place(rows, np.minimum(steps, start + inside.sum(axis=-1, keepdims=True) - 1)), inside


def stack_frames(frames: jax.Array) -> jax.Array:
    """[..., stack, H, W, 3] -> [..., H, W, 3·stack]."""
    return jnp.concatenate(jnp.unstack(frames, axis=-4), axis=-1)


def assemble(windows: Windows, frames: jax.Array, stack: int) -> Batch:
    """The batch, given the frames [B, slots, H, W, 3] that `windows.slots` names."""
    further = [stack_frames(frames[:, start : start + stack]) for start in range(stack + 1, frames.shape[1], stack)]
    lookahead = None
    if windows.lookahead:
        rewards, steps, terminal, actions = windows.lookahead
        lookahead = Lookahead(rewards, steps, terminal, further.pop(), actions)
    now, following = stack_frames(frames[:, :stack]), stack_frames(frames[:, 1 : stack + 1])
    return Batch(now, following, further[0] if further else None, *windows[1:-1], lookahead=lookahead)
