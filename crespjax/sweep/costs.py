"""Checking a sweep's jobs before any starts, and what each will cost. This needs neither OpenGL nor an accelerator."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from crespjax.datasets.contents import digest
from crespjax.envs.pool import Worker
from crespjax.envs.specs import Benchmark
from crespjax.envs.startup import prepare_benchmark
from crespjax.errors import SettingError
from crespjax.runs import identity, resuming
from crespjax.runs.code import read_code, summary
from crespjax.runs.directory import RunDirectory
from crespjax.runs.identity import Experiment, by_content, describe_images, describe_scenes, settings_of
from crespjax.settings.extensions import is_own
from crespjax.settings.loading import lookup
from crespjax.settings.schedule import Schedule
from crespjax.settings.schema import EXTENSIONS
from crespjax.sweep.jobs import Job
from crespjax.training import evaluation, memory
from crespjax.training.preparation import check_learning, images_for
from crespjax.training.transfer import inherit

SHAPING = ("network.", "augment.", "learner.", "auxiliary.", "env.image_size", "env.frame_stack")


class Cost(NamedTuple):
    """Of all a job's seeds."""

    updates: int
    frames: int
    replay_bytes: int
    host_bytes: int  # With replay on the host.
    operations: int = 0  # In one update of one seed.
    missing: str = ""  # Why its data cannot be used. A dry run, or a finished job, can do without.


class Checker:
    """Most jobs share their environments, their data and the shape of their update, which are checked once."""

    def __init__(self, timeout: float) -> None:
        # Tracing happens there too, so that this process never holds a device.
        self._worker = Worker("disable", timeout, JAX_PLATFORMS="cpu")
        self._known: dict[str, Any] = {}  # What each check returned or raised.

    def close(self) -> None:
        self._worker.close()

    def identify(self, config: ConfigDict) -> list[str] | None:
        experiment, _, missing = self._experiment(config)
        if missing:
            return None
        settings = sorted((settings_of(experiment.config) | {"seeds": None}).items())
        own_code = [summary(experiment.code[key]) for key in EXTENSIONS if key in experiment.code]
        return [digest([settings, own_code]), digest([by_content(experiment.scenes)])]

    def cost(self, job: Job) -> Cost:
        """Raises for a wrong setting, and for a job whose directory holds a different experiment."""
        directory = RunDirectory(job.path)
        experiment, benchmark, missing = self._matching_experiment(job)
        if resuming.has_started(directory) and job.state() == "stopped":
            resuming.require_continuable(directory, experiment.config)
        config = experiment.config
        state_bytes, update_bytes, operations = self._trace(config, benchmark.action_size)
        schedule, seeds, plan = Schedule(config), len(config.seeds), memory.plan_on_host(config, benchmark, state_bytes)
        frames, updates = evaluation.frame_count(config, benchmark), schedule.updates(schedule.total)
        host_bytes = plan.host_bytes + seeds * update_bytes
        return Cost(seeds * updates, seeds * frames, plan.replay_bytes, host_bytes, operations, missing)

    def conflict(self, job: Job) -> str:
        """How the run in the job's directory differs from the job, if it does."""
        try:
            if resuming.has_started(RunDirectory(job.path)):
                self._matching_experiment(job)
        except SettingError as error:
            return str(error)
        return ""

    def _matching_experiment(self, job: Job) -> tuple[Experiment, Benchmark, str]:
        """The job's, which must be what its directory holds."""
        config, directory = copy.deepcopy(job.config), RunDirectory(job.path)
        resuming.keep_choices(directory, config)
        experiment, benchmark, missing = self._experiment(config)
        if resuming.has_started(directory):
            scenes = _recorded_scenes(directory) if missing else experiment.scenes
            identity.require_same(directory, experiment._replace(scenes=scenes), job.allow_changed_code)
        return experiment, benchmark, missing

    def _experiment(self, config: ConfigDict) -> tuple[Experiment, Benchmark, str]:
        """Also why its data cannot be used, if it cannot."""
        config = copy.deepcopy(config)
        benchmark, scenes, missing = self._describe(config, with_data=False), {}, ""
        config.env.action_repeat = benchmark.task.action_repeat
        check_learning(config, benchmark)
        code = self._once(
            [lookup(config, key) if key != "env.task" or is_own(config.env.task) else "" for key in EXTENSIONS],
            lambda: read_code(config),
        )
        try:
            whole = self._describe(config, with_data=True)
            scenes = self._once(whole, lambda: describe_scenes(whole))
            images = self._once(
                (config.augment.strong, config.data.images), lambda: describe_images(images_for(config))
            )
            source = config.train.init_from
            subject = source and [source, config.train.init_at, _shaping(config), whole.action_size]
            scenes = scenes | images | self._once(subject, lambda: inherit(config, whole.action_size).scenes)
        except SettingError as error:
            missing = str(error)
        return Experiment(config, scenes, code), benchmark, missing

    def _describe(self, config: ConfigDict, with_data: bool) -> Benchmark:
        env = config.env.to_dict() | ({} if with_data else {"distraction": "none"})
        request = (env, config.data.to_dict(), config.eval.modes if with_data else ())
        own = is_own(config.env.task)
        return self._once(request, lambda: prepare_benchmark(config) if own else self._worker.ask("describe", *request))

    def _trace(self, config: ConfigDict, action_size: int) -> tuple[int, int, int]:
        shaping = _shaping(config)
        # A rate or a weight changes the update's shape only where it is zero.
        subject = [{key: bool(value) if isinstance(value, float) else value for key, value in shaping.items()}]
        subject += [lookup(config, key) for key in EXTENSIONS if key != "env.task"]
        function = "crespjax.sweep.tracing:trace_update"
        return self._once(subject, lambda: self._worker.ask("call", function, config.to_dict(), action_size))

    def _once(self, subject: object, check: Callable[[], Any]) -> Any:
        if (key := repr(subject)) not in self._known:
            try:
                self._known[key] = check()
            except SettingError as error:
                self._known[key] = error
        if isinstance(self._known[key], SettingError):
            raise self._known[key]
        return self._known[key]


def _shaping(config: ConfigDict) -> dict[str, Any]:
    return {key: value for key, value in settings_of(config).items() if key.startswith(SHAPING)}


def _recorded_scenes(directory: RunDirectory) -> dict[str, Any]:
    record = directory.record()
    return {"images": record["starts"][-1].get("images")} | record["scenes"]
