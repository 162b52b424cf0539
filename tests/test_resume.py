import errno
import os
import shutil
import signal
import time
import unittest.mock

import jax
import numpy as np
import orbax.checkpoint as orbax
import psutil
import pytest
import runs
from helpers import assert_close

import crespjax
from crespjax.analysis.report.results import load
from crespjax.errors import CrespError, SettingError
from crespjax.fast.tuning import tuning_for
from crespjax.replay import journal
from crespjax.replay.experience import HostFrames
from crespjax.runs.storage import checkpoints
from crespjax.sweep.jobs import Job
from crespjax.training import group
from crespjax.training.loop import Loop

KILLS = int(os.environ.get("CRESPJAX_TEST_KILLS", "4"))
bitwise = pytest.mark.skipif(jax.default_backend() != "cpu", reason="Only CPUs repeat a computation bit for bit.")


@bitwise
@pytest.mark.exhaustive
def test_a_run_killed_again_and_again_then_extended_equals_an_uninterrupted_one(reference_run, tmp_path):
    random, inside_a_write = np.random.default_rng(0), 0
    for budget, (low, high) in ((6_350, (1_000, 5_000)), (12_000, (7_000, 11_000))):
        arguments = runs.flags(tmp_path, train__steps=budget)
        for number, env_step in enumerate(np.sort(random.integers(low, high, KILLS // 2))):
            with runs.launched(arguments) as process:
                # A resume first rewrites the table, whose old rows must not count as progress.
                started = time.time()
                runs.wait_until(lambda t=started: any(p.stat().st_mtime > t for p in tmp_path.glob("metrics.csv")))
                runs.wait_for_step(process, tmp_path, env_step)
                workers = psutil.Process(process.pid).children()
                if number % 2:
                    runs.wait_until((tmp_path / "checkpoints" / "partial").exists)
                time.sleep(random.uniform(0, 0.02 if number % 2 else 0.1))
                process.kill()
                assert process.wait() == -signal.SIGKILL
            inside_a_write += (tmp_path / "checkpoints" / "partial").exists()
            runs.wait_until(lambda workers=workers: workers and runs.all_ended(workers), seconds=10)
        crespjax.train(runs.config(train__steps=budget), tmp_path)
    assert inside_a_write
    runs.assert_same_run(tmp_path, reference_run)
    assert ",6350,final," in (tmp_path / "eval_at_6350.csv").read_text()


@bitwise
@pytest.mark.exhaustive
def test_signals_and_lost_workers_stop_a_run_that_then_resumes(reference_run, tmp_path):
    arguments = runs.flags(tmp_path)
    for env_step, number in ((2000, signal.SIGINT), (5000, signal.SIGTERM)):
        with runs.launched(arguments) as process:
            runs.wait_for_step(process, tmp_path, env_step)
            workers = psutil.Process(process.pid).children()
            for each in [process, *workers * (number == signal.SIGTERM)]:  # Slurm signals every process.
                each.send_signal(number)
            _, errors = process.communicate(timeout=60)
        saved = 50 * int(checkpoints.saved(tmp_path / "checkpoints")[0].name)
        assert errors == f"Interrupted. Saved at step {saved:,}. The same command resumes the run.\n"
        assert (process.returncode, saved >= env_step, runs.all_ended(workers)) == (128 + number, True, True)

    with runs.launched(arguments) as process:
        runs.wait_for_step(process, tmp_path, 7000)
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(SettingError, match="Another process is training"):
            crespjax.train(runs.config(), tmp_path)
        workers = psutil.Process(process.pid).children()
        workers[0].kill()
        process.send_signal(signal.SIGCONT)
        _, errors = process.communicate(timeout=60)
    assert errors.startswith("Error: An environment worker died with status -9")
    assert (process.returncode, runs.all_ended(workers)) == (1, True)
    crespjax.train(runs.config(), tmp_path)
    runs.assert_same_run(tmp_path, reference_run)


@bitwise
@pytest.mark.exhaustive
def test_a_group_that_updates_its_seeds_in_turn_resumes_exactly(tmp_path, monkeypatch):
    """The form that a CPU takes at the paper's sizes, and never at the tests'."""
    monkeypatch.setattr(group, "usual_tuning", lambda *_: tuning_for("cpu", seeds=2, batch_pixels=128 * 84**2))
    for name, budgets in (("whole", [3_000]), ("parts", [1_700, 3_000])):
        for budget in budgets:
            crespjax.train(runs.config(train__steps=budget, eval__every=0, eval__final_episodes=0), tmp_path / name)
    runs.assert_same_run(tmp_path / "parts", tmp_path / "whole", tables=["metrics.csv"])


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def largest_file(folder):
    return max((path for path in folder.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)


DAMAGE = {
    "a flipped bit in the arrays": lambda newest: flip_a_byte(largest_file(newest / "arrays")),
    "a flipped bit in the progress": lambda newest: flip_a_byte(newest / "progress.json"),
    "truncated arrays": lambda newest: os.truncate(largest_file(newest / "arrays"), 100),
    "no arrays": lambda newest: shutil.rmtree(newest / "arrays"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_found_and_the_checkpoint_before_is_read(damage, copied_run, capsys):
    newest, older = checkpoints.saved(copied_run / "checkpoints")
    DAMAGE[damage](newest)
    assert checkpoints.read_newest(newest.parent, checkpoints.read).progress["step"] == int(older.name)
    assert f"{newest} is damaged" in capsys.readouterr().out
    DAMAGE[damage](older)
    with pytest.raises(CrespError, match=r"Every checkpoint .* is damaged"):
        checkpoints.read_newest(newest.parent, checkpoints.read)


@bitwise
@pytest.mark.exhaustive
def test_a_run_survives_damaged_replay_and_then_a_full_disk(reference_run, copied_run, monkeypatch, capsys):
    flip_a_byte(max((copied_run / "checkpoints" / "replay").iterdir()))
    record = copied_run / "run.json"
    record.write_text(record.read_text().replace("finished", "running"))
    older = checkpoints.saved(copied_run / "checkpoints")[1]
    before = runs.contents(older)

    def full(path, events):
        path.write_bytes(b"PK")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(CrespError, match=r"(?s)No space left.*intact"):
        patch.setattr(journal, "write_segment", full)
        crespjax.train(runs.config(), copied_run)
    assert "is damaged (Bad CRC" in capsys.readouterr().out
    assert (checkpoints.saved(older.parent), runs.contents(older)) == ([older], before)
    aside = {path.name for path in copied_run.glob("checkpoints/damaged/*/*")}
    assert aside == {"0000000240", journal.segment_name(220, 240)}
    crespjax.train(runs.config(), copied_run)
    runs.assert_same_run(copied_run, reference_run)


@pytest.mark.parametrize(
    ("owner", "name", "error", "message"),
    [
        (journal, "read_segment", OSError(errno.EIO, "Input/output error"), "just now"),
        (orbax.StandardCheckpointer, "restore", ValueError("Error reading [os_error_code='5']"), "just now"),
        (HostFrames, "write", jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory"), "ran out of memory"),
    ],
    ids=["replay", "arrays", "device"],
)
def test_a_passing_failure_during_a_restore_stops_and_changes_nothing(
    owner, name, error, message, copied_run, monkeypatch
):
    before = runs.contents(copied_run)
    monkeypatch.setattr(owner, name, unittest.mock.Mock(side_effect=error))
    with pytest.raises(CrespError, match=message):
        crespjax.train(runs.config(train__steps=13_000, replay__location="host"), copied_run)
    assert runs.contents(copied_run) == before


def test_a_stopped_extension_keeps_the_finished_policy_and_scores_and_the_users_table(
    copied_run, reference_run, monkeypatch
):
    table = copied_run / "eval.csv"
    table.write_text(edited := table.read_text().replace("return\n", "return,note\n"))
    monkeypatch.setattr(Loop, "_log", lambda loop: loop._env_step == 15_000 and loop._signals.append(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        crespjax.train(runs.config(train__steps=20_000), copied_run)
    assert min(int(path.name) for path in checkpoints.saved(copied_run / "checkpoints")) > 240
    assert [path.read_text() for path in copied_run.glob("eval_edited_*.csv")] == [edited]

    frames = np.random.default_rng(0).integers(0, 256, (3, 16, 16, 3), np.uint8)
    finished, kept, newest = (
        crespjax.load_policy(run, 5, step)(frames)
        for run, step in ((reference_run, None), (copied_run, 12_000), (copied_run, None))
    )
    assert finished == kept != newest
    with pytest.raises(SettingError, match=r"no policy at step 7\. It has \[3000, 6000, 9000, 12000, "):
        crespjax.load_policy(copied_run, 5, 7)
    results, _ = load([copied_run])
    assert [(each.settings["train.steps"], each.problem[:10]) for each in results[::2]] == [
        (12_000, ""),
        (20_000, "unfinished"),
    ]
    assert results[0].scores == load([reference_run])[0][0].scores

    job = Job(runs.config(), copied_run, "", {})
    assert job.state() == "extended"


def test_disk_use_is_bounded_and_no_frame_is_written_twice(reference_run):
    assert [int(path.name) for path in checkpoints.saved(reference_run / "checkpoints")] == [240, 220]
    segments = sorted((reference_run / "checkpoints" / "replay").iterdir())
    assert [path.stem for path in segments] == [
        journal.segment_name(s, min(s + 22, 240))[:-4] for s in range(154, 240, 22)
    ]
    assert sum((journal.read_segment(path)["source"] == journal.TRANSITION).sum() for path in segments) == 2 * (
        240 - 154
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"learner__learning_rate": 0.01}, r"learner.learning_rate: 0.001 there, 0.01 now"),
        ({"train__steps": 5000}, "already at step 12,000"),
    ],
)
def test_another_experiment_is_refused_and_changes_nothing(changes, message, copied_run):
    before = runs.contents(copied_run)
    with pytest.raises(SettingError, match=message):
        crespjax.train(runs.config(**changes), copied_run)
    assert runs.contents(copied_run) == before


def test_a_finished_run_keeps_its_results_even_without_checkpoints(copied_run):
    shutil.rmtree(copied_run / "checkpoints")
    before = runs.contents(copied_run)
    assert list(crespjax.train(runs.config(checkpoint__every=5), copied_run)["test"]) == [5, 6]
    with pytest.raises(SettingError, match="lost its checkpoints"):
        crespjax.train(runs.config(train__steps=13_000), copied_run)
    assert runs.contents(copied_run) == before


@bitwise
@pytest.mark.exhaustive
def test_a_run_moves_between_four_devices_and_one(tmp_path):
    """Seven seeds do not divide over four devices, whose replay is sharded too."""
    settings = {"name": "sac", "seeds": tuple(range(7)), "eval__every": 0, "eval__final_episodes": 0}
    for steps, devices in ((1150, 4), (1300, 1), (1450, 4)):
        arguments = runs.flags(tmp_path / "moved", train__steps=steps, replay__location="device", **settings)
        output = runs.finish(arguments, JAX_NUM_CPU_DEVICES=str(devices))
        assert output.startswith("Device: 4 x cpu" if devices == 4 else "Device: cpu")
        assert ("Resuming" in output) == (steps > 1150)
    crespjax.train(runs.config(train__steps=1450, **settings), tmp_path / "whole")
    assert_close(runs.final_state(tmp_path / "moved")["state.updates"], np.full(7, 9))
    moved, whole = (
        {k: x for k, x in runs.final_state(tmp_path / n).items() if ".params." in k} for n in ("moved", "whole")
    )
    assert_close(moved, whole, 1e-3)
