"""The suite's parts on what surrounds the update: the host loop, and sweeps."""

from collections.abc import Iterator

from crespjax.benchmark import launching
from crespjax.benchmark.context import Context, Timing
from crespjax.benchmark.toy import toy_config
from crespjax.envs.startup import prepare_benchmark
from crespjax.system import processes

LOOP_SEEDS = (1, 6, 32)
LOOP_SECONDS, SWEEP_SECONDS = 6, 30
ENDLESS = {"train.init_steps": 4, "train.update_after": None, "eval.every": 0, "checkpoint.every": 0}
TENTHS = [str(number / 10) for number in range(1, 11)]


def loop(context: Context) -> Iterator[Timing]:
    """CPU time for a turn of all seeds. XLA's threads are left out, since they compute the network."""
    for count in LOOP_SEEDS:
        name, settings = f"toy_{count}", launching.flags(ENDLESS | {"train.log_every": 200})
        config = launching.config_file(context, toy_config(count), name)
        process = launching.start(context, "train", f"--config={config}", f"--workdir={name}", *settings)
        load = launching.steady_load(process, context.folder / name, 1, LOOP_SECONDS)
        turns = load.steps / count
        yield Timing(f"a turn of {count} seeds: main thread and workers", (load.main_thread + load.workers) / turns)
        yield Timing(f"a turn of {count} seeds: main thread", load.main_thread / turns)


def sweeps(context: Context) -> Iterator[Timing]:
    """CPU time for an agent step of a seed, with a seed for each core. The baseline is one seed alone."""
    config, cores = launching.config_file(context, context.group(1), "swept"), processes.usable_cores()
    repeat, alone = prepare_benchmark(context.config).task.action_repeat, None
    on_cpu = context.placement.platform == "cpu"
    settings = launching.flags(ENDLESS | {"train.log_every": 50 * repeat})
    for case, seeds, per_job in (("alone", 1, 1), ("in one job", cores, cores), ("in a job each", cores, 1)):
        folder = context.folder / f"sweep_{seeds}_{per_job}"
        options = ["--seeds", *map(str, range(seeds)), f"--seeds-per-job={per_job}", f"--workdir={folder}"]
        process = launching.start(context, "sweep", "--methods", str(config), *options, *settings)
        # Jobs may wait for memory or for a GPU, so this does not wait for them all.
        load = launching.steady_load(process, folder, min(seeds // per_job, 2 if on_cpu else 1), SWEEP_SECONDS)
        seconds = load.cores / (load.steps / repeat)
        yield Timing(f"{seeds} seeds {case}, cores {load.cores / cores:.0%} busy", seconds, baseline=alone)
        alone = alone or seconds

    axes = [
        word
        for key in ("initial_temperature", "target_rate", "learning_rate")
        for word in ("--vary", f"learner.{key}", *TENTHS)
    ]
    dry_run = ["sweep", "--methods", str(config), *axes, "--dry-run"]
    yield Timing("dry run of 1,000 jobs, given --update-ms", launching.run(context, *dry_run, "--update-ms=1"))
    yield Timing("dry run of 1,000 jobs, timing one", launching.run(context, *dry_run))
