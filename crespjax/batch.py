"""What replay hands to the learner."""

from typing import NamedTuple

import jax


class Batch(NamedTuple):
    """B windows of T transitions. The critic reads each window's first transition; the auxiliary loss, all of it."""

    observation: jax.Array  # [B, H, W, 3·stack] bytes, oldest frame first.
    next_observation: jax.Array  # One step on.
    last_observation: jax.Array | None  # T steps on, if the objective asks for it.
    actions: jax.Array  # [B, T, A] in [-1, 1].
    rewards: jax.Array  # [B, T].
    terminal: jax.Array  # [B]: the first transition truly ended its episode. Time limits do not count.
    complete: jax.Array  # [B]: all T transitions are stored and in one episode. If not, the last such one repeats.
    source: jax.Array  # [B]: which training environment the window came from.
    overlay: jax.Array | None = None  # [B, H, W, 3] bytes: unrelated images, if the augmentation blends them in.
