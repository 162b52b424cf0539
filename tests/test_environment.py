import contextlib
import dataclasses

import numpy as np
import pytest
from distracting_control import suite as library
from distracting_control import suite_utils
from dm_control.mujoco.wrapper import MjModel

from crespjax.envs.repeats import default_action_repeat
from crespjax.envs.specs import Episode, Scene, Task
from crespjax.envs.suite import tasks
from crespjax.envs.suite.floor import centre_texture
from crespjax.envs.suite.scenes import scenes
from crespjax.envs.suite.simulator import Environment
from crespjax.errors import SettingError

PAPER = {
    "ball_in_cup_catch": 4,
    "cartpole_swingup": 8,
    "cheetah_run": 4,
    "finger_spin": 2,
    "reacher_easy": 4,
    "walker_walk": 2,
}


def play(environment, episode, actions):
    return [environment.reset(episode), *map(environment.step, actions)]


def library_steps(task, kinds, scale, clips, seeds, actions, monkeypatch):
    """Frames and rewards from `distracting_control.suite.load`, with its renamed field aliased."""
    monkeypatch.setattr(MjModel, "tex_rgb", property(lambda model: model.tex_data), raising=False)
    monkeypatch.setitem(suite_utils.DIFFICULTY_SCALE, "hard", scale)
    theirs = library.load(
        *tasks.TASKS[task.name],
        difficulty="hard",
        distraction_types=kinds,
        dynamic=task.dynamic,
        background_dataset_path=str(clips[0].parent),
        background_dataset_videos=[clip.name for clip in clips],
        task_kwargs={"random": seeds[0]},
        distraction_seed=seeds[1],
        from_pixels=False,
    )
    if task.floor == "papers":  # Which test_floor.py holds to the frames of MuJoCo 2.3.7.
        centre_texture(theirs.physics, theirs.physics.model.name2id("grid", "texture"))
    theirs.reset()
    steps = [(theirs.physics.render(84, 84, 0), 0)]
    for action in actions:
        reward = 0.0
        for _ in range(task.action_repeat):
            reward += theirs.step(action).reward
        steps.append((theirs.physics.render(84, 84, 0), reward))
    theirs.physics.free()
    return steps


@pytest.fixture(scope="module")
def clips(davis):
    return scenes("background", 2, str(davis))[1].clips[:3]


def scene_of(kinds, scale, clips):
    return Scene(scale * ("color" in kinds), scale * ("camera" in kinds), clips if "background" in kinds else ())


@pytest.mark.parametrize(
    ("name", "dynamic", "floor"),
    [
        *(
            pytest.param(name, True, "papers", marks=[pytest.mark.exhaustive] * (name != "reacher_easy"))
            for name in PAPER
        ),
        ("walker_walk", False, "shifted"),
    ],
)
def test_frames_and_rewards_equal_the_librarys(name, dynamic, floor, clips, monkeypatch):
    task = Task(name, PAPER[name], dynamic=dynamic, floor=floor)
    assert default_action_repeat(name) == PAPER[name]
    cases = [
        (["color"], 0.5),
        (["camera"], 0.3),
        ([], 0),
        (["background"], 0),
        (["background", "camera", "color"], 0.2),
    ]
    # One environment plays them all, so whatever an episode leaves behind would show.
    with contextlib.closing(Environment(task)) as ours:
        for number, (kinds, scale) in enumerate(cases):
            seeds = (10 + number, 2**31 + number)
            actions = np.random.default_rng(number).uniform(-1, 1, (5, ours.action_size)).astype(np.float32)
            expected = library_steps(task, kinds, scale, clips, seeds, actions, monkeypatch)
            actual = play(ours, Episode(scene_of(kinds, scale, clips), *seeds), actions)
            for step, (frame, reward) in zip(actual, expected, strict=True):
                assert abs(step.frame.astype(int) - frame).max() <= 1, kinds
                assert step.reward == reward


