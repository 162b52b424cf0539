import contextlib
import re
import shutil
import sys

import numpy as np
import pytest
import runs
import toy_environments
from helpers import tiny

import crespjax
from crespjax.envs.own import OwnEnvironment
from crespjax.envs.pool import Pool
from crespjax.envs.specs import Episode, Scene, Task
from crespjax.envs.startup import prepare_benchmark
from crespjax.errors import SettingError
from crespjax.replay import journal
from crespjax.training.preparation import prepare


def config(task, **changes):
    budget = {"train__steps": 150, "train__log_every": 50, "eval__every": 100, "checkpoint__every": 0}
    return tiny("rsp", env__task=task, env__distraction="none", env__action_repeat=None, **budget | changes)


def episode(factory, action, repeat=1, time_limit=100):
    environment = OwnEnvironment(Task(f"toy_environments:{factory}", repeat, 16, time_limit=time_limit))
    steps = [environment.reset(Episode(Scene(), 3, 0))]
    while not steps[-1].last:
        steps.append(environment.step(np.array([action], np.float32)))
    return steps


@pytest.mark.parametrize(("action", "terminal"), [(1.0, True), (-1.0, True), (0.0, False)])
def test_both_interfaces_give_the_same_episode_and_tell_true_ends_from_time_limits(action, terminal):
    gym, dm = episode("gym_line", action, repeat=5), episode("DmLine", action, repeat=5)
    np.testing.assert_equal(list(map(tuple, gym)), list(map(tuple, dm)))
    assert (gym[-1].terminal, gym[-1].frame.shape) == (terminal, (16, 16, 3))
    total = sum(step.reward for step in gym)
    assert total < 5 if terminal else total == toy_environments.LIMIT


def test_a_camera_with_a_leading_axis_of_one_is_one_image():
    np.testing.assert_array_equal(episode("buffered", 1.0)[-1].frame, episode("endless", 1.0)[-1].frame)


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere each has a process.")
def test_gymnasiums_mujoco_environments_draw_their_own_scenes_side_by_side():
    benchmark = prepare_benchmark(config("toy_environments:Sky"))
    with contextlib.closing(Pool(benchmark, 1, 1, 120)) as pool:
        for splits in (["train", "test", "train"], ["test", "test", "train"], ["train", "train", "test"]):
            pool.run({slot: Episode(Scene(split=split), 0, 0) for slot, split in enumerate(splits)})
            steps = pool.run(dict.fromkeys(range(3), np.zeros(1)))
            assert [step.frame[0, 0].argmax() for step in steps.values()] == [2 * (s == "train") for s in splits]


def test_an_endless_episode_is_cut_at_the_time_limit():
    steps = episode("endless", 0.0, repeat=4, time_limit=10)
    assert ([step.reward for step in steps], steps[-1].terminal) == ([0, 4, 4, 2], False)


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("toy_environments:discrete", "continuous actions with finite bounds"),
        ("toy_environments:without_pixels", "must observe one uint8 image"),
        ("toy_environments:grey_stack", r"not stack frames itself. It observes uint8 \(4, 24, 32\)"),
        ("toy_environments:OwnStack", r"not stack frames itself. It observes uint8 \(24, 32, 3\)"),
        ("toy_environments:BeforeGym26", "has the old Gym API"),
        ("toy_environments:nothing", "returned NoneType"),
        ("__main__:make", "not in a notebook or in __main__"),
        ("absent.py:make", "absent.py"),
    ],
)
def test_an_unfit_environment_is_refused_with_the_reason(task, message):
    with pytest.raises(SettingError, match=message):
        prepare(config(task))


@pytest.mark.exhaustive
def test_uneven_episodes_train_resume_and_evaluate_without_opengl(tmp_path, monkeypatch):
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", str(tmp_path / "none.json"))
    shutil.copy(toy_environments.__file__, tmp_path / "my envs.py")
    monkeypatch.chdir(tmp_path)
    for steps in (150, 300):
        returns = crespjax.train(config("my envs.py:gym_line", seeds=(0, 1), train__steps=steps), "run")
    monkeypatch.chdir(runs.ROOT)
    assert crespjax.evaluate(tmp_path / "run", episodes=2) == returns["test"]

    events = np.concatenate(list(map(journal.read_segment, sorted((tmp_path / "run/checkpoints/replay").iterdir()))))
    for row in (0, 1):
        own = events[events["row"] == row]
        starts = np.flatnonzero(own["source"] != journal.TRANSITION)
        episodes = np.split(own, starts[1:])[:-1]
        assert len(own) - len(starts) == 300
        assert [each["source"][0] for each in episodes] == [number % 2 for number in range(len(episodes))]
        assert all(np.median(each["frame"]) == 50 * each["source"][0] for each in episodes)
        assert not any(each["terminal"][:-1].any() for each in episodes)
        assert len({len(each) for each in episodes if each["terminal"][-1]}) > 2
        cut = [each for each in episodes if not each["terminal"][-1] and len(each) <= toy_environments.LIMIT]
        assert len(cut) <= 1  # The episode that was open at the resume.


def test_the_environment_in_the_docs_plays(tmp_path):
    page = (runs.ROOT / "docs" / "environments.md").read_text()
    (tmp_path / "my_task.py").write_text(re.search(r"```python\n(# my_task.*?)```", page, re.S)[1])
    _, benchmark, *_ = prepare(config(f"{tmp_path}/my_task.py:make"))
    assert benchmark.action_size == 2


def test_a_gymnasium_id_is_rendered_to_pixels():
    settings = tiny(env__task="gym:Pendulum-v1", env__distraction="none", env__action_repeat=4)
    with crespjax.make_environment(settings) as environment:
        steps = [environment.reset()]
        while not steps[-1].last():
            steps.append(environment.step([1.0]))
    assert len(steps) == 1 + 200 / 4 and steps[0].observation.shape == (3, 16, 16, 3)
    assert len({step.observation[-1].tobytes() for step in steps}) > 10
    for name, message in (("gym:Pendulm-v1", "Did you mean: `Pendulum`"), ("gym:CartPole-v1", "continuous actions")):
        settings.env.task = name
        with pytest.raises(SettingError, match=message):
            crespjax.make_environment(settings)
