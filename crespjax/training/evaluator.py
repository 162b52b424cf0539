"""Evaluation beside training: a thread with workers of its own, on a snapshot of the policy."""

import concurrent.futures
import functools
from collections.abc import Sequence
from typing import NamedTuple

from ml_collections import ConfigDict

from crespjax.agent import Params
from crespjax.envs.specs import Benchmark
from crespjax.training import evaluation
from crespjax.training.actors import Actors
from crespjax.training.placement import snapshot


class Job(NamedTuple):
    kind: str
    env_step: int
    policy: Params
    rows: list[int]
    result: concurrent.futures.Future[Sequence[evaluation.Rollout]]


class Evaluator:
    """Runs one job at a time."""

    def __init__(self, config: ConfigDict, benchmark: Benchmark, actors: Actors) -> None:
        self._config, self._benchmark, self._actors = config, benchmark, actors
        self._pool = evaluation.make_pool(config, benchmark)
        self._thread = concurrent.futures.ThreadPoolExecutor(1, "evaluation")
        self.job: Job | None = None

    def start(self, kind: str, env_step: int, policy: Params, rows: list[int]) -> None:
        assert self.job is None
        policy = snapshot(policy)
        rollouts = evaluation.plan(self._config, self._benchmark, kind, env_step, rows)
        act = functools.partial(self._actors.exploit, policy)
        result = self._thread.submit(evaluation.play, rollouts, act, self._pool, self._config)
        self.job = Job(kind, env_step, policy, rows, result)

    def take(self, wait: float = 0) -> Job | None:
        """The job, if it is finished within `wait` seconds."""
        if self.job is None or not concurrent.futures.wait([self.job.result], wait).done:
            return None
        job, self.job = self.job, None
        return job

    def close(self) -> None:
        self._pool.kill()  # Which ends a running job with an error that nobody reads.
        self._thread.shutdown()
        self._pool.close()
