import os
import re
import signal
import subprocess
import sys

import jax
import numpy as np
import psutil
import pytest
import runs
import submitit
from helpers import tiny_flags

from crespjax import cli
from crespjax.runs import manifest
from crespjax.runs.directory import RunDirectory
from crespjax.runs.storage import checkpoints
from crespjax.sweep import local, slurm, tracing
from crespjax.sweep.costs import Cost
from crespjax.sweep.grid import expand, read_grid
from crespjax.sweep.jobs import plan_jobs, write_manifest

GRID = [
    *("--methods", "sac", "drq", "--tasks", "cartpole_swingup", "cartpole_balance", "--seeds", "0", "1"),
    "--seeds-per-job=2",
    *tiny_flags("sac", train__steps=6000, eval__every=3000, checkpoint__every=2000)[1:],
]


def jobs_in(folder):
    return [folder / name for name in manifest.read(folder)]


def plan(folder, seeds_per_job=6, **axes):
    return plan_jobs(expand({key.replace("__", "."): values for key, values in axes.items()}), folder, seeds_per_job)


@pytest.mark.exhaustive
def test_a_grid_stopped_and_killed_half_way_finishes_without_repeating_work(tmp_path, capsys):
    command = ["sweep", *GRID, "--parallel=1", f"--workdir={tmp_path}"]

    def stop_after_a_checkpoint(job, stop):
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
        with subprocess.Popen([sys.executable, "-m", "crespjax", *command], **options) as process:
            runs.wait_until(lambda: jobs_in(tmp_path) and checkpoints.saved(jobs_in(tmp_path)[job] / "checkpoints"))
            family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
            stop(family)
            errors = process.communicate()[1]
        runs.wait_until(lambda: runs.all_ended(family), 30)
        return process.returncode, errors

    ctrl_c = stop_after_a_checkpoint(0, lambda family: os.killpg(family[0].pid, signal.SIGINT))
    message = "Interrupted. The jobs are saved. The same command goes on with the sweep.\n"
    assert ctrl_c == (130, message)
    assert stop_after_a_checkpoint(1, lambda family: family[0].terminate()) == (143, message)
    stop_after_a_checkpoint(2, lambda family: os.killpg(family[0].pid, signal.SIGKILL))
    assert cli.main([*command, "--status"]) == 0
    assert capsys.readouterr().out.splitlines()[-1] == "2 finished, 1 stopped, 1 not started"
    before = [runs.contents(path) for path in jobs_in(tmp_path)[:2]]

    assert cli.main([*command, "--discard-replay"]) == 0
    assert [(path / "checkpoints" / "replay").exists() for path in jobs_in(tmp_path)] == [False] * 4
    assert "4 jobs with 8 seeds, of which 2 with 4 are to be run" in capsys.readouterr().out
    kept = [{path: data for path, data in each.items() if path.parent.name != "replay"} for each in before]
    assert [runs.contents(path) for path in jobs_in(tmp_path)[:2]] == kept
    logs = [(tmp_path / "logs" / f"{path.name}.log").read_text() for path in jobs_in(tmp_path)]
    assert [(log.count("Saved at"), log.count("Resuming from")) for log in logs] == [(1, 1), (1, 1), (0, 1), (0, 0)]
    seeds = runs.rows(tmp_path / "report", "seeds.csv")
    assert (len(seeds), {row["status"] for row in seeds}) == (16, {"finished"})
    assert (tmp_path / "report" / "index.html").read_text().count("data:video/mp4") == 4

    # A budget that rounds up to the same agent steps is the same budget.
    for steps, count in ((5999, "4 finished"), (6001, "4 stopped")):
        assert cli.main([*command, f"--config.train.steps={steps}", "--status"]) == 0
        assert capsys.readouterr().out.splitlines()[-1] == count

    assert cli.main([*command, "--config.train.steps=7000"]) == 2
    assert "is gone, as after `clean`" in capsys.readouterr().err

    # As if the user had edited a config file since: finished jobs must not pass for the new ones.
    stored = jobs_in(tmp_path)[1] / "config.json"
    stored.write_text(stored.read_text().replace('"discount": 0.99', '"discount": 0.9'))
    assert cli.main(command) == 2
    assert "learner.discount: 0.9 there, 0.99 now" in capsys.readouterr().err
    assert cli.main([*command, "--status"]) == 0
    status = capsys.readouterr().out
    assert [line.endswith("differs from the grid") for line in status.splitlines()[:4]] == [False, True, False, False]
    assert "learner.discount: 0.9 there, 0.99 now" in status


