"""Running jobs on this machine, as many at once as its devices and memory allow."""

import contextlib
import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import psutil
import submitit

from crespjax.errors import CrespError
from crespjax.runs import resuming
from crespjax.runs.directory import RunDirectory
from crespjax.sweep.costs import Cost
from crespjax.sweep.grid import Point
from crespjax.sweep.jobs import DONE, SEEDS_PER_JOB, Job
from crespjax.sweep.submission import training_for
from crespjax.system import host, processes
from crespjax.system.console import say
from crespjax.system.interruption import Interrupted, deferred_signals
from crespjax.system.processes import THREADS

MEMORY_SHARE = ("XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION")  # JAX refuses both at once.
YEAR_MINUTES = 525_600  # submitit insists on a time limit.


def _devices() -> tuple[str, int]:
    """JAX's platform and its number of devices. Another process asks, so that this one holds none."""
    query = "import jax; print(jax.default_backend(), jax.local_device_count())"
    variables = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    answer = subprocess.run([sys.executable, "-c", query], capture_output=True, text=True, env=variables)
    if answer.returncode:
        raise CrespError(f"JAX does not start:\n{answer.stderr[-1000:]}")
    platform, count = answer.stdout.split()[-2:]
    return platform, int(count)


def default_seeds_per_job(points: Sequence[Point], parallel: int | None) -> int:
    """One where full jobs would leave a CPU's cores without a job of their own, which is slower."""
    seeds = [len(point.config.seeds) for point in points]
    full_jobs = sum(math.ceil(count / SEEDS_PER_JOB) for count in seeds)
    would_gain = full_jobs < min(sum(seeds), parallel or processes.usable_cores())
    return 1 if would_gain and _devices()[0] == "cpu" else SEEDS_PER_JOB


def slots(parallel: int | None, most: int = 1) -> list[dict[str, str]]:
    """The environment variables of each place for a job: one for each GPU, all TPU cores together, or some cores.

    `most` is how many jobs could run at once. Jobs side by side use a CPU's cores better than one job's threads do.
    """
    platform, count = _devices()
    if platform == "cpu":
        cores = processes.usable_cores()
        places = parallel or min(cores, most)
        return [{THREADS: str(math.ceil(cores / places))}] * places
    if platform != "gpu":
        return [{}] * (parallel or 1)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(count)))
    cards = visible.split(",")[:count]
    taken = [cards[index % len(cards)] for index in range(parallel or len(cards))]
    # Jobs that share a card share JAX's part of its memory, and each plans for its own.
    name = next((name for name in MEMORY_SHARE if os.environ.get(name)), MEMORY_SHARE[0])
    whole = float(os.environ.get(name) or 0.75)
    return [{"CUDA_VISIBLE_DEVICES": card, name: f"{whole / taken.count(card):.4f}"} for card in taken]


def run(jobs: Sequence[Job], costs: Sequence[Cost], folder: Path, parallel: int | None) -> None:
    """Returns when each job has been tried once. Jobs that an earlier call left running are waited for first."""
    room = host.free_memory()
    free = slots(parallel, min(len(jobs), max(room // max(cost.host_bytes for cost in costs), 1)))
    executor = submitit.LocalExecutor(folder / "logs" / "submitit")
    executor.update_parameters(timeout_min=YEAR_MINUTES)
    orphans = [job for job in jobs if job.state() == "running"]
    if orphans:
        say(f"Waiting for {len(orphans)} jobs that are still running.")
    while any(job.state() == "running" for job in orphans):
        time.sleep(0.2)
    waiting = [(job, cost) for job, cost in zip(jobs, costs, strict=True) if job.state() not in DONE]
    active: list[tuple[Job, Cost, dict[str, str], submitit.Job[int]]] = []
    with deferred_signals() as signals:
        while (waiting or active) and not signals:
            # One job always runs. If it does not fit, it says what to change.
            while waiting and free and (not active or waiting[0][1].host_bytes <= room):
                (job, cost), slot = waiting.pop(0), free.pop()
                active.append((job, cost, slot, _submit(executor, job, slot)))
                room -= cost.host_bytes
                say(f"Started {job.path.name}. Its log is {job.log}")
            time.sleep(0.2)
            for entry in [entry for entry in active if entry[3].done() and not signals]:
                active.remove(entry)
                job, cost, slot, _ = entry
                free.append(slot)
                room += cost.host_bytes
                say(f"{job.state().capitalize()} {job.path.name}. {len(waiting) + len(active)} jobs are left.")
        if signals:
            _stop([submitted for *_, submitted in active])
            raise Interrupted(signals[0], "The jobs are saved. The same command goes on with the sweep.")


def _submit(executor: submitit.LocalExecutor, job: Job, slot: dict[str, str]) -> submitit.Job[int]:
    """The job inherits a blocked Ctrl-C, on which submitit would kill it within a second."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        return executor.submit(training_for(job, **slot | _earlier_threads(job)))
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _earlier_threads(job: Job) -> dict[str, str]:
    """A job goes on with as many threads as it had, since another number rounds differently."""
    directory = RunDirectory(job.path)
    threads = resuming.has_started(directory) and directory.record()["starts"][-1].get("threads")
    return {THREADS: threads} if threads else {}


def _stop(submitted: Sequence[submitit.Job[int]]) -> None:
    """SIGTERM, once, to each process of the jobs, even one that has yet to start. Training saves and exits."""
    told: set[psutil.Process] = set()
    while running := [each for each in submitted if not each.done()]:
        with contextlib.suppress(psutil.NoSuchProcess):
            for each in running:
                for process in set(psutil.Process(int(each.job_id)).children(recursive=True)) - told:
                    told.add(process)
                    process.terminate()
        time.sleep(0.2)
