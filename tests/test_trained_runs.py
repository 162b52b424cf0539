"""What can be done with a run once it is trained: using its policy, starting from it, extending it and cleaning it."""

import shutil
import subprocess
import sys

import jax
import numpy as np
import pytest
import runs
from helpers import tiny

import crespjax
from crespjax import cli
from crespjax.agent.wiring import Agent
from crespjax.errors import SettingError
from crespjax.fast.tuning import Tuning
from crespjax.runs.directory import RunDirectory
from crespjax.runs.storage import policies
from crespjax.training.transfer import inherit

FORMATS = sorted((runs.ROOT / "tests" / "formats").glob("version_*"))
OWN_ENCODER = """
import flax.linen as nn

class Pooled(nn.Module):
    @nn.compact
    def __call__(self, images):
        maps = nn.Conv(4, (3, 3))(images / 255)
        return nn.gelu(nn.LayerNorm()(nn.avg_pool(maps, window_shape=(4, 4), strides=(4, 4))))
"""


def frames(*shape, size=16):
    return np.random.default_rng(0).integers(0, 256, (*shape, 3, size, size, 3), np.uint8)


def test_a_policy_takes_any_leading_axes(reference_run, monkeypatch):
    monkeypatch.setattr("crespjax.policy.MOST_ROWS", 4)
    policy, batch = crespjax.load_policy(reference_run, 5), frames(2, 4)[:, :3]
    for function, size in ((policy, 1), (policy.features, 8), (policy.values, 2)):
        one_by_one = np.array([[function(each) for each in row] for row in batch])
        assert one_by_one.shape == (2, 3, size) and np.ptp(one_by_one, axis=(0, 1)).min() > 0
        np.testing.assert_allclose(function(batch), one_by_one, atol=1e-5)
    np.testing.assert_array_equal(policy.values(batch), policy.values(batch, policy(batch)))
    assert not np.allclose(policy.values(batch), policy.values(batch, -np.sign(policy(batch))))


def test_gymnasium_plays_the_environment_through_shimmy(reference_run):
    pytest.importorskip("tree")  # It has no build for Python 3.15.
    import shimmy

    policy = crespjax.load_policy(reference_run, 5)
    with shimmy.DmControlCompatibilityV0(crespjax.make_environment(policy.config)) as environment:

        def episode(seed):
            (observation, _), rewards, is_over = environment.reset(seed=seed), [], False
            while not is_over:
                assert environment.observation_space.contains(observation)
                observation, reward, _, is_over, _ = environment.step(policy(observation))
                rewards.append(reward)
            return rewards

        assert episode(1) == episode(1) != episode(2)


def test_kept_policies_stay_within_their_bound_and_span_the_run(tmp_path):
    directory, policy = RunDirectory(tmp_path), {"actor": np.zeros((1, 25_000), np.float32)}
    for step in range(1, 101):
        policies.keep_periodic(directory, step, policy, [], limit=10**6)
        assert sum(path.stat().st_size for path in directory.periodic_policies.iterdir()) <= 10**6
    steps = list(policies.in_folder(directory.periodic_policies))
    assert (len(steps), steps[-1]) == (9, 100) and np.diff([0, *steps]).max() <= 2 * 100 / 9


def test_a_seed_inherits_what_fits(reference_run):
    def inherited(action_size=1, **changes):
        return inherit(runs.config(train__init_from=reference_run, **changes), action_size)

    whole, source = inherited(seeds=(6, 7, 8)), policies.read(RunDirectory(reference_run)).params
    for own, row in zip(whole.params, (1, 1, 0), strict=True):
        np.testing.assert_equal(own, jax.tree.map(lambda x, row=row: x[row], source))
    assert whole.has_policy and whole.scenes == inherited().scenes != inherited(train__init_at=3000).scenes
    assert inherited(action_size=2).description["parts"] == ["actor_projection", "convolutions"]
    (shared, _) = inherited(network__shared_projection=True).params
    np.testing.assert_equal(shared["critic_projection"], jax.tree.map(lambda x: x[0], source["actor_projection"]))
    with pytest.raises(SettingError, match=r"another encoder: its env\.image_size is 16"):
        inherited(env__image_size=20)