@pytest.mark.parametrize(
    ("name", "jobs", "seeds"),
    [
        ("table1", 204, 1224),
        ("table2", 180, 1080),
        ("table4", 16, 48),
        ("figure7", 40, 120),
        ("figure9", 22, 66),
        ("figure10", 14, 42),
        ("figure13", 7, 14),
        ("dmcgb", 15, 75),
        ("fast_short", 6, 18),
        ("fast_color", 6, 18),
        ("fast_ablations", 4, 20),
        ("fast_video", 2, 6),
        ("fast_dmcgb", 2, 6),
        ("small", 6, 18),
        ("evidence", 5, 18),
        ("drq_pairs", 4, 12),
    ],
)
def test_shipped_grids_expand(name, jobs, seeds, tmp_path):
    planned = plan_jobs([point for block in read_grid(name) for point in expand(block)], tmp_path, 6)
    assert (len({job.path for job in planned}), sum(len(job.config.seeds) for job in planned)) == (jobs, seeds)


@pytest.mark.exhaustive
def test_a_dry_run_counts_names_missing_data_and_writes_nothing(tmp_path, capsys):
    assert cli.main(["sweep", "table4", "--dry-run", "--update-ms=10", f"--workdir={tmp_path}/new"]) == 0
    output = capsys.readouterr().out
    # 48 seeds of 62,500 agent steps, 1,000 of them random, and 700 evaluation episodes of 125.
    assert "2,952,000 updates and 7,200,000 rendered frames" in output
    assert "8.2 device-hours" in output
    assert output.count("Not ready: This distraction needs background clips") == 1
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tabel1", "Did you mean 'table1'?"),
        ("--tasks walker_walk", "names no method"),
        ("--methods crespt drq --vary auxiliary.length 1 2", "for drq: Unknown setting 'auxiliary.length'"),
        ("--methods drq --vary learner.batch_size", "has no values"),
        ("--methods drq --tasks walker_walk walker_wlak", "Did you mean 'walker_walk'?"),
        ("--methods crespt --vary auxiliary.blocks 3 0", "auxiliary.blocks=0 is out of range"),
        (
            " ".join(["--methods drq", *(f"--vary learner.{key} 1 2 3 4 5 6 7 8 9 10" for key in "abcdef")]),
            "1,000,000 combinations",
        ),
        ("--methods drq --distractions color background", "needs background clips"),
        ("fast_short --tasks cartpole_swingup", "both 100,000 and 200,000 steps"),
    ],
)
def test_a_mistake_anywhere_in_a_grid_starts_nothing(arguments, message, tmp_path, capsys):
    assert cli.main(["sweep", *arguments.split(), f"--workdir={tmp_path}/new"]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


def test_a_grid_file_as_windows_saves_it_with_a_config_beside_it(tmp_path):
    (tmp_path / "mine.py").write_text((runs.ROOT / "configs" / "drq.py").read_text())
    text = 'config = "mine.py"\nname = "née"\neval.modes = ["color_easy"]\n[env]\ndynamic = [true, false]\n'
    (tmp_path / "grid.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    (block,) = read_grid(str(tmp_path / "grid.toml"))
    found = [(each.config.name, each.config.eval.modes, each.config.env.dynamic) for each in expand(block)]
    assert found == [("née", ("color_easy",), True), ("née", ("color_easy",), False)]


def test_a_grid_that_grows_keeps_its_jobs(tmp_path):
    first = plan(tmp_path, 2, config=["cresp"], seeds=[0, 1, 2])
    write_manifest(tmp_path, first)
    for job in first:
        job.path.mkdir()
    grown = plan(tmp_path, config=["cresp"], seeds=[0, 1, 2, 3, 4], auxiliary__length=[5, 1], train__steps=[10**6])
    assert [job.config.seeds for job in grown] == [(0, 1), (2,), (3, 4), (0, 1, 2, 3, 4)]
    assert [job.path for job in grown[:2]] == [job.path for job in first]
    assert len({job.path for job in plan(tmp_path, config=["sac"], train__steps=[10**5, 10**6])}) == 2


@pytest.mark.parametrize(("room", "most"), [(100, 3), (25, 2), (5, 1)])
def test_local_jobs_stay_within_the_devices_and_the_memory(room, most, tmp_path, monkeypatch):
    running, seen = {}, []

    class Submitted:
        def __init__(self, training):
            self.card = training.variables["CUDA_VISIBLE_DEVICES"]
            assert self.card not in running
            running[self.card] = self
            seen.append(len(running))

        def done(self):
            return running.pop(self.card) is self

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,GPU-ab,7")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 0, "gpu 3\n"))
    monkeypatch.setattr(local.host, "free_memory", lambda: room)
    monkeypatch.setattr(local.submitit.LocalExecutor, "submit", lambda _, training: Submitted(training))
    local.run(plan(tmp_path, 1, config=["sac"], seeds=[0, 1, 2, 3]), [Cost(0, 0, 0, 10)] * 4, tmp_path, None)
    assert (len(seen), max(seen)) == (4, most)


@pytest.mark.exhaustive
def test_a_job_that_fails_is_named_with_its_error(tmp_path, capsys):
    (job,) = plan(tmp_path, config=["sac"])
    job.path.mkdir()
    (job.path / "thesis.tex").write_text("Not a run.")
    assert cli.main(["sweep", "--methods", "sac", f"--workdir={tmp_path}"]) == 1
    assert "is neither a run nor an empty folder" in capsys.readouterr().err


def test_a_jobs_folder_says_what_varies_where_that_is_short(tmp_path):
    jobs = plan(tmp_path, config=["crespt"], auxiliary__cosine_weight=[0.1, 0.25])
    assert [job.path.name.split("-")[3] for job in jobs] == ["cosine_weight=0.1", "cosine_weight=0.25"]
    jobs = plan(tmp_path, config=["crespt"], data__images=["a/b", "a b"])
    assert all(re.fullmatch(r"crespt-cartpole_swingup-color2-[0-9a-f]{8}-seeds_0", job.path.name) for job in jobs)


def test_jobs_that_share_a_card_share_its_memory(monkeypatch):
    for name in (*local.MEMORY_SHARE, "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 0, "gpu 2\n"))
    found = [(slot["CUDA_VISIBLE_DEVICES"], float(slot["XLA_CLIENT_MEM_FRACTION"])) for slot in local.slots(3)]
    assert found == [("0", 0.375), ("1", 0.75), ("0", 0.375)]


@pytest.mark.parametrize(("parallel", "most", "threads"), [(None, 100, "11111111"), (None, 3, "333"), (2, 100, "44")])
def test_jobs_share_out_the_cores(parallel, most, threads, monkeypatch):
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 0, "cpu 1\n"))
    monkeypatch.setattr(local.processes, "usable_cores", lambda: 8)
    assert [slot["PJRT_NPROC"] for slot in local.slots(parallel, most)] == list(threads)


@pytest.mark.parametrize(
    ("platform", "cores", "parallel", "expected"),
    [("cpu", 3, None, 1), ("cpu", 2, None, 6), ("cpu", 8, 2, 6), ("cpu", 2, 3, 1), ("gpu", 8, None, 6)],
)
def test_seeds_get_a_job_each_where_cores_would_have_none(platform, cores, parallel, expected, monkeypatch):
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 0, f"{platform} 1\n"))
    monkeypatch.setattr(local.processes, "usable_cores", lambda: cores)
    assert (
        local.default_seeds_per_job(list(expand({"config": ["sac", "drq"], "seeds": [0, 1, 2]})), parallel) == expected
    )


