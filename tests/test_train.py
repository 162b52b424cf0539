import json
import re

import av
import jax
import numpy as np
import pytest
import runs
from helpers import tiny, write_video
from PIL import Image

import crespjax
from crespjax import cli
from crespjax.envs.pool import Pool
from crespjax.envs.specs import Episode
from crespjax.errors import SeedFailure
from crespjax.losses import sac
from crespjax.replay.experience import Experience
from crespjax.training import media
from crespjax.training.evaluation import Rollout
from crespjax.training.group import Group


def test_the_terminal_shows_the_machine_progress_and_final_returns(uninterrupted):
    workdir, output = uninterrupted
    lines = output.splitlines()
    assert re.fullmatch(r"Device: .+ \| renderer: .+ \| memory: replay .+", lines[0])
    assert re.search(r"^step 12,000/12,000, \d+ steps/s, 00:00 left, train return \d+, test return \d+$", output, re.M)
    assert all(line.startswith(("step", "Evaluating", "Final", " ", "The run")) for line in lines[1:])
    final = [row for row in runs.rows(workdir, "eval.csv", seed=6) if row["kind"] == "final"]
    means = [np.mean([float(row["return"]) for row in final if row["env"] == env]) for env in ("train", "test")]
    assert lines[-3].split() == ["6", *(f"{mean:.1f}" for mean in means)]


def test_the_tables_have_their_columns_and_one_row_for_each_event(reference_run):
    metrics, episodes = (runs.rows(reference_run, name, seed=5) for name in ("metrics.csv", "eval.csv"))
    assert list(metrics[0])[:4] == ["seed", "env_step", "updates", "seconds"]
    assert [(int(row["env_step"]), int(row["updates"])) for row in metrics] == [
        (1000 * n + 1000, 20 * n) for n in range(12)
    ]
    assert {"wse", "scs", "wse_shuffled", "saturated_share", "critic_step_size", "auxiliary_step_size"} < set(
        metrics[0]
    )
    assert all(value != "" for value in metrics[-1].values())
    assert list(episodes[0])[:7] == ["seed", "env_step", "kind", "env", "source", "episode", "return"]
    periodic = [(str(step), "periodic", "test", "0.5", n) for step in range(3000, 12_001, 3000) for n in "01"]
    final = [
        ("12000", "final", *each)
        for each in [("train", "0.1", "0"), ("train", "0.2", "1"), ("test", "0.5", "0"), ("test", "0.5", "1")]
    ]
    assert [tuple(row.values())[1:6] for row in episodes] == periodic + final
    assert len({row["return"] for row in runs.rows(reference_run, "eval.csv")}) == 24  # No two share a stream.


def test_the_records_and_media_are_written(reference_run):
    record = json.loads((reference_run / "run.json").read_text())
    assert (record["format_version"], record["status"], record["failed_seeds"]) == (3, "finished", {})
    assert record["starts"][0]["versions"]["jax"] == jax.__version__
    assert json.loads((reference_run / "config.json").read_text())["auxiliary"]["objective"] == "crespt"
    for name in ("curve.png", "scenes.png"):
        assert np.asarray(Image.open(reference_run / "media" / name)).std() > 10
    with av.open(reference_run / "media" / "policy.mp4") as video:
        assert sum(1 for _ in video.decode(video=0)) == 21


def test_one_seed_alone_compiles_once_and_has_its_streams_from_the_group(reference_run, tmp_path, monkeypatch):
    compiled, commands, run = [], [], Pool.run
    monkeypatch.setattr(Pool, "run", lambda pool, each: commands.extend(each.values()) or run(pool, each))

    def listen(event, seconds, **details):
        if event.endswith("backend_compile_duration"):
            compiled.append(details["fun_name"])

    jax.monitoring.register_event_duration_secs_listener(listen)
    config = runs.config(seeds=6, train__steps=3000, eval__every=0, eval__final_episodes=0, replay__location="device")
    assert crespjax.train(config, tmp_path) == {}
    jax.monitoring.unregister_event_duration_listener(listen)
    assert compiled.count("jit(update)") == 1
    assert [each.scene.color for each in commands if isinstance(each, Episode)] == [0.1, 0.2, 0.1, 0.2]
    alone, in_group = runs.rows(tmp_path, "metrics.csv"), runs.rows(reference_run, "metrics.csv", seed=6)
    assert alone[0] == in_group[0]
    for name in ("train_return", "critic_loss", "wse"):
        assert float(alone[1][name]) == pytest.approx(float(in_group[1][name]), rel=0.01)


