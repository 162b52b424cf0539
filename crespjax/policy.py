"""Trained policies from a run directory, on whatever devices this machine has. Replay is never read."""

import functools
from collections.abc import Callable, Sequence

import jax
import numpy as np
from ml_collections import ConfigDict

from crespjax.agent.wiring import Agent
from crespjax.errors import SettingError
from crespjax.fast.tuning import tuning_for
from crespjax.replay.index import stack_frames
from crespjax.runs.directory import RunDirectory
from crespjax.runs.identity import acting_changes, located_config
from crespjax.runs.storage import checkpoints, policies
from crespjax.system.console import say
from crespjax.system.placement import Placement
from crespjax.training.actors import Actors
from crespjax.types import Folder, Params

CRITIC_PARTS = ("critic_projection", "critics")
MOST_ROWS = 256  # Observations in one pass, which bounds its memory.


class Policies:
    """Some seeds of a run (by default, all that have not failed), at a step that it keeps (by default, the newest)."""

    def __init__(self, directory: RunDirectory, seeds: Sequence[int] | None, step: int | None = None) -> None:
        record = directory.record()
        self.config: ConfigDict = located_config(directory)
        self.env_step, trained_parts, failed = policies.read(directory, step)
        self._trained: Params = {"convolutions": {}} | trained_parts  # An encoder may have no parameters.
        trained = list(self.config.seeds)
        seeds = seeds or [seed for seed in trained if str(seed) not in failed] or trained
        for seed in seeds:
            if seed not in trained:
                raise SettingError(f"{directory.path} has no seed {seed}. Its seeds are {trained}.")
            if str(seed) in failed:
                raise SettingError(f"Seed {seed} has no usable policy: {failed[str(seed)]}.")
        self.config.seeds = tuple(dict.fromkeys(seeds))

        placement = Placement(len(self.config.seeds))
        tuning = tuning_for(placement.platform, self.config.network.dtype)
        self.agent = agent = Agent(self.config, record["scenes"]["action_size"], tuning)
        self._rows = [trained.index(seed) for seed in self.config.seeds]
        self._params: Params = placement.put(self._saved_params(self._rows, agent.policy_parts))
        self._actors = Actors(agent, self.config.seeds, placement)

    def seed_params(self, row: int, parts: Sequence[str]) -> Params:
        """One seed's parameters on the host, for those of the parts that were kept."""
        return self._saved_params(self._rows[row], parts)

    def digest(self) -> str:
        """Of all the run's seeds' policies."""
        return checkpoints.digest_of({part: self._trained[part] for part in self.agent.policy_parts})

    def act(self, frames: np.ndarray) -> np.ndarray:
        """Frames [S, N, stack, H, W, 3] -> mean actions [S, N, A]."""
        return self._actors.exploit(self._params, frames)

    def _saved_params(self, rows: int | list[int], parts: Sequence[str]) -> Params:
        return jax.tree.map(lambda x: x[rows], {part: self._trained[part] for part in parts if part in self._trained})


def warn_of_changed_code(directory: RunDirectory, config: ConfigDict) -> None:
    for change in acting_changes(directory.record(), config, with_environment=False):
        say(f"Warning: since {directory.path} was trained, {change}.")


class Policy:
    """One trained seed. Frames are bytes [..., stack, H, W, 3], oldest first, with any leading axes."""

    def __init__(self, policies: Policies) -> None:
        self.config, self.env_step, self._agent = policies.config, policies.env_step, policies.agent
        self._params = jax.device_put(policies.seed_params(0, [*self._agent.policy_parts, *CRITIC_PARTS]))
        env = self.config.env
        self._shape = (env.frame_stack, env.image_size, env.image_size, 3)

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """The mean action [..., A], in [-1, 1]."""
        return self._batched(_actions, frames)

    def features(self, frames: np.ndarray) -> np.ndarray:
        """Φ(o): [..., D]."""
        return self._batched(_features, frames)

    def values(self, frames: np.ndarray, actions: np.ndarray | None = None) -> np.ndarray:
        """Both critics' Q(o, a): [..., 2]. The actions [..., A] are by default the policy's."""
        if "critics" not in self._params:
            raise SettingError(f"The run kept only the policy at step {self.env_step:,}, and not the critics.")
        actions = self(frames) if actions is None else np.asarray(actions, np.float32)
        if actions.shape != (shape := (*np.shape(frames)[:-4], self._agent.action_size)):
            raise ValueError(f"These frames need actions of shape {shape}, not {actions.shape}.")
        return self._batched(_values, frames, actions.reshape(-1, shape[-1]))

    def _batched(self, function: Callable[..., jax.Array], frames: np.ndarray, *others: np.ndarray) -> np.ndarray:
        frames = np.asarray(frames)
        if frames.shape[-4:] != self._shape or frames.dtype != np.uint8 or not frames.size:
            raise ValueError(
                f"The policy takes uint8 frames of shape {self._shape}, after any batch axes, "
                f"not {frames.dtype} {frames.shape}."
            )
        inputs, parts = (frames.reshape(-1, *self._shape), *others), []
        for start in range(0, len(inputs[0]), MOST_ROWS):
            chunk = [each[start : start + MOST_ROWS] for each in inputs]
            count = len(chunk[0])
            rows = np.arange(1 << (count - 1).bit_length()) % count  # Powers of two, so that few shapes are compiled.
            parts.append(np.asarray(function(self._agent, self._params, *(each[rows] for each in chunk)))[:count])
        return np.concatenate(parts).reshape(*frames.shape[:-4], -1)


@functools.partial(jax.jit, static_argnums=0)
def _features(agent: Agent, params: Params, frames: jax.Array) -> jax.Array:
    return agent.encode(params, stack_frames(frames))


@functools.partial(jax.jit, static_argnums=0)
def _actions(agent: Agent, params: Params, frames: jax.Array) -> jax.Array:
    return agent.policy(params, _features(agent, params, frames)).mode()


@functools.partial(jax.jit, static_argnums=0)
def _values(agent: Agent, params: Params, frames: jax.Array, actions: jax.Array) -> jax.Array:
    features = agent.critic_features(params, [agent.maps(params, stack_frames(frames))])
    return agent.values(params, features, actions)[0].T


def load_policy(workdir: Folder, seed: int, step: int | None = None) -> Policy:
    """A seed's policy at a step that the run keeps: by default the newest."""
    directory = RunDirectory(workdir)
    loaded = Policies(directory, [seed], step)
    warn_of_changed_code(directory, loaded.config)
    return Policy(loaded)