@pytest.mark.parametrize("kind", ["color", "camera", "background"])
def test_each_distraction_visibly_changes_within_an_episode(kind, clips):
    """A moving distraction against a still one, in a scene at rest, at the weakest training strength."""
    films = []
    for dynamic in (True, False):
        with contextlib.closing(Environment(Task("point_mass_easy", 97, dynamic=dynamic))) as environment:
            steps = play(environment, Episode(scene_of([kind], 0.1, clips), 0, 1), np.zeros((8, 2)))
            films.append(np.array([step.frame for step in steps], int))
    moving, still = ((abs(film - film[0]).max(-1) > 8).mean((1, 2)).max() for film in films)
    assert moving > 0.02
    assert still == 0


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", tasks.TASKS)
def test_every_suite_task_plays_or_is_refused_with_the_reason(name, clips):
    task, scene = Task(name, 2, 24, cheap_graphics=True), Scene(0.1, 0.1, clips)
    if name.startswith("lqr"):
        with pytest.raises(SettingError, match="no time limit"):
            Environment(task)
        return
    with contextlib.closing(Environment(task)) as environment:
        if name == "dog_fetch":
            with pytest.raises(SettingError, match="follows a target"):
                environment.reset(Episode(scene, 0, 0))
            scene = dataclasses.replace(scene, camera=0)
        actions = np.full((2, environment.action_size), 0.5)
        first, _, again = (play(environment, Episode(scene, seed, seed), actions) for seed in (1, 2, 1))
    assert first[-1].frame.shape == (24, 24, 3)
    assert first[-1].frame.std() > 0
    for a, b in zip(first, again, strict=True):
        np.testing.assert_array_equal(a.frame, b.frame)
        assert a.reward == b.reward


def test_the_fish_gets_its_clip_on_the_sky_and_keeps_its_floor(clips):
    with contextlib.closing(Environment(Task("fish_swim", 2, 24))) as environment:
        model = environment.physics.model
        before = model.tex_data.copy()
        environment.reset(Episode(Scene(clips=clips), 0, 0))
        assert np.flatnonzero(model.tex_data != before).min() >= model.tex_adr[1]


def test_actions_are_rescaled_to_the_tasks_bounds():
    with contextlib.closing(Environment(Task("quadruped_walk", 1, 16, cheap_graphics=True))) as environment:
        environment.reset(Episode(Scene(), 0, 0))
        for action, column in ((-1, 0), (1, 1)):
            environment.step(np.full(12, action))
            np.testing.assert_allclose(
                environment.physics.data.ctrl, environment.physics.model.actuator_ctrlrange[:, column]
            )


def test_a_time_limit_ends_the_episode_and_is_not_terminal():
    with contextlib.closing(Environment(Task("cartpole_balance", 250, 16))) as environment:
        steps = play(environment, Episode(Scene(), 0, 0), np.zeros((4, 1)))
    assert [(step.last, step.terminal) for step in steps] == [(False, False)] * 4 + [(True, False)]


@pytest.mark.parametrize(("sources", "strengths"), [(1, [0.1]), (2, [0.1, 0.2]), (3, [0.1, 0.15, 0.2])])
def test_strengths_are_the_papers(sources, strengths):
    assert scenes("color", sources, "") == ([Scene(color=s) for s in strengths], Scene(color=0.5), None)
    assert scenes("camera", sources, "") == ([Scene(camera=s) for s in strengths], Scene(camera=0.3), None)


@pytest.mark.parametrize(
    ("difficulty", "scale", "counts"), [("easy", 0.1, (4, 4)), ("medium", 0.2, (8, 8)), ("hard", 0.3, (60, 30))]
)
def test_difficulties_mix_all_three_distractions(difficulty, scale, counts, davis):
    train, test, _ = scenes(difficulty, 2, str(davis))
    assert [(s.color, s.camera, len(s.clips)) for s in (train[1], test)] == [(scale, scale, count) for count in counts]
    assert not set(train[0].clips) & set(test.clips)


def test_diverging_physics_is_reported_and_the_next_episode_is_sound(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo may log its warning to a file there.
    with contextlib.closing(Environment(Task("cartpole_swingup", 2, 16))) as environment:
        before = play(environment, Episode(Scene(), 0, 0), np.ones((1, 1)))[-1]
        environment.physics.data.qvel[:] = 1e30
        assert "physics diverged" in environment.step(np.ones(1)).failure
        after = play(environment, Episode(Scene(), 0, 0), np.ones((1, 1)))[-1]
    assert (after.failure, after.reward) == ("", before.reward)
