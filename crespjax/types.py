"""The types that pass between the parts. Importing them does not import JAX."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import jax

Folder = str | os.PathLike[str]
Tree = Any  # Arrays in nested containers.
Params = dict[str, Any]  # By part: "convolutions", "critic_projection", "critics", "actor_projection", "actor", ...
type Metrics = dict[str, jax.Array]


class Lookahead(NamedTuple):
    """The n transitions of the critic's return. An episode's end, or replay's newest transition, leaves fewer."""

    rewards: jax.Array  # [B, n], zero after the last of them.
    steps: jax.Array  # [B]: how many there are, from 1 to n.
    terminal: jax.Array  # [B]: the last of them truly ended its episode.
    observation: jax.Array  # [B, H, W, 3·stack] bytes: what the last of them led to.
    actions: jax.Array | None = None  # [B, n, A], zero after the last of them.


class Batch(NamedTuple):
    """B windows of T transitions, for the auxiliary loss. The critic learns the value of each window's first action."""

    observation: jax.Array  # [B, H, W, 3·stack] bytes, oldest frame first.
    next_observation: jax.Array  # One step on.
    last_observation: jax.Array | None  # T steps on, if the objective asks for it.
    actions: jax.Array  # [B, T, A] in [-1, 1].
    rewards: jax.Array  # [B, T].
    terminal: jax.Array  # [B]: the first transition truly ended its episode. Time limits do not count.
    complete: jax.Array  # [B]: all T transitions are stored and in one episode. If not, the last such one repeats.
    source: jax.Array  # [B]: which training environment the window came from.
    overlay: jax.Array | None = None  # [B, H, W, 3] bytes: unrelated images, if the augmentation asks for them.
    lookahead: Lookahead | None = None  # If the critic's return spans more than the first transition.
