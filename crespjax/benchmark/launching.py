"""Starting commands as a user does, each in a process of its own, and watching what they use."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from ml_collections import ConfigDict

from crespjax.benchmark.context import Context, once
from crespjax.errors import CrespError
from crespjax.runs.tables import read_rows, whole
from crespjax.system import processes


class Load(NamedTuple):
    """Of training that is under way."""

    steps: float  # Environment steps a second, over all seeds.
    cores: float  # That all its processes keep busy.
    main_thread: float  # The same for the first process's main thread,
    workers: float  # and for the other processes.


def config_file(context: Context, config: ConfigDict, name: str) -> Path:
    path = context.folder / f"{name}.json"
    path.write_text(config.to_json())
    return path


def flags(settings: Mapping[str, Any]) -> list[str]:
    return [f"--config.{key}={value}" for key, value in settings.items()]


def start(context: Context, *arguments: str) -> subprocess.Popen[str]:
    caches = {"JAX_COMPILATION_CACHE_DIR": str(context.folder / "jax"), "CRESPJAX_DATA": str(context.folder / "data")}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "crespjax", *arguments],
        cwd=context.folder,
        env=os.environ | processes.inherited_path() | caches,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process: subprocess.Popen[str]) -> None:
    _, errors = process.communicate()
    if process.returncode:
        raise CrespError(f"A command under test failed: {errors.strip()[-1000:]}")


def run(context: Context, *arguments: str) -> float:
    """The command's time."""
    return once(lambda: finish(start(context, *arguments)))


def wait_for_rows(process: subprocess.Popen[str], folder: Path, runs: int = 1) -> None:
    """Until that many runs in the folder have begun their metrics.csv."""
    while sum(path.stat().st_size > 0 for path in folder.rglob("metrics.csv")) < runs:
        if process.poll() is not None:
            return finish(process)
        time.sleep(0.05)
    return None


def steady_load(process: subprocess.Popen[str], folder: Path, runs: int, seconds: float) -> Load:
    """Watches from when every run has logged a row, for at least that long, and then stops the command."""
    try:
        wait_for_rows(process, folder, runs)
        first, before, begun = _progress(folder), _cpu_seconds(process), time.perf_counter()
        time.sleep(seconds)
        while first.items() & _progress(folder).items() and process.poll() is None:
            time.sleep(1)
        last, after, elapsed = _progress(folder), _cpu_seconds(process), time.perf_counter() - begun
    finally:
        process.terminate()
        process.communicate()
    steps = sum((last[key][0] - step) / (last[key][1] - clock) for key, (step, clock) in first.items())
    return Load(steps, *((end - begin) / elapsed for begin, end in zip(before, after, strict=True)))


def _progress(folder: Path) -> dict[tuple[Path, int], tuple[int, float]]:
    """The newest row's step and time, by run and seed."""
    columns = {"seed": whole, "env_step": whole, "seconds": float}
    return {
        (path, row["seed"]): (row["env_step"], row["seconds"])
        for path in folder.rglob("metrics.csv")
        for row in read_rows(path, columns, growing=True)
    }


def _cpu_seconds(process: subprocess.Popen[str]) -> tuple[float, float, float]:
    main, others = psutil.Process(process.pid), 0.0
    for child in main.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            others += sum(child.cpu_times()[:2])
    thread = min(main.threads())
    return sum(main.cpu_times()[:2]) + others, thread.user_time + thread.system_time, others