@pytest.mark.exhaustive
def test_a_frozen_encoder_stays_and_its_source_is_part_of_the_experiment(copied_run, tmp_path):
    settings = {"train__init_from": copied_run, "network__freeze_encoder": True, "env__task": "walker_stand"}
    workdir, settings = tmp_path / "transfer", settings | {"train__steps": 3000}
    crespjax.train(runs.config(**settings), workdir)
    with pytest.raises(SettingError, match="init_from gives other first weights"):
        crespjax.train(runs.config(**settings, train__init_at=3000), workdir)
    source, before = (policies.read(RunDirectory(each)).params for each in (copied_run, workdir))
    shutil.rmtree(copied_run)
    assert cli.main(["train", f"--workdir={workdir}", "--config.train.steps=4000"]) == 0
    after = policies.read(RunDirectory(workdir)).params
    for part in ("convolutions", "actor_projection"):
        np.testing.assert_equal(after[part], source[part])
    for part in ("actor", "critics", "critic_projection"):
        assert not np.array_equal(jax.tree.leaves(after[part])[0], jax.tree.leaves(before[part])[0])


@pytest.mark.exhaustive
def test_a_run_started_from_a_trained_one_begins_at_its_return(tmp_path, optimized):
    task = {"env__task": f"{runs.ROOT}/tests/toy_environments.py:Target", "env__distraction": "none"}
    task |= {"env__action_repeat": 1, "train__init_steps": 200, "train__log_every": 200, "eval__every": 0}
    task |= {"network__hidden": 64, "learner__batch_size": 32, "eval__final_episodes": 0}
    crespjax.train(tiny("sac", **task, train__steps=2000), tmp_path / "a")
    crespjax.train(tiny("sac", **task, train__steps=210, seeds=1, train__init_from=tmp_path / "a"), tmp_path / "b")
    first, second = ([float(row["train_return"]) for row in runs.rows(tmp_path / name, "metrics.csv")] for name in "ab")
    assert first[0] < 0.7 * first[-1]
    assert second[0] == pytest.approx(first[-1], rel=0.1)


@pytest.mark.exhaustive
def test_an_extension_may_evaluate_otherwise(copied_run, dmcgb, tmp_path):
    resume = ["train", f"--workdir={copied_run}"]
    changes = ["--config.eval.final_episodes=1", "--config.eval.modes=color_easy", f"--config.data.dmcgb={dmcgb}"]
    changes += ["--config.data.allow_partial=True"]
    assert cli.main([*resume, *changes]) == 2
    assert cli.main([*resume, *changes, "--config.train.steps=13000"]) == 0
    assert cli.main([*resume, "--config.eval.modes=None", "--config.train.steps=14000"]) == 0
    rows = runs.rows(crespjax.report(copied_run, tmp_path / "report"), "seeds.csv")
    found = {(row["protocol"].split(", ")[2], row["env"]) for row in rows if row["return"] and row["env"] != "train"}
    assert found == {(f"{steps},000 steps", "test") for steps in (12, 13, 14)} | {("13,000 steps", "color_easy")}


def test_a_stored_config_starts_the_same_experiment(reference_run, tmp_path, capsys):
    assert (
        crespjax.get_config(reference_run / "config.json").to_dict() == RunDirectory(reference_run).config().to_dict()
    )
    assert cli.main(["train", f"--config={reference_run / 'run.json'}"]) == 2
    assert cli.main(["train", f"--workdir={tmp_path}"]) == 2
    errors = capsys.readouterr().err
    assert "not a run's config" in errors and "holds no run to resume" in errors


