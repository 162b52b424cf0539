"""What submitit runs for a job: training in a child process, which saves before the job is requeued."""

import dataclasses
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import submitit

from crespjax.errors import SeedFailure
from crespjax.runs.directory import RunDirectory
from crespjax.sweep.jobs import Job
from crespjax.system import processes

GRACE_SECONDS = 900  # The longest that Slurm is expected to take between its SIGTERM and its SIGKILL.


@dataclasses.dataclass
class Training:
    config: dict[str, Any]
    workdir: Path
    log: Path
    variables: dict[str, str]
    discard_replay: bool
    allow_changed_code: bool

    def __call__(self) -> int:
        """Returns the exit status of training."""
        command = [sys.executable, "-P", "-m", "crespjax.sweep.child", json.dumps(self.config), str(self.workdir)]
        command += ["--allow-changed-code"] * self.allow_changed_code
        with self.log.open("a") as log:
            self._child = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | self.variables)
        while (status := self._child.poll()) is None:  # `wait` would hold a lock that `checkpoint` needs.
            time.sleep(0.1)
        if status in (128 + signal.SIGTERM, -signal.SIGTERM) and submitit.JobEnvironment().cluster == "slurm":
            time.sleep(GRACE_SECONDS)  # Pre-empted, and saved. Slurm requeues only a job that has not ended.
        if self.discard_replay and status in (0, SeedFailure.exit_status):
            shutil.rmtree(RunDirectory(self.workdir).replay, ignore_errors=True)
        return status

    def checkpoint(self) -> submitit.helpers.DelayedSubmission:
        """submitit calls this on Slurm's warning signal, and then requeues what it returns."""
        if child := getattr(self, "_child", None):
            child.terminate()
            child.wait()
        return submitit.helpers.DelayedSubmission(dataclasses.replace(self))


def training_for(job: Job, **variables: str) -> Training:
    job.log.parent.mkdir(parents=True, exist_ok=True)
    variables = processes.inherited_path() | variables
    return Training(job.config.to_dict(), job.path, job.log, variables, job.discard_replay, job.allow_changed_code)
