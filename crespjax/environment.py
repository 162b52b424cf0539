"""`make_environment`: a config's environments, for use in other code."""

import os
import sys
import types
from collections.abc import Sequence
from typing import Any

import dm_env
import numpy as np
from dm_env import specs
from ml_collections import ConfigDict

from crespjax import streams
from crespjax.envs import worker
from crespjax.envs.specs import Benchmark, Episode, Scene
from crespjax.envs.stacks import FrameStacks
from crespjax.envs.startup import prepare_environments
from crespjax.errors import CrespError, RenderingError
from crespjax.settings.rules import Range, check


def make_environment(config: ConfigDict, split: str = "test", seed: int = 0) -> "PixelEnvironment":
    """The environment of `split`: "test", "train", or one of `eval.modes`. Training environments take turns by episode.

    It runs in this process. Its episodes depend on the seed alone, and are none of those that a run plays.
    """
    check("seed", seed, Range(0, 2**32 - 1))
    config, benchmark = prepare_environments(config)
    check("split", split, tuple(benchmark.splits))
    started = sys.modules.get("dm_control._render")  # The caller's own import of dm_control has chosen a backend.
    os.environ["MUJOCO_GL"] = started.BACKEND if started else benchmark.gl_backend
    try:
        return PixelEnvironment(config, benchmark, benchmark.splits[split], seed)
    except RenderingError as error:
        raise RenderingError(
            f"OpenGL does not start in this process under {os.environ['MUJOCO_GL']} ({error}). "
            f"Set MUJOCO_GL={benchmark.gl_backend} before dm_control or OpenGL is imported."
        ) from error


class PixelEnvironment(dm_env.Environment):
    """Observations are `uint8` frames [stack, H, W, 3], oldest first, as a policy takes. Actions lie in [-1, 1]."""

    def __init__(self, config: ConfigDict, benchmark: Benchmark, scenes: Sequence[Scene], seed: int) -> None:
        self._inner, self._stacks = worker.open_environment(benchmark.task), FrameStacks(1, config.env)
        self._action_size, self._is_over = benchmark.action_size, True
        self._scenes, self._seed, self._episodes, self._repeat = scenes, seed, 0, benchmark.task.action_repeat
        self.task = types.SimpleNamespace(_random=None)  # Where shimmy puts the generator of `reset(seed=...)`.

    @property
    def physics(self) -> Any:
        """dm_control's simulator, with the scene's distractions as they are now."""
        return self._inner.physics

    @property
    def _env(self) -> Any:
        """dm_control's own environment, by which shimmy recognises a wrapper."""
        return self._inner.plain

    def control_timestep(self) -> float:
        """The simulated seconds in an agent step of one of the suite's tasks."""
        return self._env.control_timestep() * self._repeat

    def observation_spec(self) -> specs.BoundedArray:
        return specs.BoundedArray(self._stacks.frames[0].shape, np.uint8, 0, 255, "frames")

    def action_spec(self) -> specs.BoundedArray:
        return specs.BoundedArray((self._action_size,), np.float32, -1, 1, "action")

    def reset(self) -> dm_env.TimeStep:
        if self.task._random:
            self._seed, self._episodes, self.task._random = int(self.task._random.randint(2**31)), 0, None
        seeds = streams.words(self._seed, streams.Purpose.OWN_EPISODE, self._episodes).tolist()
        self._stacks.begin(
            0, self._inner.reset(Episode(self._scenes[self._episodes % len(self._scenes)], *seeds)).frame
        )
        self._episodes, self._is_over = self._episodes + 1, False
        return dm_env.restart(self._stacks.frames[0])

    def step(self, action: np.ndarray) -> dm_env.TimeStep:
        """One agent step. The reward is the sum over the action repeat."""
        if self._is_over:
            return self.reset()
        if np.size(action) != self._action_size:
            raise ValueError(f"An action has shape ({self._action_size},), not {np.shape(action)}.")
        step = self._inner.step(np.clip(np.ravel(action), -1, 1))
        self._is_over = step.last
        if step.failure:
            raise CrespError(f"The episode cannot go on: {step.failure}.")
        self._stacks.push(0, step.frame)
        kind = dm_env.termination if step.terminal else dm_env.truncation if step.last else dm_env.transition
        return kind(step.reward, self._stacks.frames[0])

    def close(self) -> None:
        self._inner.close()
