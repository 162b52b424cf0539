"""The examples of docs/extending.md, each in a file of its own, through every command."""

import re
import shutil

import flax.linen as nn
import jax
import numpy as np
import pytest
import runs
from helpers import assert_close, random_batch, tiny, tiny_flags

import crespjax
from crespjax import cli
from crespjax.agent.wiring import Agent
from crespjax.errors import SettingError
from crespjax.fast.tuning import tuning_for
from crespjax.runs.directory import RunDirectory
from crespjax.runs.storage import checkpoints
from crespjax.training.preparation import prepare


@pytest.fixture
def examples(tmp_path, monkeypatch):
    page = (runs.ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
    for source, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", page, re.S):
        (tmp_path / name).write_text(source, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    return tmp_path


OWN = {
    "network__encoder": "strided.py:Strided",
    "network__encoder_options__filters": 4,
    "augment__strong": "cutout.py:cutout",
    "augment__strong_options__size": 5,
    "auxiliary__objective": "reward_prediction.py:RewardPrediction",
    "auxiliary__length": 1,
    "auxiliary__learning_rate": 0.001,
    "auxiliary__weight": 2.0,
    "learner__n_step": 3,
    "train__steps": 2000,
    "checkpoint__every": 1350,
    "eval__every": 0,
}
SWEEP = ["sweep", "--methods", "drq", "--seeds", "0", "1", "--seeds-per-job=2", "--workdir=sweep"]
SWEEP += tiny_flags("drq", **OWN)[1:]


@pytest.mark.exhaustive
def test_an_encoder_an_augmentation_and_an_objective_from_outside_go_through_every_command(examples):
    assert cli.main(SWEEP) == 0
    (run,) = (examples / "sweep").glob("drq-*")
    state = runs.final_state(run)
    assert state["state.params.convolutions.params.Conv_2.kernel"].shape == (2, 3, 3, 4, 4)
    assert float(runs.rows(run, "metrics.csv")[-1]["reward_error"]) > 0

    resumed = RunDirectory(shutil.copytree(run, examples / "resumed"))
    checkpoints.remove(checkpoints.saved(resumed.checkpoints)[0])
    resumed.update_record(status="running")
    crespjax.train(tiny("drq", seeds=(0, 1), **OWN), resumed.path)
    runs.assert_same_run(resumed.path, run)

    scores = {
        int(row["seed"]): float(row["return"])
        for row in runs.rows(crespjax.report(run), "seeds.csv")
        if row["env"] == "test"
    }
    assert crespjax.evaluate(run, episodes=2) == pytest.approx(scores, 1e-3)
    assert len({row["state_error"] for row in crespjax.probe(run, transitions=500)}) == 2


def test_a_dry_run_traces_the_update_and_names_the_line_that_fails(examples, capsys):
    path = examples / "reward_prediction.py"
    path.write_text(path.read_text().replace("batch.rewards", "batch.reward"))
    assert cli.main([*SWEEP, "--dry-run"]) == 2
    assert re.search(r"reward_prediction\.py, line \d+: AttributeError.*'reward'", capsys.readouterr().err)


def test_an_encoder_that_has_not_opted_in_sees_each_view_whole(examples):
    agent, images = Agent(tiny("drq", **OWN), 1, tuning_for("cpu")), random_batch().observation
    key = jax.random.PRNGKey(0)
    params = jax.jit(agent.init)(key, images)
    expected = [
        agent.encoder.apply(params["convolutions"], np.float32(view)) for view in agent.shift.images(images, key)
    ]
    assert_close(jax.jit(agent.views)(params, images, key), expected)


class WithStatistics(nn.Module):
    @nn.compact
    def __call__(self, images):
        return nn.BatchNorm(use_running_average=True)(images)


def test_an_encoder_with_state_beyond_its_parameters_is_refused():
    agent = Agent(tiny(network__encoder=f"{__name__}:WithStatistics"), 1, tuning_for("cpu"))
    with pytest.raises(SettingError, match="keeps batch_stats"):
        jax.eval_shape(agent.init, jax.random.PRNGKey(0), random_batch().observation)


def test_the_other_examples_work(examples):
    config = tiny(
        env__task="inverted_pendulum.py:make",
        env__distraction="none",
        env__action_repeat=1,
        network__encoder="wide.py:Wide",
        env__image_size=32,
    )
    experiment, benchmark, *_ = prepare(config)
    assert (benchmark.action_size, Agent(experiment.config, 1, tuning_for("cpu")).shift.stride) == (1, 4)
