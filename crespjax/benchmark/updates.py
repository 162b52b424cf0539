"""Timing the update that training runs, on random frames."""

import statistics
import time

import jax
import numpy as np
from ml_collections import ConfigDict

from crespjax.fast.tuning import Tuning
from crespjax.replay.experience import Experience, Ring
from crespjax.replay.overlays import Overlays
from crespjax.system.placement import Placement
from crespjax.training.group import Group
from crespjax.training.preparation import images_for

ACTION_SIZE = 6  # As in walker and cheetah.
TRANSITIONS = 200


def random_experience(config: ConfigDict, group: Group, on_device: bool) -> Experience:
    """Replay that holds one episode of noise for each seed. A seed's noise is the same in any group."""
    size, action_size = config.env.image_size, group.learner.agent.action_size
    ring = Ring(TRANSITIONS, TRANSITIONS + 1, on_device)
    images = images_for(config)
    overlays = Overlays(config, images, group.placement) if images else None
    experience = Experience(config, action_size, group.span, ring, group.placement, overlays)
    if overlays:  # Its threads would take their share of 512 updates' work from the few that are timed.
        overlays.draw(0)
        overlays.wait()
    generators = dict(enumerate(map(np.random.default_rng, config.seeds)))

    def frame(random: np.random.Generator) -> np.ndarray:
        return random.integers(0, 256, (size, size, 3), np.uint8)

    experience.begin({row: (0, frame(random)) for row, random in generators.items()})
    for _ in range(TRANSITIONS):
        experience.add(
            {row: (r.uniform(-1, 1, action_size), r.random(), False, frame(r)) for row, r in generators.items()}
        )
    return experience


class UpdateTimer:
    """Compiles and warms up. Times are in seconds per update and seed, sampling included."""

    def __init__(self, config: ConfigDict, action_size: int = ACTION_SIZE, tuning: Tuning | None = None) -> None:
        self.placement = Placement(len(config.seeds))
        self._group = Group(config, action_size, self.placement, tuning)
        self._experience = random_experience(config, self._group, on_device=self.placement.platform != "cpu")
        self._state = self._group.init()
        self.state_bytes = sum(leaf.nbytes for leaf in jax.tree.leaves(self._state))
        self._mean(1)
        self._updates = max(round(1 / self._mean(1) / self.placement.seeds), 1)

    def round(self) -> float:
        """The mean over about a second."""
        return self._mean(self._updates)

    def median(self, rounds: int = 7) -> float:
        return statistics.median(self.round() for _ in range(rounds))

    def _mean(self, updates: int) -> float:
        start = time.perf_counter()
        for step in range(updates):
            self._state, _ = self._group.update(self._state, self._experience.sample(step))
        jax.block_until_ready(self._state)
        return (time.perf_counter() - start) / updates / self.placement.seeds
