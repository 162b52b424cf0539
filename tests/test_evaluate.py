import json
import shutil

import numpy as np
import pytest
import runs
from helpers import write_frames

import crespjax
from crespjax import cli, streams
from crespjax.errors import SettingError
from crespjax.runs.directory import RunDirectory

FORMATS = sorted((runs.ROOT / "tests" / "formats").glob("version_*"))


def final_test_returns(workdir, seed):
    table = runs.rows(workdir, "eval.csv", seed)
    return [float(row["return"]) for row in table if (row["kind"], row["env"]) == ("final", "test")]


def first_final_test_return(workdir, seed, env_step):
    return runs.play(crespjax.load_policy(workdir, seed, env_step), streams.Purpose.FINAL_EPISODE)


def test_a_loaded_policy_earns_the_return_that_training_recorded(reference_run):
    assert first_final_test_return(reference_run, 6, 12_000) == pytest.approx(
        final_test_returns(reference_run, 6)[0], 1e-3
    )
    with pytest.raises(ValueError, match=r"shape \(3, 16, 16, 3\)"):
        crespjax.load_policy(reference_run, 6)(np.zeros((16, 16, 9), np.uint8))


def test_evaluate_needs_no_replay_and_takes_any_distraction(copied_run, davis):
    shutil.rmtree(copied_run / "checkpoints" / "replay")
    returns = crespjax.evaluate(copied_run, episodes=2)
    assert returns == pytest.approx({seed: np.mean(final_test_returns(copied_run, seed)) for seed in (5, 6)}, 1e-3)
    options = ["--seeds", "6", "--distraction=easy", "--strength=0.7", f"--backgrounds={davis}", "--episodes=1"]
    assert cli.main(["evaluate", str(copied_run), *options]) == 0
    output = copied_run / "evaluations" / "002-easy_0.7"
    scene, (row,) = json.loads((output / "scene.json").read_text()), runs.rows(output, "eval.csv")
    assert (scene["color"], scene["camera"], row["seed"]) == (0.7, 0.7, "6")
    assert row["source"] in scene["clips"] == ["bike-packing", "blackswan", "bmx-trees", "breakdance"]
    assert (output / "policy.mp4").stat().st_size > 1000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": [7]}, r"no seed 7. Its seeds are \[5, 6\]"),
        ({"distraction": "colour"}, "Did you mean 'color'"),
        ({"distraction": "none", "strength": 0.2}, "has no strength"),
        ({"strength": 2.0}, "at most 1"),
    ],
)
def test_evaluate_refuses_what_it_cannot_do(options, message, reference_run):
    with pytest.raises(SettingError, match=message):
        crespjax.evaluate(reference_run, **options)


def test_evaluate_refuses_a_test_clip_that_the_run_trained_on(copied_run, tmp_path):
    for number in range(9):
        write_frames(tmp_path / "clips" / str(number), number, 2)
    directory = RunDirectory(copied_run)
    config = directory.config()
    config.data.backgrounds = str(tmp_path / "clips")
    directory.write_config(config)
    directory.update_record(scenes=directory.record()["scenes"] | {"train": [{"clips": list("012345")}]})
    with pytest.raises(SettingError, match="trained on 5"):
        crespjax.evaluate(copied_run, distraction="easy")


def test_a_folder_that_is_no_run_or_a_newer_format_is_refused(tmp_path):
    with pytest.raises(SettingError, match="not a readable run directory"):
        crespjax.load_policy(tmp_path, 0)
    (tmp_path / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(SettingError, match="Upgrade crespjax"):
        crespjax.load_policy(tmp_path, 0)


@pytest.mark.parametrize("fixture", FORMATS, ids=lambda path: path.name)
@pytest.mark.exhaustive
def test_every_released_format_opens_and_resumes(fixture, tmp_path):
    """These folders were written by released versions. Never write them again: migrate instead."""
    workdir = shutil.copytree(fixture, tmp_path / "run")
    config, before = RunDirectory(workdir).config(), runs.rows(workdir, "metrics.csv")
    seed, steps = config.seeds[0], config.train.steps
    assert first_final_test_return(workdir, seed, steps) == pytest.approx(final_test_returns(workdir, seed)[0], 0.02)
    config.train.steps = 4000
    crespjax.train(config, workdir, allow_changed_code=True)  # This checkout may be between two releases.
    kept = [row for row in before if int(row["env_step"]) % config.train.log_every == 0]
    assert runs.rows(workdir, "metrics.csv")[: len(kept)] == kept
    assert runs.rows(workdir, "metrics.csv")[-1]["env_step"] == "4000"
    assert {row["env_step"] for row in runs.rows(workdir, "eval.csv")} == {"2000", "4000"}
