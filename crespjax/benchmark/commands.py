"""The suite's whole commands, each in a process of its own, as a user starts them."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from ml_collections import ConfigDict

from crespjax.benchmark.context import Context, Timing, once
from crespjax.benchmark.updates import UpdateTimer
from crespjax.envs.startup import prepare_benchmark
from crespjax.errors import CrespError
from crespjax.runs.directory import RunDirectory
from crespjax.runs.tables import read_rows
from crespjax.system import processes

WARM_UP = 4  # Agent steps.
WINDOW_SECONDS, WINDOW_STEPS = 30, 25  # At least. A row of the log costs most of an update.
PROBED = 2_000  # Transitions.


def runs(context: Context) -> Iterator[Timing]:
    """The floor of a training step is the update alone, timed before and after."""
    benchmark = prepare_benchmark(context.config)
    repeat = benchmark.task.action_repeat
    for count in sorted({min(context.seeds), max(context.seeds)}):
        config = context.group(count)
        shutil.rmtree(context.folder / "jax", ignore_errors=True)
        for kind in ("cold", "warm"):
            seconds = _train(context, config, f"{kind}_{count}", repeat, WARM_UP + 1, WARM_UP + 1)
            yield Timing(f"{kind} start to the first update, {count} seeds", seconds)

        timer = UpdateTimer(config, benchmark.action_size)
        alone = timer.median(3)
        # The window opens with a checkpoint and ends with a row of the log: far more often than by default.
        window = max(round(WINDOW_SECONDS / alone / count), WINDOW_STEPS)
        _train(context, config, f"run_{count}", repeat, 2 * window, window, init_steps=window - 4)
        first, *_, last = _seconds(context.folder / f"run_{count}")
        yield Timing(
            f"training step, per seed of {count}", (last - first) / window / count, (alone + timer.median(3)) / 2
        )

        episodes = 1 if benchmark.renders_in_software else config.eval.episodes
        seconds = _run(context, "evaluate", f"run_{count}", f"--episodes={episodes}")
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
    yield Timing("report, one run", _run(context, "report", "analysed"))
    for case in ("with its dataset", "again"):
        seconds = _run(context, "probe", "analysed", f"--transitions={PROBED}")
        yield Timing(f"probe, {PROBED:,} transitions, {case}", seconds)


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
    path = context.folder / f"{name}.py"
    path.write_text(
        f"from crespjax.settings.loading import from_json\nget_config = lambda: from_json({config.to_json()!r})\n"
    )
    settings = {
        "train.steps": steps * repeat,
        "train.init_steps": init_steps,
        "train.log_every": every * repeat,
        "checkpoint.every": every * repeat,
        "eval.every": every * repeat * evaluate,
        "eval.final_episodes": int(final),
    }
    start, directory = time.perf_counter(), RunDirectory(context.folder / name)
    flags = [f"--config.{key}={value}" for key, value in settings.items()]
    process = _command(context, "train", f"--config={path}", f"--workdir={name}", *flags)
    while process.poll() is None and not _has_rows(directory.path / "metrics.csv"):
        time.sleep(0.05)
    seconds = time.perf_counter() - start
    _finish(process)
    return seconds


def _run(context: Context, *arguments: str) -> float:
    return once(lambda: _finish(_command(context, *arguments)))


def _seconds(run: Path) -> list[float]:
    return [row["seconds"] for row in read_rows(run / "metrics.csv", {"seconds": float})]


def _has_rows(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _command(context: Context, *arguments: str) -> subprocess.Popen[str]:
    caches = {"JAX_COMPILATION_CACHE_DIR": str(context.folder / "jax"), "CRESPJAX_DATA": str(context.folder / "data")}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "crespjax", *arguments],
        cwd=context.folder,
        env=os.environ | processes.inherited_path() | caches,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def _finish(process: subprocess.Popen[str]) -> None:
    _, errors = process.communicate()
    if process.returncode:
        raise CrespError(f"A command under test failed: {errors.strip()[-1000:]}")
