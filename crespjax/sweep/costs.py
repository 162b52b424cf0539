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
from crespjax.training import evaluation, memory, provenance, resuming
from crespjax.training.preparation import check_learning
from crespjax.training.run_directory import RunDirectory
from crespjax.training.schedule import Schedule


class Cost(NamedTuple):
    """Of all a job's seeds."""

    updates: int
    frames: int
    replay_bytes: int
    host_bytes: int  # With replay on the host.
    missing: str = ""  # Why its data cannot be used. A dry run, or a finished job, can do without.


def estimate(jobs: Sequence[Job]) -> list[Cost]:
    """Raises for a wrong setting, and for a job whose directory holds a different experiment."""
    with contextlib.closing(Worker("disable", max(job.config.workers.timeout for job in jobs))) as worker:
        checker = _Checker(worker)
        return [checker.cost(job) for job in jobs]


class _Checker:
    """Most jobs share their environments and their data, which are checked once."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._known: dict[str, Benchmark] = {}
        self._check_images = functools.cache(lambda folder: ImageFolder(folder).check_headers())

    def cost(self, job: Job) -> Cost:
        config, directory = copy.deepcopy(job.config), RunDirectory(job.path)
        benchmark, scenes, missing = self._describe(config, with_data=False), None, ""
        try:
            scenes = provenance.describe_scenes(self._describe(config, with_data=True))
            if config.augment.strong == "overlay":
                self._check_images(config.data.images)
        except SettingError as error:
            missing = str(error)
        config.env.action_repeat = benchmark.task.action_repeat
        check_learning(config, benchmark)
        if resuming.has_started(directory):
            resuming.check_same_experiment(directory, config, scenes or directory.record()["scenes"])
        schedule, seeds, plan = Schedule(config), len(config.seeds), memory.plan_on_host(config, benchmark)
        frames = evaluation.frame_count(config, benchmark)
        updates = schedule.updates(schedule.total)
        return Cost(seeds * updates, seeds * frames, plan.replay_bytes, plan.host_bytes, missing)

    def _describe(self, config: ConfigDict, with_data: bool) -> Benchmark:
        env = config.env.to_dict() | ({} if with_data else {"distraction": "none"})
        request = (env, config.data.to_dict(), config.eval.modes if with_data else ())
        if repr(request) not in self._known:
            own = is_factory(config.env.task)
            self._known[repr(request)] = prepare_benchmark(config) if own else self._worker.ask("describe", *request)
        return self._known[repr(request)]