def test_clean_frees_only_what_is_spare_and_only_when_told(reference_run, tmp_path, capsys):
    done, live, stopped, damaged = (shutil.copytree(reference_run, tmp_path / name) for name in "abcd")
    RunDirectory(stopped).update_record(status="running")
    (damaged / "checkpoints" / "0000000240" / "progress.json").write_text("{")
    before, holder = runs.contents(tmp_path), RunDirectory(live)
    spare = crespjax.clean(done)
    assert runs.contents(tmp_path) == before
    holder.claim()
    assert crespjax.clean(tmp_path, delete=True) == spare > 0
    holder.close()
    after = runs.contents(tmp_path)
    assert after.items() < before.items()
    assert all(path.is_relative_to(done / "checkpoints") for path in before.keys() - after.keys())
    assert sum(map(len, before.values())) - sum(map(len, after.values())) == spare
    assert capsys.readouterr().out.count("Left alone") == 3
    assert cli.main(["clean", str(done), "--policies", "--delete"]) == 0
    assert not list(done.glob("policies/**/*.npz"))
    np.testing.assert_equal(runs.final_state(done), runs.final_state(reference_run))


@pytest.mark.exhaustive
@pytest.mark.parametrize("fixture", FORMATS, ids=lambda path: path.name)
def test_older_runs_work_with_the_newer_commands(fixture, tmp_path):
    workdir = shutil.copytree(fixture, tmp_path / "run")
    config = crespjax.get_config(workdir / "config.json")
    assert cli.main(["train", f"--workdir={workdir}", "--allow-changed-code"]) == 0
    assert crespjax.clean(workdir, delete=True) > 0
    rows = crespjax.evaluate_all(workdir, strengths=[0, 0.3], episodes=1, allow_changed_code=True)
    reported = runs.rows(crespjax.report(workdir), "robustness.csv")
    assert [float(row["return"]) for row in reported] == [row["return"] for row in rows]
    config.train.init_from = str(workdir)
    assert inherit(config, 1).has_policy
    with pytest.raises(SettingError, match="kept none from its periodic evaluations"):
        crespjax.load_policy(workdir, config.seeds[0], step=50)


@pytest.mark.exhaustive
@pytest.mark.parametrize("encoder", ["convolutions", "light", "framewise", "own.py:Pooled"])
def test_an_exported_policy_acts_as_the_package_does(encoder, tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(OWN_ENCODER)
    name = "crespt_fast" if encoder in ("light", "framewise") else "drq"
    config = tiny(name, network__encoder=encoder, train__steps=2000, eval__every=0, eval__final_episodes=0)
    crespjax.train(config, "run")
    command = [sys.executable, "-m", "crespjax", "export", "run"]  # The converter patches JAX for the whole process.
    assert [subprocess.run(command).returncode for _ in range(2)] == [0, 2]
    import onnxruntime

    session, policy = onnxruntime.InferenceSession("policy.onnx"), crespjax.load_policy("run", 0)
    for count in (1, 5):
        batch = frames(count, size=config.env.image_size)
        actions, features = session.run(None, {"frames": batch})
        np.testing.assert_allclose(actions, policy(batch), atol=1e-4)
        np.testing.assert_allclose(features, policy.features(batch), atol=1e-4)


@pytest.mark.parametrize("name", ["drq", "crespt_fast"])
def test_shipped_encoders_take_a_batch_of_symbolic_size_as_export_needs(name):
    agent = Agent(tiny(name), 1, Tuning())
    params = jax.eval_shape(agent.init, jax.random.key(0), np.zeros((1, 16, 16, 9), np.uint8))
    images = jax.ShapeDtypeStruct(jax.export.symbolic_shape("B, 16, 16, 9"), np.float32)
    assert jax.eval_shape(agent.encode, params, images).shape == (images.shape[0], 8)


def test_list_shows_names_that_the_commands_take(capsys):
    assert cli.main(["list"]) == 0
    words = capsys.readouterr().out.split()
    assert {"crespt_fast", "table1", "walker_walk", "video_hard", "learner.n_step=1"} <= set(words)
    assert cli.main(["list", "task"]) == 2