@pytest.mark.exhaustive
def test_replay_holds_what_the_environments_gave(tmp_path, monkeypatch):
    """From the workers' answers to a batch, under the user's own clips."""
    (tmp_path / "clips").mkdir()
    for number, name in enumerate(["=1+1.mp4", "b.mp4", "c.mp4"]):
        write_video(tmp_path / "clips" / name, number, 9)
    log, samples, run, sample = [], [], Pool.run, Experience.sample

    def logged(pool, commands):
        steps = run(pool, commands)
        log.append((commands.get(0), steps.get(0)))
        return steps

    monkeypatch.setattr(Pool, "run", logged)
    monkeypatch.setattr(Experience, "sample", lambda self, step: samples.append(sample(self, step)) or samples[-1])
    config = tiny(
        "cresp",
        env__distraction="background",
        data__backgrounds=tmp_path / "clips",
        eval__every=0,
        replay__location="host",
    )
    crespjax.train(config, tmp_path / "run")

    checked = 0
    for batch in (jax.tree.map(lambda x: x[0], each).batch(16, 3) for each in samples[-8:]):
        for i in np.flatnonzero(batch.complete):
            (t,) = [
                t
                for t, (command, _) in enumerate(log)
                if not isinstance(command, Episode) and command == batch.actions[i, 0]
            ]
            np.testing.assert_array_equal(batch.observation[i, ..., 6:], log[t - 1][1].frame)
            np.testing.assert_array_equal(batch.next_observation[i, ..., 6:], log[t][1].frame)
            np.testing.assert_allclose(batch.rewards[i], [step.reward for _, step in log[t : t + 5]], rtol=1e-6)
            assert log[t][1].source == ["=1+1.mp4", "b.mp4"][batch.source[i]]
            checked += 1
    assert checked > 30
    sources = [row["source"] for row in runs.rows(tmp_path / "run", "eval.csv")]
    assert sources == ["'=1+1.mp4", "b.mp4", "c.mp4", "c.mp4"]


def test_a_seed_that_turns_nan_fails_alone(reference_run, tmp_path, monkeypatch, capsys):
    init = Group.init

    def poisoned(group, given):
        state = group.placement.get(init(group, given))
        critics = jax.tree.map(lambda x: np.stack([np.nan * x[0], x[1]]), state.params["critics"])
        return group.placement.put(state._replace(params=state.params | {"critics": critics}))

    monkeypatch.setattr(Group, "init", poisoned)
    assert cli.main(["train", *runs.flags(tmp_path)]) == 3
    assert "Seed 5 failed: at step 1,100, the policy's action is not finite" in capsys.readouterr().err
    assert list(json.loads((tmp_path / "run.json").read_text())["failed_seeds"]) == ["5"]
    for name in ("metrics.csv", "eval.csv"):
        assert runs.rows(tmp_path, name, seed=6) == runs.rows(reference_run, name, seed=6)
    assert runs.rows(tmp_path, "eval.csv", seed=5) == []


@pytest.mark.exhaustive
def test_a_seed_whose_physics_diverges_stays_failed_after_a_resume(reference_run, tmp_path, monkeypatch):
    run = Pool.run

    def diverging(pool, commands):
        steps = run(pool, commands)
        if 0 in steps and not isinstance(commands[0], Episode):
            steps[0] = steps[0]._replace(failure="the physics diverged")
        return steps

    with monkeypatch.context() as patch, pytest.raises(SeedFailure, match="Seed 5 failed: at step 50, the physics"):
        patch.setattr(Pool, "run", diverging)
        crespjax.train(runs.config(train__steps=2000, eval__final_episodes=2), tmp_path)
    with pytest.raises(SeedFailure, match="Seed 5"):
        crespjax.train(runs.config(), tmp_path)
    assert runs.rows(tmp_path, "eval.csv") == runs.rows(reference_run, "eval.csv", seed=6)


@pytest.mark.parametrize("broken", [False, True])
@pytest.mark.usefixtures("optimized")
def test_the_whole_loop_raises_the_return_unless_the_critics_target_is_broken(broken, tmp_path, monkeypatch):
    """The best return is 10, and any policy that ignores the picture earns about 0."""
    if broken:
        monkeypatch.setattr(sac, "soft_target", lambda reward, *_: reward)
    task = {"env__task": "toy_environments:Cue", "env__distraction": "none", "env__action_repeat": 1}
    budget = {"train__steps": 1500, "train__init_steps": 100, "eval__every": 0, "eval__final_episodes": 20}
    sizes = {"env__frame_stack": 1, "network__hidden": 32, "learner__batch_size": 32, "learner__discount": 0.8}
    config = tiny("sac", learner__target_rate=0.1, learner__learning_rate=0.003, **task, **budget, **sizes)
    (score,) = crespjax.train(config, tmp_path)["test"].values()
    assert (score > 7) != broken, score


def test_a_caption_keeps_its_whole_return():
    rollout = Rollout(0, "video_hard", 0, None, source="a clip with a long name.mp4", total=144.2)
    caption = media._fitted(media._caption(rollout))
    assert caption.startswith("144: video_hard") and caption.endswith("...")
    assert media.FONT.getlength(caption) <= media.TILE


def test_an_ascii_terminal_gets_the_table(copied_run):
    output = runs.finish(runs.flags(copied_run), PYTHONIOENCODING="ascii")
    assert "mean +/- s.e." in output
