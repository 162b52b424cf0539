import shutil

import pytest
import runs
from helpers import tiny

import crespjax
from crespjax.envs import startup
from crespjax.runs.directory import RunDirectory
from crespjax.runs.storage import checkpoints
from crespjax.settings.loading import override
from crespjax.training import run

NAMES = sorted(path.stem for path in (runs.ROOT / "configs").glob("[!_]*.py"))


@pytest.fixture(scope="module")
def prepared():
    return {}


@pytest.fixture(autouse=True)
def repeated_work_is_skipped(prepared, monkeypatch):
    """Most configs have the same environments, and a config's two runs the same compiled functions."""
    prepare, group, groups = startup.prepare_benchmark, run.Group, {}

    def memo(cache, key, function, *arguments):
        return cache[key] if key in cache else cache.setdefault(key, function(*arguments))

    monkeypatch.setattr(startup, "prepare_benchmark", lambda c: memo(prepared, f"{c.env}{c.eval}", prepare, c))
    monkeypatch.setattr(run, "Group", lambda *arguments: memo(groups, 0, group, *arguments))


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("name", "changes"), [*((name, {}) for name in NAMES), ("crespt_fast", {"network__encoder": "framewise"})]
)
def test_two_seeds_train_and_a_resume_from_half_way_ends_the_same(name, changes, tmp_path, images, dmcgb, monkeypatch):
    monkeypatch.setattr("crespjax.replay.overlays.BANK_UPDATES", 4)
    data = {"data__images": images, "data__dmcgb": dmcgb, "data__allow_partial": True}
    budget = {"train__steps": 1500, "train__init_steps": 10, "train__log_every": 500, "checkpoint__every": 850}
    budget["train__update_after"] = 500
    config = tiny(name, seeds=(0, 1), eval__every=0, eval__final_episodes=0, **budget, **data, **changes)
    crespjax.train(config, tmp_path / "whole")

    resumed = RunDirectory(shutil.copytree(tmp_path / "whole", tmp_path / "resumed"))
    checkpoints.remove(checkpoints.saved(resumed.checkpoints)[0])
    resumed.update_record(status="running")
    assert [path.name for path in checkpoints.saved(resumed.checkpoints)] == ["0000000017"]
    crespjax.train(config, resumed.path)
    runs.assert_same_run(resumed.path, tmp_path / "whole", tables=["metrics.csv"])

    first, second = runs.rows(resumed.path, "metrics.csv")[-2:]
    assert (
        int(first["updates"])
        == 20 * config.learner.updates_per_step
        == runs.final_state(resumed.path)["state.updates"][0]
    )
    assert first["critic_loss"] != second["critic_loss"]
    has_objective = config.auxiliary.objective != "none"
    assert ("auxiliary_loss" in first) == has_objective
    assert (float(first.get("auxiliary_step_size", 0)) > 0) == (has_objective and not config.learner.auxiliary_share)


def test_the_light_recipe_follows_its_rules_unless_a_setting_is_given():
    config = crespjax.get_config("crespt_fast")

    def rules():
        learner = config.learner
        return config.env.action_repeat, learner.updates_per_step, learner.n_step, learner.dynamics_share

    assert rules() == (8, 2, 2, 1.5) and config.network.encoder == "light"
    override(config, {"env.task": "finger_spin", "env.distraction": "background"})
    assert rules() == (2, 1, 3, 0) and config.network.encoder == "framewise"
    override(config, {"env.distraction": "color", "learner.n_step": "1", "learner.dynamics_share": "0"})
    assert rules() == (2, 1, 1, 0)


@pytest.mark.parametrize(
    ("task", "light", "quick"),
    [("walker_stand", 2, 4), ("cheetah_run", 4, 4), ("cartpole_swingup", 8, 8), ("gym:Pendulum-v1", 1, 1)],
)
def test_the_settings_that_follow_the_action_repeat_follow_each_configs_own(task, light, quick):
    for name, repeat in {"crespt_fast": light, "quick": quick}.items():
        config = crespjax.get_config(name)
        override(config, {"env.task": task})
        assert (config.env.action_repeat, config.auxiliary.spread) == (repeat, 2 / repeat)
