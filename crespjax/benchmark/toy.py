"""An environment and an agent that cost next to nothing, so that a run shows what the loop itself costs."""

import dm_env
import numpy as np
from dm_env import specs
from ml_collections import ConfigDict

from crespjax.settings.loading import get_config

SIZE, EPISODE = 16, 250


class Still(dm_env.Environment):
    """One picture, whatever the action."""

    def __init__(self) -> None:
        self._picture = np.random.default_rng(0).integers(0, 256, (SIZE, SIZE, 3), np.uint8)

    def observation_spec(self) -> specs.Array:
        return specs.Array(self._picture.shape, np.uint8)

    def action_spec(self) -> specs.BoundedArray:
        return specs.BoundedArray((2,), np.float32, -1, 1)

    def reset(self) -> dm_env.TimeStep:
        return dm_env.restart(self._picture)

    def step(self, action: np.ndarray) -> dm_env.TimeStep:
        return dm_env.transition(float(action[0]), self._picture)


def toy_config(seeds: int) -> ConfigDict:
    config = get_config("sac")
    config.seeds = tuple(range(seeds))
    config.env.update(task=f"{__file__}:Still", distraction="none", image_size=SIZE, time_limit=EPISODE)
    config.env.action_repeat = 1
    config.network.update(convolutions=1, filters=2, features=4, hidden=8)
    config.learner.batch_size = 8
    return config
