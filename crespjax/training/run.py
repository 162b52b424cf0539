"""`train`: check everything, put the parts together, run the loop and present the results."""

import contextlib
import textwrap
from collections.abc import Iterator
from contextlib import closing

import jax
from ml_collections import ConfigDict

from crespjax.envs.pool import Pool
from crespjax.errors import CrespError, SeedFailure, SettingError
from crespjax.replay.experience import Experience
from crespjax.replay.overlays import Overlays
from crespjax.runs import identity, provenance, resuming
from crespjax.runs.directory import RunDirectory, default_path
from crespjax.runs.returns import Returns, final_returns
from crespjax.runs.storage.saver import Saver
from crespjax.runs.tracking import Tracker, require_trackers
from crespjax.settings import validation
from crespjax.settings.schedule import Schedule
from crespjax.system.console import Progress, say
from crespjax.system.interruption import deferred_signals
from crespjax.system.placement import Placement
from crespjax.training import media, summary
from crespjax.training.collector import Collector
from crespjax.training.evaluation import Evaluator
from crespjax.training.group import Group
from crespjax.training.loop import Loop, Parts
from crespjax.training.memory import plan_memory
from crespjax.training.preparation import Prepared, prepare
from crespjax.training.recorder import Recorder
from crespjax.types import Folder


def train(config: ConfigDict, workdir: Folder | None = None, *, allow_changed_code: bool = False) -> Returns:
    """Trains every seed of `config` in `workdir` (by default, a folder under ./runs), or resumes the run there.

    Returns the mean final return by environment ("train", "test" and any modes) and seed. If a seed failed, the others
    still finish, and then `SeedFailure` is raised. A run whose code has been edited goes on only if that is allowed.
    """
    config = validation.checked(config)
    with closing(RunDirectory(workdir or default_path(config))) as directory:
        resuming.keep_choices(directory, config)
        require_trackers(config)
        prepared = prepare(config, directory)
        experiment, config = prepared.experiment, prepared.experiment.config
        if directory.path.exists():
            directory.claim()
        started = resuming.has_started(directory)
        changed_code = identity.require_same(directory, experiment, allow_changed_code) if started else []
        if started and resuming.has_finished(directory, config.train.steps):
            resuming.note_moves(directory, config)
            say("This run is already finished. A larger train.steps extends it.")
        else:
            if started:
                resuming.require_continuable(directory, config)
            with _out_of_memory_explained():
                _train(prepared, directory, changed_code)

    returns = final_returns(directory)
    if returns:
        say(f"Final returns of {summary.title(config, experiment.scenes)}\n{summary.table(returns)}")
    say(f"The run is in {directory.path}")
    if failures := directory.record()["failed_seeds"]:
        raise SeedFailure.of(failures)
    return returns


@contextlib.contextmanager
def _out_of_memory_explained() -> Iterator[None]:
    try:
        yield
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise CrespError(
            f"The device ran out of memory ({textwrap.shorten(str(error), 200)}). The checkpoints are intact. Free the "
            "device, or set replay.location=host, and run the same command to resume."
        ) from error


def _train(prepared: Prepared, directory: RunDirectory, changed_code: list[str]) -> None:
    experiment, benchmark, images, inheritance = prepared
    config, was_started = experiment.config, resuming.has_started(directory)
    placement = Placement(len(config.seeds))
    group = Group(config, benchmark.action_size, placement)
    inheritance.require_fit(group.template.params)
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(closing(Pool(benchmark, len(config.seeds), **config.workers)))
        evaluator = stack.enter_context(closing(Evaluator(config, benchmark, group.actors)))
        plan = plan_memory(config, benchmark, group)
        directory.claim()
        if resuming.has_started(directory) != was_started:
            raise SettingError(f"Another process has just trained in {directory.path}. Run the command again.")
        say(f"Device: {placement.describe()} | renderer: {benchmark.renderer} | memory: {plan.describe()}")
        if source := inheritance.description:
            say(f"From {config.train.init_from} at step {config.train.init_at:,}: {', '.join(source['parts'])}.")
        overlays = stack.enter_context(closing(Overlays(config, images, placement))) if images else None
        experience = Experience(config, benchmark.action_size, group.span, plan.ring, placement, overlays)
        # An episode's source and first frame are logged at its start, so the journal reaches one episode further back.
        history = config.replay.capacity + benchmark.episode_length + 1
        saver = stack.enter_context(closing(Saver(directory, experience, placement, history)))
        checkpoint = saver.restore()
        if checkpoint:
            checkpoint.shaped_like({"state": group.template})  # Which refuses before anything is written.
        resuming.keep_finished_budget(directory, checkpoint)
        start = provenance.describe_start(benchmark, placement, config.network.dtype, images)
        resuming.open_run(directory, experiment, start | {"changed_code": changed_code})
        tracker = stack.enter_context(closing(Tracker(config, directory)))
        recorder = Recorder(config.seeds, directory, tracker, Progress(), summary.title(config, experiment.scenes))
        collector = Collector(config, benchmark, pool, experience)
        parts = Parts(group, experience, collector, evaluator, recorder, saver, inheritance)
        with deferred_signals() as signals:
            loop = Loop(config, parts, checkpoint, signals)
            del checkpoint  # A host copy of the whole state.
            rollouts = loop.run()

        recorder.draw()
        media.write_films(rollouts, directory.media)
        schedule = Schedule(config)
        filmed = rollouts[0].row if rollouts else 0
        tracker.log_media(config.seeds[filmed], schedule.env_step(schedule.total))
        recorder.finish()
