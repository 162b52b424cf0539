"""Trained policies from a run directory, on whatever devices this machine has. Replay is never read."""

from collections.abc import Callable, Sequence

import jax
import numpy as np
from ml_collections import ConfigDict

from crespjax.agent.wiring import Agent
from crespjax.errors import SettingError
from crespjax.fast.tuning import tuning_for
from crespjax.runs.directory import RunDirectory
from crespjax.runs.identity import acting_changes, located_config
from crespjax.runs.storage import policies
from crespjax.system.console import say
from crespjax.system.placement import Placement
from crespjax.training.actors import Actors
from crespjax.types import Folder, Params


class Policies:
    """Some seeds of a run (by default, all that have not failed), at a step that it keeps (by default, the newest)."""

    def __init__(self, directory: RunDirectory, seeds: Sequence[int] | None, step: int | None = None) -> None:
        record = directory.record()
        self.config: ConfigDict = located_config(directory)
        self.env_step, self._trained, failed = policies.read(directory, step)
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
        """One seed's parameters, on the host."""
        return self._saved_params(self._rows[row], parts)

    def act(self, frames: np.ndarray) -> np.ndarray:
        """Frames [S, N, stack, H, W, 3] -> mean actions [S, N, A]."""
        return self._actors.exploit(self._params, frames)

    def _saved_params(self, rows: int | list[int], parts: Sequence[str]) -> Params:
        return jax.tree.map(lambda x: x[rows], {part: self._trained.get(part, {}) for part in parts})


def warn_of_changed_code(directory: RunDirectory, config: ConfigDict) -> None:
    for change in acting_changes(directory.record(), config, with_environment=False):
        say(f"Warning: since {directory.path} was trained, {change}.")


def load_policy(workdir: Folder, seed: int, step: int | None = None) -> Callable[[np.ndarray], np.ndarray]:
    """A function from the latest frames [stack, H, W, 3] (bytes, oldest first) to the mean action [A] in [-1, 1].

    `step` picks a budget at which the run finished before it was extended.
    """
    directory = RunDirectory(workdir)
    loaded = Policies(directory, [seed], step)
    warn_of_changed_code(directory, loaded.config)
    env = loaded.config.env
    shape = (env.frame_stack, env.image_size, env.image_size, 3)

    def policy(frames: np.ndarray) -> np.ndarray:
        frames = np.asarray(frames)
        if frames.shape != shape or frames.dtype != np.uint8:
            raise ValueError(f"The policy takes uint8 frames of shape {shape}, not {frames.dtype} {frames.shape}.")
        return loaded.act(frames[None, None])[0, 0]

    return policy
