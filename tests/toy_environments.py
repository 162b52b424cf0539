"""Environments as users write them. A dot moves along a line; leaving it ends the episode, and so does the clock."""

import tempfile

import dm_env
import gymnasium
import numpy as np
from dm_env import specs
from gymnasium.envs.mujoco import MujocoEnv

LIMIT = 12


def picture(position, shade):
    image = np.full((24, 32, 3), shade, np.uint8)
    image[:, int(np.clip(16 + 14 * position, 1, 30)) - 1 :][:, :2] = 255
    return image


class Line(gymnasium.Env):
    action_space = gymnasium.spaces.Box(0.0, 10.0, (1,))
    observation_space = gymnasium.spaces.Box(0, 255, (24, 32, 3), np.uint8)

    def __init__(self, shade=0):
        self.shade = shade

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-0.5, 0.5)
        return picture(self.position, self.shade), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.position += (action[0] - 5) / 12
        return picture(self.position, self.shade), 1.0, abs(self.position) > 1, False, {}


class DmLine(dm_env.Environment):
    def __init__(self, seed):
        self.line, self.seed = gym_line("train", 0), seed

    def action_spec(self):
        return specs.BoundedArray((1,), np.float32, 0, 10)

    def observation_spec(self):
        return {"camera": specs.Array((4, 24, 32), np.uint8), "clock": specs.Array((), float)}

    def observe(self, image):
        return {"camera": np.dstack([image, image[..., 0]]).transpose(2, 0, 1), "clock": 0.0}

    def reset(self):
        return dm_env.restart(self.observe(self.line.reset(seed=self.seed)[0]))

    def step(self, action):
        image, reward, terminated, truncated, _ = self.line.step(action)
        make = dm_env.termination if terminated else dm_env.truncation if truncated else dm_env.transition
        return make(reward, self.observe(image))


def gym_line(split, source):
    return gymnasium.wrappers.TimeLimit(Line(200 if split == "test" else 50 * source), LIMIT)


def endless():
    return Line()


def discrete():
    return gymnasium.make("CartPole-v1")


def without_pixels():
    return gymnasium.make("Pendulum-v1")


def nothing():
    return None


def grey_stack():
    return gymnasium.wrappers.FrameStackObservation(gymnasium.wrappers.GrayscaleObservation(Line()), 4)


class OwnStack(Line):
    """Three grey frames, in the shape of one colour image."""

    def reset(self, **options):
        self.frames = super().reset(**options)[0]
        return self.frames, {}

    def step(self, action):
        image, *rest = super().step(action)
        self.frames = np.dstack([self.frames[..., 1:], image[..., 0]])
        return self.frames, *rest


class BeforeGym26(Line):
    def reset(self):
        return super().reset()[0]


def buffered():
    return gymnasium.wrappers.TransformObservation(Line(), lambda image: {"camera": image[None]}, None)


class Sky(MujocoEnv):
    """Blue in training, and red in test."""

    MODEL = """<mujoco><asset><texture type="skybox" builtin="flat" rgb1="{0}" rgb2="{0}" width="8" height="8"/></asset>
        <worldbody><body><joint name="x" type="slide"/><geom size=".1"/></body></worldbody>
        <actuator><motor joint="x" ctrlrange="-1 1"/></actuator></mujoco>"""

    def __init__(self, split):
        self.metadata = {"render_modes": ["rgb_array"]}
        with tempfile.NamedTemporaryFile("w") as file:
            print(self.MODEL.format("0 0 1" if split == "train" else "1 0 0"), file=file, flush=True)
            super().__init__(file.name, 1, None, render_mode="rgb_array", width=32, height=32)

    def reset_model(self):
        return self.render()

    def step(self, action):
        return self.render(), 0.0, False, False, {}


class Cue(gymnasium.Env):
    """Each frame shows which way to push. A right push pays one step later, so only a sound target can credit it."""

    action_space = gymnasium.spaces.Box(-1.0, 1.0, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.earned, self.steps = 0.0, 0
        return self.show(), {}

    def show(self):
        self.side = self.np_random.choice([-1, 1])
        image = np.zeros((16, 16, 3), np.uint8)
        image[..., 0], image[..., 1] = 127 + 127 * self.side, 127 + 127 * self.earned
        return image

    def step(self, action):
        reward, self.earned, self.steps = self.earned, float(action[0] * self.side), self.steps + 1
        return self.show(), reward, False, self.steps == 11, {}


class Target(gymnasium.Env):
    """A bar stands left or right, and the reward is for pointing at it."""

    action_space = gymnasium.spaces.Box(-1.0, 1.0, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.steps = self.np_random.choice([-0.7, 0.7]), 0
        return picture(self.side, 0), {}

    def step(self, action):
        self.steps += 1
        return picture(self.side, 0), max(1 - abs(action[0] - self.side), 0), False, self.steps == 5, {}
