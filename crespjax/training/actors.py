"""The policies of a group of seeds, compiled for acting."""

from collections.abc import Sequence

import jax
import numpy as np

from crespjax import streams
from crespjax.agent.wiring import Agent
from crespjax.networks.actor import SquashedGaussian
from crespjax.replay.index import stack_frames
from crespjax.system.placement import Placement
from crespjax.types import Params


class Actors:
    """Every argument and result has a row per seed."""

    def __init__(self, agent: Agent, seeds: Sequence[int], placement: Placement) -> None:
        self._agent, self._placement = agent, placement
        self._keys = placement.put(np.stack([streams.words(seed, streams.Purpose.POLICY) for seed in seeds]))
        self._explore = placement.compile(jax.vmap(self._sample))
        self._exploit = placement.compile(jax.vmap(lambda policy, frames: self._policy(policy, frames).mode()))

    def explore(self, policy: Params, frames: np.ndarray, step: int) -> jax.Array:
        """Frames [S, stack, H, W, 3] -> sampled actions [S, A], without waiting for the devices."""
        steps = np.full(self._placement.rows, step, np.uint32)
        return self._explore(policy, self._placement.pad(frames), self._keys, steps)

    def exploit(self, policy: Params, frames: np.ndarray) -> np.ndarray:
        """Frames [S, N, stack, H, W, 3] -> mean actions [S, N, A]."""
        return self._placement.get(self._exploit(policy, self._placement.pad(frames)))

    def _policy(self, policy: Params, frames: jax.Array) -> SquashedGaussian:
        return self._agent.policy(policy, self._agent.encode(policy, stack_frames(frames)))

    def _sample(self, policy: Params, frames: jax.Array, key: jax.Array, step: jax.Array) -> jax.Array:
        actions, _ = self._policy(policy, frames[None]).sample(jax.random.fold_in(key, step))
        return actions[0]
