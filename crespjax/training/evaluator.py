"""Evaluation beside training: a thread with workers of its own, on a snapshot of the policy."""

import concurrent.futures
import functools
import threading
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from crespjax.agent import Params
from crespjax.envs.pool import Pool
from crespjax.envs.specs import Benchmark
from crespjax.training import evaluation
from crespjax.training.group import Group

_snapshot = jax.jit(functools.partial(jax.tree.map, jnp.copy))


class Job(NamedTuple):
    kind: str
    env_step: int
    policy: Params
    result: concurrent.futures.Future[Sequence[evaluation.Rollout]]


class Evaluator:
    """Runs one job at a time."""

    def __init__(self, config: ConfigDict, benchmark: Benchmark, group: Group, pool: Pool) -> None:
        self._config, self._benchmark, self._group, self._pool = config, benchmark, group, pool
        self._thread = concurrent.futures.ThreadPoolExecutor(1, "evaluation")
        self._closing = threading.Event()
        self.job: Job | None = None

    def start(self, kind: str, env_step: int, policy: Params) -> None:
        assert self.job is None
        policy = _snapshot(policy)
        rollouts = evaluation.plan(self._config, self._benchmark, kind, env_step)
        act = functools.partial(self._act, policy)
        self.job = Job(
            kind, env_step, policy, self._thread.submit(evaluation.play, rollouts, act, self._pool, self._config)
        )

    def take(self, wait: float = 0) -> Job | None:
        """The job, if it is finished within `wait` seconds."""
        if self.job is None or not concurrent.futures.wait([self.job.result], wait).done:
            return None
        job, self.job = self.job, None
        return job

    def close(self) -> None:
        self._closing.set()
        self._thread.shutdown()

    def _act(self, policy: Params, frames: np.ndarray) -> np.ndarray:
        if self._closing.is_set():
            raise concurrent.futures.CancelledError
        return self._group.placement.get(self._group.mean_actions(policy, frames))
