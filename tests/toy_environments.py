"""Environments as users write them. A dot moves along a line; leaving it ends the episode, and so does the clock."""

import dm_env
import gymnasium
import numpy as np
from dm_env import specs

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
