"""`train`: check everything, put the parts together, run the loop and present the results."""

import contextlib
import copy
import os
from pathlib import Path

import psutil
from ml_collections import ConfigDict

from crespjax import validation
from crespjax.auxiliary import make_objective
from crespjax.envs.pool import Pool
from crespjax.envs.specs import Benchmark
from crespjax.envs.startup import prepare_benchmark
from crespjax.training import evaluation, media, provenance, run_directory, summary
from crespjax.training.collector import Collector
from crespjax.training.console import say
from crespjax.training.evaluator import Evaluator
from crespjax.training.experience import Experience
from crespjax.training.group import Group
from crespjax.training.loop import Loop
from crespjax.training.memory import plan_memory
from crespjax.training.placement import Placement, configure_jax


def train(config: ConfigDict, workdir: str | os.PathLike[str] | None = None) -> dict[str, dict[int, float]]:
    """Trains every seed of `config`, and writes the run to `workdir` (by default, a folder under ./runs).

    Returns the mean final return by environment ("train" and "test") and seed.
    """
    config = copy.deepcopy(config)
    validation.validate(config)
    objective = make_objective(config.auxiliary.to_dict())
    directory = run_directory.RunDirectory(Path(workdir or run_directory.default_path(config)))
    directory.check_unused()
    benchmark = prepare_benchmark(config.env.to_dict(), config.data.backgrounds, config.workers.timeout)
    config.env.action_repeat = benchmark.task.action_repeat
    validation.validate_budget(config, benchmark.episode_length, objective.length if objective else 1)
    configure_jax()
    placement = Placement(len(config.seeds))
    plan = plan_memory(config, benchmark, placement)

    directory.create()
    directory.write_json("config.json", config.to_dict())
    record = provenance.describe_run(benchmark, placement, config.network.dtype)
    directory.write_json("run.json", {"format_version": run_directory.FORMAT_VERSION, **record})
    say(f"Device: {placement.describe()} | renderer: {benchmark.renderer} | memory: {plan.describe()}")
    with contextlib.ExitStack() as stack:
        training_pool = stack.enter_context(_pool(config, benchmark, len(config.seeds)))
        lanes = len(config.seeds) * evaluation.lanes_per_seed(config)
        evaluation_pool = stack.enter_context(_pool(config, benchmark, lanes))
        group = Group(config, benchmark.action_size, placement)
        experience = Experience(config, benchmark.action_size, objective, plan, placement)
        evaluator = stack.enter_context(contextlib.closing(Evaluator(config, benchmark, group, evaluation_pool)))
        collector = Collector(config, benchmark, training_pool, experience)
        rollouts = Loop(config, directory, group, experience, collector, evaluator).run()

    title = f"{config.name} on {config.env.task}, distraction: {config.env.distraction}"
    summary.draw_curve(directory, title, directory.media / "curve.png")
    returns = summary.final_returns(directory)
    if rollouts:
        say(f"Final returns of {title}\n{summary.table(returns)}")
        media.write_contact_sheet(rollouts, directory.media / "scenes.png")
        media.write_video(rollouts, directory.media / "policy.mp4")
    say(f"The run is in {directory.path}")
    return returns


def _pool(config: ConfigDict, benchmark: Benchmark, environments: int) -> contextlib.closing[Pool]:
    cores = len(os.sched_getaffinity(0)) if psutil.LINUX else os.cpu_count() or 1
    workers = min(environments, config.workers.count or min(cores, 8))
    return contextlib.closing(Pool(benchmark, workers, config.workers.timeout))
