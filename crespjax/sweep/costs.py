"""Checking a sweep's jobs before any starts, and what each will cost. This needs neither OpenGL nor an accelerator."""

import contextlib
import copy
import functools
from collections.abc import Sequence
from typing import NamedTuple

from ml_collections import ConfigDict

from crespjax.datasets.images import ImageFolder
from crespjax.envs.pool import Worker
from crespjax.envs.specs import Benchmark, is_factory
from crespjax.envs.startup import prepare_benchmark
from crespjax.errors import SettingError
from crespjax.sweep.jobs import Job
from crespjax.training import evaluation, memory
from crespjax.training.preparation import check_learning
from crespjax.training.schedule import Schedule


class Cost(NamedTuple):
    """Of all a job's seeds."""

    updates: int
    frames: int
    replay_bytes: int
    host_bytes: int  # With replay on the host.


def estimate(jobs: Sequence[Job]) -> tuple[list[Cost], list[str]]:
    """Raises for a wrong setting. Missing data is returned as messages, since a dry run can do without it."""
    known: dict[str, Benchmark] = {}
    missing: dict[str, None] = {}
    check_images = functools.cache(lambda folder: ImageFolder(folder).check_headers())
    with contextlib.closing(Worker("disable", max(job.config.workers.timeout for job in jobs))) as worker:

        def describe(config: ConfigDict, with_data: bool) -> Benchmark:
            env = config.env.to_dict() | ({} if with_data else {"distraction": "none"})
            request = (env, config.data.to_dict(), config.eval.modes if with_data else ())
            if repr(request) not in known:
                own = is_factory(config.env.task)
                known[repr(request)] = prepare_benchmark(config) if own else worker.ask("describe", *request)
            return known[repr(request)]

        costs = []
        for job in jobs:
            config = copy.deepcopy(job.config)
            benchmark = describe(config, with_data=False)
            try:
                describe(config, with_data=True)
                if config.augment.strong == "overlay":
                    check_images(config.data.images)
            except SettingError as error:
                missing[str(error)] = None
            config.env.action_repeat = benchmark.task.action_repeat
            check_learning(config, benchmark)
            schedule, seeds = Schedule(config), len(config.seeds)
            frames = schedule.total + evaluation.episode_count(config) * benchmark.episode_length
            plan = memory.plan_on_host(config, benchmark)
            costs.append(
                Cost(seeds * schedule.updates(schedule.total), seeds * frames, plan.replay_bytes, plan.host_bytes)
            )
    return costs, list(missing)
