"""Submitting jobs to Slurm, and asking which are still there."""

import math
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

import submitit

from crespjax.errors import CrespError, SettingError
from crespjax.sweep.costs import Cost
from crespjax.sweep.jobs import Job
from crespjax.sweep.submission import training_for

DEFAULTS = {"time": 240, "gpus_per_node": 1, "cpus_per_task": 8, "signal_delay_s": 120, "array_parallelism": 256}
MOST_TIMEOUTS = 50


def queued(jobs: Sequence[Job]) -> dict[str, str]:
    """The state of each submitted job that Slurm has not finished with, by its id."""
    if not (any(job.slurm_id for job in jobs) and shutil.which("squeue")):  # A sweep may be copied off its cluster.
        return {}
    answer = subprocess.run(
        ["squeue", "--me", "--noheader", "--array", "--format=%i %T"], capture_output=True, text=True
    )
    if answer.returncode:
        raise CrespError(f"squeue failed, so it is unknown which jobs are still queued: {answer.stderr.strip()}")
    return {line.split()[0]: line.split()[1].lower() for line in answer.stdout.splitlines()}


def submit(jobs: Sequence[Job], costs: Sequence[Cost], folder: Path, options: Sequence[str]) -> None:
    """One array. `options` are sbatch's, as NAME=VALUE."""
    if submitit.SlurmExecutor.affinity() < 0:
        raise SettingError("--slurm needs Slurm's commands, and srun is not on the PATH.")
    own, others = dict(DEFAULTS), {"requeue": "True"}
    for option in options:
        name, separator, value = option.partition("=")
        name = name.replace("-", "_")
        if not separator or (name in own and not value.isdigit()):
            raise SettingError(f"--slurm {option}: write NAME=VALUE, with time in whole minutes and counts as numbers.")
        if name in own:
            own[name] = int(value)
        else:
            others[name] = value
    if others.keys() & {"gres", "gpus", "gpus_per_task"} or not own["gpus_per_node"]:
        del own["gpus_per_node"]
    if not any(name.startswith("mem") for name in others):
        others["mem"] = f"{math.ceil(1.25 * max(cost.host_bytes for cost in costs) / 2**30)}G"
    executor = submitit.SlurmExecutor(folder / "logs" / "submitit", max_num_timeout=MOST_TIMEOUTS)
    flags = {name: True if value == "True" else value for name, value in others.items()}
    cores = [f"--cpus-per-task={own['cpus_per_task']}"]  # In Slurm 22.05 to 23.02, srun does not inherit it.
    executor.update_parameters(job_name=folder.name, additional_parameters=flags, srun_args=cores, **own)
    try:
        submitted = executor.submit_array([training_for(job) for job in jobs])
    except submitit.core.utils.FailedJobError as error:
        raise CrespError(f"Slurm refused the jobs: {error}") from error
    for job, each in zip(jobs, submitted, strict=True):
        job.slurm_id = each.job_id
