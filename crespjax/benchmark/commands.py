"""The suite's whole commands, each in a process of its own, as a user starts them."""

import importlib.util
import itertools
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from crespjax.analysis.report.paper import REPEATS
from crespjax.benchmark import launching
from crespjax.benchmark.context import Context, Timing
from crespjax.benchmark.launching import run
from crespjax.benchmark.made_up import write_run
from crespjax.benchmark.updates import UpdateTimer
from crespjax.envs.startup import prepare_benchmark
from crespjax.runs.tables import read_rows
from crespjax.settings.extensions import is_own

WARM_UP = 4  # Agent steps.
WINDOW_SECONDS, WINDOW_STEPS = 30, 25  # At least. A row of the log costs most of an update.
PROBED = 2_000  # Transitions.


def runs(context: Context) -> Iterator[Timing]:
    """The floor of a training step is its updates alone, timed before and after."""
    benchmark = prepare_benchmark(context.config)
    repeat = benchmark.task.action_repeat
    for count in sorted({min(context.seeds), max(context.seeds)}):
        config = context.group(count)
        shutil.rmtree(context.folder / "jax", ignore_errors=True)
        for kind in ("cold", "warm"):
            seconds = _train(context, config, f"{kind}_{count}", repeat, WARM_UP + 1, WARM_UP + 1)
            yield Timing(f"{kind} start to the first update, {count} seeds", seconds)

        timer = UpdateTimer(config, benchmark.action_size)
        updates = config.learner.updates_per_step
        alone = updates * timer.median(3)
        # The window opens with a checkpoint and ends with a row of the log: far more often than by default.
        window = max(round(WINDOW_SECONDS / alone / count), WINDOW_STEPS)
        _train(context, config, f"run_{count}", repeat, 2 * window, window, init_steps=window - 4)
        first, *_, last = _seconds(context.folder / f"run_{count}")
        floor = (alone + updates * timer.median(3)) / 2
        yield Timing(f"training step, per seed of {count}", (last - first) / window / count, floor)

        episodes = 1 if benchmark.renders_in_software else config.eval.episodes
        seconds = run(context, "evaluate", f"run_{count}", f"--episodes={episodes}")
        yield Timing(f"evaluate, {count} seeds x {episodes} episodes", seconds)
        if not benchmark.renders_in_software:  # Where rendering takes the same cores, evaluation simply adds its time.
            period = max(config.eval.every // repeat, WARM_UP + 4)
            _train(context, config, f"evaluating_{count}", repeat, 2 * period + 1, period, period - 4, evaluate=True)
            times = _seconds(context.folder / f"evaluating_{count}")
            seconds = (times[-1] - times[0]) / (period + 1) / count
            yield Timing(
                f"training step with evaluation, per seed of {count}", seconds, (last - first) / window / count
            )


def analysis(context: Context) -> Iterator[Timing]:
    config = context.group(1)
    _train(context, config, "analysed", prepare_benchmark(config).task.action_repeat, WARM_UP + 1, 1, final=True)
    yield Timing("report, one run", run(context, "report", "analysed"))
    for case in ("with its dataset", "again"):
        seconds = run(context, "probe", "analysed", f"--transitions={PROBED}")
        yield Timing(f"probe, {PROBED:,} transitions, {case}", seconds)
    robustness = ["evaluate", "analysed", "--episodes=1", "--distraction", "color", "--strength", "0", "0.5", "1"]
    if not is_own(config.env.task):
        for case in ("", ", again"):
            yield Timing(f"evaluate, 3 strengths x 1 episode{case}", run(context, *robustness))
    if importlib.util.find_spec("jax2onnx"):
        yield Timing("export", run(context, "export", "analysed"))
    yield Timing("list", run(context, "list"))
    yield Timing("clean, one run", run(context, "clean", "analysed"))


def large(context: Context) -> Iterator[Timing]:
    """On as many made-up runs as the paper's first table has."""
    random = np.random.default_rng(0)
    methods = [*itertools.product(("crespt", "cresp", "drq", "curl", "sac"), (1, 2, 3)), ("dbc", 2), ("misa", 2)]
    cells = list(itertools.product(methods, REPEATS, ("background", "color")))
    for number, ((method, sources), task, distraction) in enumerate(cells):
        path, scores = context.folder / "table" / str(number), dict(enumerate(random.uniform(100, 900, 6)))
        write_run(path, method, task, scores, points=50, env__num_sources=sources, env__distraction=distraction)
    for command in ("report", "clean"):
        yield Timing(f"{command}, {6 * len(cells):,} seeds in {len(cells)} runs", run(context, command, "table"))


def _train(
    context: Context,
    config: ConfigDict,
    name: str,
    repeat: int,
    steps: int,
    every: int,
    init_steps: int = WARM_UP,
    evaluate: bool = False,
    final: bool = False,
) -> float:
    """Trains for `steps` agent steps, logging and saving at every `every`. Returns the time to the first row."""
    settings = {
        "train.steps": steps * repeat,
        "train.init_steps": init_steps,
        "train.update_after": None,
        "train.log_every": every * repeat,
        "checkpoint.every": every * repeat,
        "eval.every": every * repeat * evaluate,
        "eval.final_episodes": int(final),
    }
    start, path = time.perf_counter(), launching.config_file(context, config, name)
    process = launching.start(context, "train", f"--config={path}", f"--workdir={name}", *launching.flags(settings))
    launching.wait_for_rows(process, context.folder / name)
    seconds = time.perf_counter() - start
    launching.finish(process)
    return seconds


def _seconds(folder: Path) -> list[float]:
    return [row["seconds"] for row in read_rows(folder / "metrics.csv", {"seconds": float})]
