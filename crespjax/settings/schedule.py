"""When things happen. The loop counts agent steps; users count environment steps."""

import math

from ml_collections import ConfigDict


class Schedule:
    def __init__(self, config: ConfigDict) -> None:
        self.action_repeat: int = config.env.action_repeat
        self.total: int = self.agent_steps(config.train.steps)
        after = config.train.update_after
        self.first_update: int = self.agent_steps(after) if after else config.train.init_steps
        self.updates_per_step: int = config.learner.updates_per_step

    def agent_steps(self, env_steps: int) -> int:
        return math.ceil(env_steps / self.action_repeat)

    def env_step(self, step: int) -> int:
        return step * self.action_repeat

    def updates(self, step: int) -> int:
        return max(step - self.first_update, 0) * self.updates_per_step

    def due(self, step: int, every: int) -> bool:
        """Whether the `step`-th agent step reached or passed a multiple of `every` environment steps. 0 is never."""
        return every > 0 and self.env_step(step) // every > self.env_step(step - 1) // every
