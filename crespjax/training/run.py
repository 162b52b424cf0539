"""`train`: check everything, put the parts together, run the loop and present the results."""

import contextlib
import os
from contextlib import closing
from typing import Any

from ml_collections import ConfigDict

from crespjax.datasets.images import ImageFolder
from crespjax.envs.pool import Pool
from crespjax.envs.specs import Benchmark
from crespjax.errors import SeedFailure
from crespjax.training import media, provenance, resuming, summary
from crespjax.training.collector import Collector
from crespjax.training.console import Progress, say
from crespjax.training.evaluator import Evaluator
from crespjax.training.experience import Experience
from crespjax.training.group import Group
from crespjax.training.interruption import deferred_signals
from crespjax.training.loop import Loop, Parts
from crespjax.training.memory import plan_memory
from crespjax.training.overlays import Overlays
from crespjax.training.placement import Placement
from crespjax.training.preparation import prepare
from crespjax.training.recorder import Recorder
from crespjax.training.run_directory import RunDirectory, default_path
from crespjax.training.saver import Saver
from crespjax.training.schedule import Schedule
from crespjax.training.tracking import Tracker


def train(config: ConfigDict, workdir: str | os.PathLike[str] | None = None) -> dict[str, dict[int, float]]:
    """Trains every seed of `config` in `workdir` (by default, a folder under ./runs), or resumes the run there.

    Returns the mean final return by environment ("train", "test" and any modes) and seed. If a seed failed, the others
    still finish, and then `SeedFailure` is raised.
    """
    config, benchmark, images = prepare(config)
    with closing(RunDirectory(workdir or default_path(config))) as directory:
        if directory.path.exists():
            directory.claim()
        scenes = provenance.describe_scenes(benchmark)
        if resuming.has_started(directory) and resuming.check_same_experiment(directory, config, scenes):
            say("This run is already finished. A larger train.steps extends it.")
        else:
            _train(config, benchmark, images, scenes, directory)

    returns = summary.final_returns(directory)
    if returns:
        say(f"Final returns of {summary.title(config, scenes)}\n{summary.table(returns)}")
    say(f"The run is in {directory.path}")
    if failures := directory.record()["failed_seeds"]:
        raise SeedFailure.of(failures)
    return returns


def _train(
    config: ConfigDict,
    benchmark: Benchmark,
    images: ImageFolder | None,
    scenes: dict[str, Any],
    directory: RunDirectory,
) -> None:
    placement = Placement(len(config.seeds))
    plan = plan_memory(config, benchmark, placement)
    directory.claim()
    say(f"Device: {placement.describe()} | renderer: {benchmark.renderer} | memory: {plan.describe()}")
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(closing(Pool(benchmark, len(config.seeds), **config.workers)))
        group = Group(config, benchmark.action_size, placement)
        evaluator = stack.enter_context(closing(Evaluator(config, benchmark, group.actors)))
        overlays = stack.enter_context(closing(Overlays(config, images, placement))) if images else None
        experience = Experience(config, benchmark.action_size, group.learner.objective, plan, placement, overlays)
        # An episode's source and first frame are logged at its start, so the journal reaches one episode further back.
        history = config.replay.capacity + benchmark.episode_length + 1
        saver = stack.enter_context(closing(Saver(directory, experience, placement, history)))
        checkpoint = saver.restore()
        start = provenance.describe_start(benchmark, placement, config.network.dtype, images)
        resuming.open_run(directory, config, scenes, start)
        tracker = stack.enter_context(closing(Tracker(config, directory.record()["id"], directory.path)))
        recorder = Recorder(config.seeds, directory, tracker, Progress())
        parts = Parts(group, experience, Collector(config, benchmark, pool, experience), evaluator, recorder, saver)
        with deferred_signals() as signals:
            loop = Loop(config, parts, checkpoint, signals)
            del checkpoint  # A host copy of the whole state.
            rollouts = loop.run()

        summary.draw_curve(directory, summary.title(config, scenes), directory.media / "curve.png")
        media.write_films(rollouts, directory.media)
        schedule = Schedule(config)
        filmed = rollouts[0].row if rollouts else 0
        tracker.log_media(config.seeds[filmed], schedule.env_step(schedule.total), directory.media)
        directory.update_record(status="finished")
