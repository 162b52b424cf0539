"""Timing an environment's resets and steps, and the same under `distracting-control`'s own background wrapper."""

import contextlib
import functools
import itertools
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from distracting_control import suite
from dm_control.mujoco.wrapper import MjModel

from crespjax.envs.repeats import default_action_repeat
from crespjax.envs.specs import Episode, Scene, Task
from crespjax.envs.suite import tasks
from crespjax.envs.suite.scenes import FLOOR, GREEN, SKY
from crespjax.envs.suite.simulator import Environment

RESETS, STEPS = 3, 15


def time_task(name: str, image_size: int, cheap_graphics: bool, folder: Path) -> dict[tuple[str, str, str], float]:
    """Seconds by ("ours" or "library", "step" or "reset", distraction). `folder` holds folders of frames."""
    task = Task(name, default_action_repeat(name), image_size, cheap_graphics=cheap_graphics)
    clips, seeds = tuple(sorted(folder.iterdir())), itertools.count()
    scenes = {
        "none": Scene(),
        "color": Scene(color=0.5),
        "camera": Scene(camera=0.3),
        "background": Scene(clips=clips),
        "hard": Scene(0.3, 0.3, clips),
        "color_hard": Scene(palettes=tuple((("skybox_rgb", (0, shade / 100, 0)),) for shade in range(100))),
        "video_hard": Scene(palettes=(tuple((part, GREEN) for part in SKY + FLOOR),), footage=clips[0]),
    }
    times = {}

    def record(who: str, distraction: str, reset: Callable[[], object], step: Callable[[], object]) -> None:
        times[who, "reset", distraction] = _median(reset, RESETS)
        times[who, "step", distraction] = _median(step, STEPS)

    with contextlib.closing(Environment(task)) as ours:
        action = np.zeros(ours.action_size)

        def reset(scene: Scene) -> None:
            ours.reset(Episode(scene, 0, next(seeds)))

        for distraction, scene in scenes.items():
            record("ours", distraction, functools.partial(reset, scene), lambda: ours.step(action))
    if cheap_graphics:  # The library has no such setting.
        return times

    MjModel.tex_rgb = MjModel.tex_data  # The field's old name, without which the wrapper crashes.
    theirs = suite.load(
        *tasks.TASKS[name],
        difficulty="hard",
        distraction_types=["background"],
        dynamic=True,
        background_dataset_path=str(folder),
        background_dataset_videos=[clip.name for clip in clips],
        from_pixels=False,
    )

    def frame(_: object) -> np.ndarray:
        return theirs.physics.render(image_size, image_size, 0)

    repeats = [action] * task.action_repeat
    record("library", "background", lambda: frame(theirs.reset()), lambda: frame(list(map(theirs.step, repeats))))
    theirs.physics.free()
    return times


def _median(work: Callable[[], object], count: int) -> float:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
