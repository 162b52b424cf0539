"""One seed's replay: the bookkeeping that turns a ring of single frames into stacks and windows.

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
    """A `Batch` before its pixels are fetched."""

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
    """The last `capacity` transitions, or as many of them as still have their frames among `slots`."""

    def __init__(self, capacity: int, slots: int, stack: int, action_size: int) -> None:
        self._capacity, self._slots, self._stack = capacity, slots, stack
        self._rows = np.zeros(
            capacity,
            [
                ("action", np.float32, (action_size,)),
                ("reward", np.float32),
                ("terminal", bool),
                ("source", np.int32),
                ("next_frame", np.int64),
                ("first_frame", np.int64),  # Of the episode, which it also identifies.
            ],
        )
        self._oldest = self._count = self._frames = self._first_frame = self._source = 0

    def __len__(self) -> int:
        return self._count - self._oldest

    def begin(self, source: int) -> int:
        """Opens an episode. Returns the slot in which to store its first frame."""
        self._first_frame, self._source = self._frames, source
        return self._claim_slot()

    def add(self, action: np.ndarray, reward: float, terminal: bool) -> int:
        """Records a transition. Returns the slot in which to store the frame that it led to."""
        row = (action, reward, terminal, self._source, self._frames, self._first_frame)
        self._rows[self._count % self._capacity] = row
        self._count += 1
        self._oldest = max(self._oldest, self._count - self._capacity)
        return self._claim_slot()

    def _claim_slot(self) -> int:
        self._frames += 1
        while len(self):
            oldest = self._rows[self._oldest % self._capacity]
            if max(oldest["next_frame"] - self._stack, oldest["first_frame"]) >= self._frames - self._slots:
                break
            self._oldest += 1
        return (self._frames - 1) % self._slots

    def windows(self, positions: np.ndarray, span: Span) -> Windows:
        """The windows that start at `positions`, where 0 is the oldest transition stored."""
        rows, inside = self._following(positions, span.length)
        stacks = [rows["next_frame"][:, :1] + np.arange(-self._stack, 1)]
        if span.with_last:
            stacks.append(self._last_stack(rows))
        lookahead = None
        if span.n_step > 1:
            ahead, counted = self._following(positions, span.n_step)
            stacks.append(self._last_stack(ahead))
            rewards, actions = np.where(counted, ahead["reward"], 0), np.where(counted[..., None], ahead["action"], 0)
            lookahead = rewards, counted.sum(1, np.int32), ahead["terminal"][:, -1], actions
        slots = (np.maximum(np.concatenate(stacks, axis=1), rows["first_frame"][:, :1]) % self._slots).astype(np.int32)
        first = rows[:, 0]
        return Windows(
            slots, rows["action"], rows["reward"], first["terminal"], inside[:, -1], first["source"], lookahead
        )

    def _following(self, positions: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        """`length` transitions from each position, and which are stored and in its episode. The last such repeats."""
        start = self._oldest + positions[:, None]
        steps = start + np.arange(length)
        episode = self._rows["first_frame"][steps % self._capacity]
        inside = (steps < self._count) & (episode == episode[:, :1])
        return self._rows[np.minimum(steps, start + inside.sum(axis=1, keepdims=True) - 1) % self._capacity], inside

    def _last_stack(self, rows: np.ndarray) -> np.ndarray:
        return rows["next_frame"][:, -1:] + np.arange(1 - self._stack, 1)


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
