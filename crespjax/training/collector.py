"""Each seed's training episodes, which take turns over the training environments and feed replay."""

from collections.abc import Iterable

import numpy as np
from ml_collections import ConfigDict

from crespjax import streams
from crespjax.envs.pool import Pool
from crespjax.envs.specs import Benchmark, Episode
from crespjax.training.experience import Experience
from crespjax.training.stacks import FrameStacks


class Collector:
    def __init__(self, config: ConfigDict, benchmark: Benchmark, pool: Pool, experience: Experience) -> None:
        self._seeds, self._benchmark, self._pool, self._experience = config.seeds, benchmark, pool, experience
        self.stacks = FrameStacks(len(self._seeds), config.env)
        self._episodes = [0] * len(self._seeds)  # Finished so far.
        self._returns = [0.0] * len(self._seeds)  # Of the open ones.
        self._begin(range(len(self._seeds)))

    def random_actions(self, step: int) -> np.ndarray:
        generators = (streams.generator(seed, streams.Purpose.RANDOM_ACTIONS, step) for seed in self._seeds)
        return np.array([random.uniform(-1, 1, self._benchmark.action_size) for random in generators], np.float32)

    def step(self, actions: np.ndarray) -> dict[int, float]:
        """Plays one action a seed. Returns the return of each row whose episode ended."""
        steps = self._pool.run(dict(enumerate(actions)))
        self._experience.add({row: (actions[row], s.reward, s.terminal, s.frame) for row, s in steps.items()})
        ended = {}
        for row, step in steps.items():
            self.stacks.push(row, step.frame)
            self._returns[row] += step.reward
            if step.last:
                ended[row], self._returns[row] = self._returns[row], 0.0
                self._episodes[row] += 1
        if ended:
            self._begin(ended)
        return ended

    def _begin(self, rows: Iterable[int]) -> None:
        steps = self._pool.run({row: self._episode(row) for row in rows})
        self._experience.begin({row: (self._source(row), step.frame) for row, step in steps.items()})
        for row, step in steps.items():
            self.stacks.begin(row, step.frame)

    def _source(self, row: int) -> int:
        return self._episodes[row] % len(self._benchmark.train)

    def _episode(self, row: int) -> Episode:
        seeds = streams.words(self._seeds[row], streams.Purpose.TRAINING_EPISODE, self._episodes[row])
        return Episode(self._benchmark.train[self._source(row)], *seeds.tolist())
