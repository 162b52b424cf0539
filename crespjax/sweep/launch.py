"""`sweep`: expand a grid, and show, cost or start what is unfinished."""

import collections
import shutil
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import filelock

import crespjax
from crespjax.errors import CrespError, SeedFailure, SettingError
from crespjax.runs import resuming
from crespjax.runs.directory import RunDirectory
from crespjax.runs.returns import training_rows
from crespjax.settings.rules import COUNT, POSITIVE, check
from crespjax.sweep import costs, local
from crespjax.sweep import slurm as cluster
from crespjax.sweep.estimate import show_costs
from crespjax.sweep.grid import points_of, read_grid
from crespjax.sweep.jobs import DONE, SEEDS_PER_JOB, Job, plan_jobs, write_manifest
from crespjax.system.console import say
from crespjax.types import Folder

CHECK_SECONDS = 600  # For one answer of the process that checks the jobs.


def sweep(
    grid: Folder | None = None,
    workdir: Folder | None = None,
    *,
    axes: Mapping[str, Sequence[Any]] | None = None,
    seeds_per_job: int | None = None,
    parallel: int | None = None,
    slurm: Sequence[str] | None = None,
    discard_replay: bool = False,
    dry_run: bool = False,
    status: bool = False,
    update_ms: float | None = None,
    allow_changed_code: bool = False,
) -> Path:
    """Runs a shipped grid or a TOML file, with `axes` in place of its own, and returns the sweep's directory.

    Locally it returns when the jobs are done, and writes the report. With `slurm` options, even none, it only submits.
    """
    check("--seeds-per-job", 1 if seeds_per_job is None else seeds_per_job, COUNT)
    check("--parallel", 1 if parallel is None else parallel, COUNT)
    check("--update-ms", 1.0 if update_ms is None else update_ms, POSITIVE)
    folder = Path(workdir or Path("runs") / Path(grid or "sweep").stem).expanduser().resolve()
    if RunDirectory(folder).holds_run:
        raise SettingError(f"{folder} is a single run. Give the sweep a --workdir of its own.")
    given = {key: list(values) for key, values in (axes or {}).items()}
    points = points_of([block | given for block in (read_grid(str(grid)) if grid else [{}])])
    if seeds_per_job is None:
        seeds_per_job = local.default_seeds_per_job(points, parallel) if slurm is None else SEEDS_PER_JOB
    with closing(costs.Checker(CHECK_SECONDS)) as checker:
        jobs = plan_jobs(points, folder, seeds_per_job, checker.identify)
        for job in jobs:
            job.discard_replay, job.allow_changed_code = discard_replay, allow_changed_code
        queue = cluster.queued(jobs)
        if status:
            _show_status(jobs, queue, checker)
            return folder
        pairs = [(job, checker.cost(job)) for job in jobs]

    settled = DONE if slurm is None else (*DONE, "running")  # A local sweep waits for running jobs.
    priced = [(job, cost) for job, cost in pairs if job.state() not in settled and job.slurm_id not in queue]
    todo, prices = [job for job, _ in priced], [cost for _, cost in priced]
    missing = list(dict.fromkeys(cost.missing for cost in prices if cost.missing))
    say(f"{len(jobs):,} jobs with {_seeds(jobs):,} seeds, of which {len(todo):,} with {_seeds(todo):,} are to be run.")
    if extended := sum(job.state() == "extended" for job in jobs):
        say(f"{extended:,} jobs have gone beyond the grid's train.steps, and are left as they are.")
    if dry_run:
        for message in missing:
            say(f"Not ready: {message}")
        if priced:
            show_costs(priced, update_ms)
        return folder
    if missing:
        raise SettingError("\n".join(missing))
    try:
        with filelock.FileLock(folder / ".sweep.lock", timeout=0):
            write_manifest(folder, jobs)
            _tidy_finished(jobs, discard_replay)
            if todo and slurm is None:
                local.run(todo, prices, folder, parallel)
            elif todo and slurm is not None:
                cluster.submit(todo, prices, folder, slurm)
                write_manifest(folder, jobs)
                say(f"Submitted. Add --status to follow them, and then run: crespjax report {folder}")
                return folder
    except filelock.Timeout:
        raise SettingError(f"Another sweep is running in {folder}. Add --status to follow it.") from None
    _conclude(jobs, folder, queue)
    return folder


def _tidy_finished(jobs: Sequence[Job], discard_replay: bool) -> None:
    """What training does for the jobs that it runs, for those that finished earlier."""
    for job in jobs:
        if job.state() == "finished":
            with closing(RunDirectory(job.path)) as directory:
                directory.claim()
                if job.identity:  # Its data is where the config says.
                    resuming.note_moves(directory, job.config)
                if discard_replay:
                    shutil.rmtree(directory.replay, ignore_errors=True)


def _seeds(jobs: Sequence[Job]) -> int:
    return sum(len(job.config.seeds) for job in jobs)


def _show_status(jobs: Sequence[Job], queue: Mapping[str, str], checker: costs.Checker) -> None:
    conflicts = {job.path: conflict for job in jobs if (conflict := checker.conflict(job))}
    states = [queue.get(job.slurm_id or "") or job.state() for job in jobs]
    for job, state in zip(jobs, states, strict=True):
        directory = RunDirectory(job.path)
        reached = max((row["env_step"] for row in training_rows(directory, growing=True)), default=0)
        share = 1 if state in DONE else min(reached / job.config.train.steps, 1)
        notes = [f"{key}={value}" for key, value in job.varied.items()]
        notes += [f"seed {seed} failed" for seed in job.failed_seeds()]
        notes += ["differs from the grid"] * (job.path in conflicts)
        say(f"{state:<12}{share:>5.0%}  {job.path.name}  {', '.join(notes)}".rstrip())
    say(", ".join(f"{count} {state}" for state, count in collections.Counter(states).items()))
    if conflicts:
        say(f"Jobs that differ from the grid: {len(conflicts):,}. The first is:\n{next(iter(conflicts.values()))}")


def _conclude(jobs: Sequence[Job], folder: Path, queue: Mapping[str, str]) -> None:
    if any(job.state() in DONE for job in jobs):
        crespjax.report([folder])
    stopped = [job for job in jobs if job.state() == "stopped" and job.slurm_id not in queue]
    if stopped:
        lines = [f"  {job.log}: {_last_line(job.log)}" for job in stopped]
        raise CrespError("\n".join([f"{len(stopped)} jobs did not finish. The same command tries them again.", *lines]))
    if failed := [f"{job.path.name} ({', '.join(job.failed_seeds())})" for job in jobs if job.failed_seeds()]:
        raise SeedFailure(f"Seeds failed in {'; '.join(failed)}. Each run.json has the reason.")


def _last_line(log: Path) -> str:
    return (log.read_text(errors="replace") if log.exists() else "").strip().rpartition("\n")[2]
