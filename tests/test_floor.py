"""frames_mujoco_2.3.7.npz holds states, and our own renderings of them with MuJoCo 2.3.7 and dm_control 1.0.14."""

import contextlib
import re

import numpy as np
import pytest
import runs
from helpers import tiny

import crespjax
from crespjax.envs import startup
from crespjax.envs.suite import scenes
from crespjax.errors import SettingError

FRAMES = np.load(runs.ROOT / "tests" / "frames_mujoco_2.3.7.npz")
TASKS = sorted({name.partition(".")[0] for name in FRAMES})


@pytest.fixture(autouse=True)
def without_a_worker(monkeypatch):
    monkeypatch.setattr(startup, "prepare_benchmark", lambda c: scenes.describe(c.env.to_dict(), c.data.to_dict(), ()))


def differences(task, floor="papers"):
    """The worst share of pixels more than 24 levels off, and the worst mean difference."""
    config = crespjax.get_config("sac")
    config.env.task, config.env.distraction, config.env.floor = task, "none", floor
    with contextlib.closing(crespjax.make_environment(config)) as environment:
        environment.reset()
        physics, gaps = environment.physics, []
        for name in FRAMES:
            if name.startswith(f"{task}.") and hasattr(physics.model, field := name.partition(".")[2]):
                getattr(physics.model, field)[:] = FRAMES[name]
        for state, frame in zip(FRAMES[f"{task}.states"], FRAMES[f"{task}.frames"], strict=True):
            physics.set_state(state)
            physics.forward()
            gaps.append(abs(physics.render(84, 84, 2 * task.startswith("quadruped")).astype(int) - frame))
    return max((gap.max(-1) > 24).mean() for gap in gaps), max(gap.mean() for gap in gaps)


@pytest.mark.parametrize("task", TASKS)
def test_the_scenes_are_those_that_the_papers_saw(task):
    share, mean = differences(task)
    assert share <= 0.005 and mean < 2.5


def test_the_shifted_floor_is_not():
    assert differences("reacher_easy", "shifted")[0] > 0.3


def test_an_environment_keeps_to_its_specs_and_its_seed():
    def episode(environment):
        steps = [environment.reset()]
        while not steps[-1].last():
            steps.append(environment.step(environment.action_spec().maximum))
            environment.observation_spec().validate(steps[-1].observation)
        assert (len(steps), steps[-1].discount) == (3, 1)
        np.testing.assert_array_equal(steps[1].observation[:2], steps[0].observation[1:])
        return steps[-1].observation.tobytes()

    config, films = tiny(env__action_repeat=500), []
    for split, seed in (("test", 0), ("test", 0), ("test", 1), ("train", 0)):
        with contextlib.closing(crespjax.make_environment(config, split, seed)) as environment:
            films.append((episode(environment), episode(environment)))
    assert films[0] == films[1] and len({film for each in films for film in each}) == 6
    with pytest.raises(SettingError, match="Did you mean 'train'"):
        crespjax.make_environment(config, "training")


def test_the_example_in_the_docs_plays_an_episode():
    page, names = (runs.ROOT / "docs" / "environments.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(import crespjax.*?)```", page, re.S)[1], names)
    assert names["step"].observation.shape == (3, 84, 84, 3) and names["step"].reward > 0
