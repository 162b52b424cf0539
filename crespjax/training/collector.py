"""Each seed's training episodes, which take turns over the training environments and feed replay."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from crespjax import streams
from crespjax.envs.pool import Pool
from crespjax.envs.specs import Benchmark, Episode, Step
from crespjax.envs.stacks import FrameStacks
from crespjax.replay.experience import Experience
from crespjax.settings.extensions import is_own
from crespjax.system.console import say


class Collector:
    def __init__(self, config: ConfigDict, benchmark: Benchmark, pool: Pool, experience: Experience) -> None:
        self._seeds, self._benchmark, self._pool, self._experience = config.seeds, benchmark, pool, experience
        self.stacks = FrameStacks(len(self._seeds), config.env)
        self._episodes = [0] * len(self._seeds)  # Finished so far.
        self._returns = [0.0] * len(self._seeds)  # Of the open ones.
        self._actions: list[list[list[float]]] = [[] for _ in self._seeds]  # Of the open ones.
        self._spread, self._has_warned = config.train.init_spread, False

    def random_actions(self, step: int) -> np.ndarray:
        generators = (streams.generator(seed, streams.Purpose.RANDOM_ACTIONS, step) for seed in self._seeds)
        size, spread = self._benchmark.action_size, self._spread
        actions = [
            np.tanh(each.normal(0, spread, size)) if spread else each.uniform(-1, 1, size) for each in generators
        ]
        return np.array(actions, np.float32)

    def begin(self, rows: Iterable[int]) -> None:
        self._experience.begin({row: (self._source(row), step.frame) for row, step in self._reset(rows).items()})

    def step(self, actions: Mapping[int, np.ndarray]) -> tuple[dict[int, float], dict[int, str]]:
        """Plays an action for each row given. Returns, by row, the returns of ended episodes, and any failures."""
        steps = self._play(actions)
        failures = {row: step.failure for row, step in steps.items() if step.failure}
        steps = {row: step for row, step in steps.items() if not step.failure}
        self._experience.add({row: (actions[row], s.reward, s.terminal, s.frame) for row, s in steps.items()})
        ended = {row: self._returns[row] for row, step in steps.items() if step.last}
        for row in ended:
            self._note_length(len(self._actions[row]))
            self._episodes[row] += 1
        if ended:
            self.begin(ended)
        return ended, failures

    def state(self) -> dict[str, Any]:
        return {"episodes": list(self._episodes), "actions": [list(actions) for actions in self._actions]}

    def restore(self, state: Mapping[str, Any], rows: list[int]) -> None:
        """Plays the open episodes again, up to where they were. Replay already holds those transitions."""
        self._episodes, actions = state["episodes"], state["actions"]
        if is_own(self._benchmark.task.name):  # It may not repeat itself, so its open episodes end here.
            self._episodes = [count + bool(played) for count, played in zip(self._episodes, actions, strict=True)]
            self.begin(rows)
            return
        self._reset(rows)
        for t in range(max((len(actions[row]) for row in rows), default=0)):
            self._play({row: np.array(actions[row][t], np.float32) for row in rows if t < len(actions[row])})

    def _note_length(self, length: int) -> None:
        if length < self._experience.span.length and not self._has_warned:
            self._has_warned = True
            say(
                f"Warning: an episode ended after {length} agent steps, and auxiliary.length is "
                f"{self._experience.span.length}. The auxiliary loss learns nothing from episodes that short."
            )

    def _reset(self, rows: Iterable[int]) -> dict[int, Step]:
        steps = self._pool.run({row: self._episode(row) for row in rows})
        for row, step in steps.items():
            self.stacks.begin(row, step.frame)
            self._returns[row], self._actions[row] = 0.0, []
        return steps

    def _play(self, actions: Mapping[int, np.ndarray]) -> dict[int, Step]:
        steps = self._pool.run(actions)
        for row, step in steps.items():
            if not step.failure:
                self.stacks.push(row, step.frame)
                self._returns[row] += step.reward
                self._actions[row].append(actions[row].tolist())
        return steps

    def _source(self, row: int) -> int:
        return self._episodes[row] % len(self._benchmark.train)

    def _episode(self, row: int) -> Episode:
        seeds = streams.words(self._seeds[row], streams.Purpose.TRAINING_EPISODE, self._episodes[row])
        return Episode(self._benchmark.train[self._source(row)], *seeds.tolist())
