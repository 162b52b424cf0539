"""Needs a real Slurm: see start_slurm.sh."""

import contextlib
import os
import subprocess

import psutil
import pytest
import runs
from test_sweep import GRID, jobs_in

from crespjax import cli
from crespjax.runs import manifest

pytestmark = pytest.mark.skipif("CRESPJAX_TEST_SLURM" not in os.environ, reason="Run it under tests/start_slurm.sh.")


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@contextlib.contextmanager
def held_until_logged(workdir, job, message):
    """A tiny job would finish before Slurm acts, so its workers are paused meanwhile."""
    runs.wait_until(lambda: runs.rows(workdir, "metrics.csv"))
    (training,) = [each for each in psutil.process_iter(["cmdline"]) if str(workdir) in (each.info["cmdline"] or [])]
    workers = training.children()
    for worker in workers:
        worker.suspend()
    yield
    runs.wait_until(lambda: message in (workdir.parent / "logs" / "submitit" / f"{job}_0_log.out").read_text())
    for worker in workers:
        with contextlib.suppress(psutil.NoSuchProcess):
            worker.resume()


def test_timed_out_and_preempted_jobs_save_requeue_and_resume(tmp_path, capsys):
    folder = tmp_path / "a sweep"
    command = ["sweep", *GRID, "--config.checkpoint.every=0", f"--workdir={folder}"]
    assert cli.main([*command, "--slurm", "partition=absent"]) == 1
    submit = [*command, "--slurm", "gpus_per_node=0", "cpus_per_task=2", "time=30"]
    assert cli.main(submit) == 0
    ids = [job["slurm_id"] for job in manifest.read(folder).values()]
    assert cli.main(submit) == cli.main([*command, "--status"]) == 0
    assert "of which 0 with 0 are to be run" in capsys.readouterr().out
    assert len(slurm("squeue", "--noheader", "--array").splitlines()) == 4

    first, second, *_ = paths = jobs_in(folder)
    with held_until_logged(first, ids[0], "Caught signal SIGUSR2"):
        slurm("scontrol", "update", f"JobId={ids[0]}", "TimeLimit=2")  # Slurm warns two minutes before the limit.
    runs.wait_until(lambda: slurm("squeue", "--noheader", f"--jobs={ids[0]}", "--format=%T") == "PENDING")
    slurm("scontrol", "update", f"JobId={ids[0]}", "TimeLimit=30")
    with held_until_logged(second, ids[1], "Bypassing signal SIGTERM"):
        slurm("sbatch", "--partition=urgent", "--cpus-per-task=2", "--mem=1G", "--output=/dev/null", "--wrap=true")
    runs.wait_until(lambda: not slurm("squeue", "--noheader"), seconds=280)

    for path in paths:
        log = (folder / "logs" / f"{path.name}.log").read_text()
        assert log.count("Saved at step") == log.count("Resuming from step") == (path in (first, second))
        assert [row["env_step"] for row in runs.rows(path, "metrics.csv", 0)] == [str(1000 * n) for n in range(1, 7)]
    assert cli.main(submit) == 0
    assert (folder / "report" / "index.html").exists()
