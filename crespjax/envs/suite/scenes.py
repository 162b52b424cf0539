"""The suite's training and test environments, as section B.1 of the paper sets them, and DMC-GB's test modes."""

import contextlib
import dataclasses
import os
from typing import Any

import numpy as np
from distracting_control import suite_utils

from crespjax.datasets.backgrounds import davis_names, split_clips
from crespjax.datasets.dmcgb import mode_files, read_palettes
from crespjax.envs.repeats import default_action_repeat
from crespjax.envs.specs import Benchmark, Episode, Mode, Scene, Task
from crespjax.envs.suite import tasks
from crespjax.envs.suite.simulator import Environment
from crespjax.errors import SettingError

GREEN = (0.2, 0.8, 0.2)
SKY, FLOOR = ("skybox_rgb", "skybox_rgb2", "skybox_markrgb"), ("grid_rgb1", "grid_rgb2", "grid_markrgb")
GREEN_PARTS = {"video_easy": SKY, "video_hard": SKY + FLOOR}


def scenes(
    distraction: str, sources: int, backgrounds: str, allow_partial: bool = False
) -> tuple[list[Scene], Scene, str | None]:
    """The training scenes, the test scene, and the name of the data set that their clips come from."""
    strengths = [round(float(strength), 6) for strength in np.linspace(0.1, 0.2, sources)]
    if distraction == "none":
        return [Scene()] * sources, Scene(), None
    if distraction == "color":
        return [Scene(color=strength) for strength in strengths], Scene(color=0.5), None
    if distraction == "camera":
        return [Scene(camera=strength) for strength in strengths], Scene(camera=0.3), None
    if distraction == "background":
        if sources > (most := len(davis_names().train)):
            raise SettingError(f"env.num_sources={sources} is out of range: backgrounds allow {most}.")
        clips = split_clips(backgrounds, sources, None, allow_partial)
        return [Scene(clips=(clip,)) for clip in clips.train], Scene(clips=tuple(clips.test)), clips.dataset
    scale, count = suite_utils.DIFFICULTY_SCALE[distraction], suite_utils.DIFFICULTY_NUM_VIDEOS[distraction]
    clips = split_clips(backgrounds, count, count, allow_partial)
    return [Scene(scale, scale, tuple(clips.train))] * sources, Scene(scale, scale, tuple(clips.test)), clips.dataset


def load_mode(name: str, folder: str, allow_partial: bool) -> Mode:
    """One of DMC-GB's four test modes."""
    files, partial = mode_files(name, folder, allow_partial)
    if name not in GREEN_PARTS:
        return Mode(name, (Scene(palettes=read_palettes(files[0])),), partial)
    screen = tuple((part, GREEN) for part in GREEN_PARTS[name])
    # DMC-GB moves on to the next clip before it plays one, so video0 comes last.
    files.sort(key=lambda path: path.stem.lower() == "video0")
    return Mode(name, tuple(Scene(palettes=(screen,), footage=path) for path in files), partial)


def describe(env: dict[str, Any], data: dict[str, Any], modes: tuple[str, ...]) -> Benchmark:
    """Checks `config.env` against the real task and files, without OpenGL."""
    repeat = env["action_repeat"] or default_action_repeat(env["task"])
    action_size, time_limit = tasks.sizes(env["task"])
    if time_limit % repeat:
        raise SettingError(f"env.action_repeat={repeat} must divide an episode's {time_limit} steps: try 2, 4 or 8.")
    train, test, dataset = scenes(env["distraction"], env["num_sources"], data["backgrounds"], data["allow_partial"])
    return Benchmark(
        task=Task(env["task"], repeat, env["image_size"], env["dynamic"], env["cheap_graphics"], floor=env["floor"]),
        train=tuple(train),
        test=test,
        dataset=dataset,
        action_size=action_size,
        episode_length=time_limit // repeat,
        shortest_episode=time_limit // repeat,
        renderer="",
        gl_backend=os.environ["MUJOCO_GL"],
        modes=tuple(load_mode(name, data["dmcgb"], data["allow_partial"]) for name in modes),
    )


def prepare(env: dict[str, Any], data: dict[str, Any], modes: tuple[str, ...]) -> Benchmark:
    """The same, and plays a first frame."""
    benchmark = describe(env, data, modes)
    with contextlib.closing(Environment(benchmark.task)) as environment:
        environment.reset(Episode(benchmark.train[0], 0, 0))
        return dataclasses.replace(benchmark, renderer=environment.renderer())