def test_a_resumed_job_keeps_its_number_of_threads(copied_run):
    (job,) = plan(copied_run.parent, config=["sac"])
    assert local._earlier_threads(job) == {}
    job.path, directory = copied_run, RunDirectory(copied_run)
    directory.update_record(starts=[directory.record()["starts"][-1] | {"threads": "3"}])
    assert local._earlier_threads(job) == {"PJRT_NPROC": "3"}


def test_operations_are_counted_through_loops():
    def function(images, kernel, matrix):
        maps = jax.lax.conv(images, kernel, (1, 1), "VALID")  # [2, 5, 6, 6], each from 3·3·4 products.
        return jax.lax.map(lambda row: row @ matrix, maps)

    program = jax.make_jaxpr(function)(np.ones((2, 4, 8, 8)), np.ones((5, 4, 3, 3)), np.ones((6, 7)))
    assert tracing._operations(program.jaxpr) == 2 * (360 * 36 + 360 * 7)


@pytest.mark.exhaustive
def test_a_dry_run_times_a_job_on_this_machine(tmp_path, capsys):
    options = ["--methods", "sac", *tiny_flags("sac")[1:], "--tasks", "cartpole_swingup", f"--workdir={tmp_path}/new"]
    assert cli.main(["sweep", *options, "--dry-run"]) == 0
    assert re.search(r"Timing  sac-cartpole.*\nTime .* hours of updates .* ms a frame", capsys.readouterr().out)
    assert not (tmp_path / "new").exists()


def test_srun_is_told_its_cores(tmp_path, monkeypatch):
    scripts = []
    monkeypatch.setattr(submitit.SlurmExecutor, "affinity", classmethod(lambda _: 1))
    monkeypatch.setattr(
        submitit.SlurmExecutor,
        "submit_array",
        lambda executor, _: scripts.append(executor._make_submission_file_text("", "")) or [],
    )
    slurm.submit([], [Cost(0, 0, 0, 1)], tmp_path, ["cpus-per-task=5"])
    (command,) = [line for line in scripts[0].splitlines() if line.startswith("srun")]
    assert "--cpus-per-task=5" in command
