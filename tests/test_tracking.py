import json

import numpy as np
import pytest
import runs
import wandb
from wandb.proto.wandb_internal_pb2 import Record

import crespjax

SETTINGS = {"wandb__mode": "offline", "train__steps": 2000, "eval__every": 1000}


def records(path):
    """A .wandb file is a LevelDB log: after a 7-byte header, chunks with 7-byte headers in blocks of 32 KiB."""
    data, position, message = path.read_bytes(), 7, b""
    while position + 7 <= len(data):
        size, kind = int.from_bytes(data[position + 4 : position + 6], "little"), data[position + 6]
        message += data[position + 7 : position + 7 + size]
        position += 7 + size
        if -position % 32768 < 7:
            position += -position % 32768
        if kind in (1, 4):  # A whole message, or its last chunk.
            yield Record.FromString(message)
            message = b""


@pytest.mark.exhaustive
def test_each_seed_has_one_grouped_run_that_a_resume_continues(tmp_path):
    for steps in (2000, 3000):
        runs.finish(runs.flags(tmp_path, **SETTINGS | {"train__steps": steps}))
    identifier = json.loads((tmp_path / "run.json").read_text())["id"]
    for seed in (5, 6):
        files = sorted(tmp_path.glob(f"wandb/offline-run-*/run-{identifier}-{seed}.wandb"))
        every = [record for path in files for record in records(path)]
        started = [record.run for record in every if record.HasField("run")]
        assert (len(files), {run.run_group for run in started}) == (2, {f"{tmp_path.name}-{identifier}"})
        assert started[-1].resume  # Without which syncing it would replace the first part.
        assert {item.key: item.value_json for item in started[0].config.update}["seed"] == str(seed)
        points = [{item.key or item.nested_key[0]: item.value_json for item in each.history.item} for each in every]
        logged = [(point["env_step"], point["train_return"]) for point in points if "train_return" in point]
        assert logged == [(row["env_step"], row["train_return"]) for row in runs.rows(tmp_path, "metrics.csv", seed)]
        assert {point["env_step"] for point in points if "periodic/test_return" in point} == {"1000", "2000", "3000"}
    assert len(list(tmp_path.glob("wandb/offline-run-*/files/media/videos/*.mp4"))) == 2


@pytest.mark.exhaustive
def test_a_wandb_failure_does_not_stop_training(tmp_path, monkeypatch, capsys):
    def fail(**options):
        raise wandb.Error("no connection")

    monkeypatch.setattr(wandb, "init", fail)
    assert list(crespjax.train(runs.config(**SETTINGS), tmp_path)["test"]) == [5, 6]
    assert capsys.readouterr().out.count("wandb failed (no connection)") == 1


@pytest.mark.exhaustive
def test_after_a_kill_each_tracker_has_every_point_once(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    flags = runs.flags(tmp_path, wandb__mode="offline", tensorboard__enabled=True, checkpoint__every=5000)
    with runs.launched(flags) as process:
        runs.wait_for_step(process, tmp_path, 9000)
    runs.finish([f"--workdir={tmp_path}"])
    for seed in (5, 6):
        reader = EventAccumulator(str(tmp_path / "tensorboard" / f"seed_{seed}"), purge_orphaned_data=False).Reload()
        rows = runs.rows(tmp_path, "metrics.csv", seed)
        for name in rows[0].keys() - {"seed", "env_step", "seconds"}:
            expected = [(int(row["env_step"]), np.float32(row[name])) for row in rows if row[name]]
            assert [(each.step, each.value) for each in reader.Scalars(name)] == expected != []
        assert [each.step for each in reader.Scalars("periodic/test_return")] == [3000, 6000, 9000, 12000]
        every = [each for path in tmp_path.glob(f"wandb/offline-run-*/run-*-{seed}.wandb") for each in records(path)]
        points = [{item.key or item.nested_key[0]: item.value_json for item in each.history.item} for each in every]
        steps = [point["env_step"] for point in points if "updates" in point]
        assert len(steps) == len(set(steps)) and "12000" in steps
