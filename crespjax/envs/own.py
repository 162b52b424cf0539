"""A user's own Gymnasium or dm_env environment, behind the same `reset` and `step` as the suite's."""

import functools
import inspect
import math
import os
import pkgutil
import runpy
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from crespjax.envs.specs import Benchmark, Episode, Scene, Step, Task
from crespjax.errors import SettingError

Bounds = tuple[Any, Any, tuple[int, ...], Any]  # Of an action: low, high, shape and dtype.
SHORT_EPISODE = 10  # Agent steps. Replay has room for the first frames of episodes this long on average.


@functools.cache
def load_factory(name: str) -> Callable[..., Any]:
    """`file.py:function` or `module:function`."""
    place, _, function = name.rpartition(":")
    try:
        if not place.endswith(".py"):
            return pkgutil.resolve_name(name)
        sys.path.insert(0, str(Path(place).parent))  # For the file's own imports, as when it is run.
        return runpy.run_path(place, run_name=Path(place).stem)[function]
    except Exception as error:  # It is the user's code.
        raise SettingError(
            f"env.task={name!r} cannot be loaded ({type(error).__name__}: {error}). Workers are separate processes, so "
            "the factory must be in a file or an importable module, and not in a notebook or in __main__."
        ) from error


class Gymnasium:
    def __init__(self, environment: Any) -> None:
        self._environment, space = environment, environment.action_space
        self.bounds: Bounds = getattr(space, "low", None), getattr(space, "high", None), space.shape, space.dtype

    def reset(self, seed: int) -> Any:
        return self._environment.reset(seed=seed)[0]

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool]:
        """The observation, the reward, whether the episode ended, and whether that end is a true one."""
        observation, reward, terminated, truncated, _ = self._environment.step(action)
        return observation, reward, terminated or truncated, terminated

    def close(self) -> None:
        self._environment.close()


class DmEnv:
    def __init__(self, environment: Any) -> None:
        self._environment, spec = environment, environment.action_spec()
        self.bounds: Bounds = getattr(spec, "minimum", None), getattr(spec, "maximum", None), spec.shape, spec.dtype

    def reset(self, seed: int) -> Any:
        return self._environment.reset().observation

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool]:
        result = self._environment.step(action)
        return result.observation, result.reward, result.last(), result.last() and result.discount == 0

    def close(self) -> None:
        self._environment.close()


class OwnEnvironment:
    """The factory is called again when its arguments change: at every episode, if it takes a `seed`."""

    def __init__(self, task: Task) -> None:
        self._task, self._factory = task, load_factory(task.name)
        self._inner: Gymnasium | DmEnv | None = None
        self._arguments: dict[str, Any] = {}

    def reset(self, episode: Episode) -> Step:
        offered = {"split": episode.scene.split, "source": episode.scene.source, "seed": episode.task_seed}
        arguments = {name: offered[name] for name in inspect.signature(self._factory).parameters if name in offered}
        if self._inner is None or arguments != self._arguments:
            self.close()
            self._inner, self._arguments = self._make(arguments), arguments
        self._source, self._steps = str(episode.scene.source), 0
        return Step(self._frame(self._inner.reset(episode.task_seed)), self._source)

    def step(self, action: np.ndarray) -> Step:
        assert self._inner
        if not np.isfinite(action).all():
            return Step.failed(self._task, self._source, "the policy's action is not finite")
        low, high, shape, dtype = self._inner.bounds
        control = np.clip(low + (high - low) * (action.reshape(shape) + 1) / 2, low, high).astype(dtype)
        total = 0.0
        for _ in range(self._task.action_repeat):
            observation, reward, last, terminal = self._inner.step(control)
            total, self._steps = total + float(np.asarray(reward).item()), self._steps + 1
            if last := last or self._steps >= self._task.time_limit:
                break
        if not math.isfinite(total):
            return Step.failed(self._task, self._source, "the environment's reward is not finite")
        return Step(self._frame(observation), self._source, total, bool(last), bool(terminal))

    @property
    def action_size(self) -> int:
        assert self._inner
        return math.prod(self._inner.bounds[2])

    def close(self) -> None:
        if self._inner:
            self._inner.close()
        self._inner = None

    def _make(self, arguments: Mapping[str, Any]) -> Gymnasium | DmEnv:
        made = self._factory(**arguments)
        if not (hasattr(made, "action_space") or hasattr(made, "action_spec")):
            raise self._unfit(f"returned {type(made).__name__}, which is not a Gymnasium or dm_env environment")
        inner = Gymnasium(made) if hasattr(made, "action_space") else DmEnv(made)
        low, high, _, dtype = inner.bounds
        if low is None or high is None or not np.issubdtype(dtype, np.floating) or not np.isfinite(high - low).all():
            raise self._unfit("needs continuous actions with finite bounds")
        return inner

    def _frame(self, observation: Any) -> np.ndarray:
        """RGB bytes at the run's size, from grey, RGB or RGBA bytes with their channels first or last."""
        if isinstance(observation, Mapping):
            images = [x for x in map(np.asarray, observation.values()) if x.ndim >= 2 and x.dtype == np.uint8]
            observation = observation.get("pixels", images[0] if len(images) == 1 else None)
        image = np.atleast_3d(observation) if np.ndim(observation) == 2 else np.asarray(observation)
        if image.ndim == 3 and image.shape[2] > 4:
            image = np.moveaxis(image, 0, -1)
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] not in (1, 3, 4):
            raise self._unfit(
                "must observe one uint8 image, alone or in a dictionary under 'pixels', and not stack frames itself. "
                "Gymnasium's AddRenderObservation or dm_control's pixels.Wrapper adds one"
            )
        rgb = np.ascontiguousarray(np.broadcast_to(image[..., :3], (*image.shape[:2], 3)))
        return cv2.resize(rgb, (self._task.image_size,) * 2, interpolation=cv2.INTER_AREA)

    def _unfit(self, reason: str) -> SettingError:
        return SettingError(f"env.task={self._task.name!r} {reason}.")


def prepare(env: dict[str, Any]) -> Benchmark:
    """Plays a first step in a training environment and in the test one."""
    task = Task(env["task"], env["action_repeat"] or 1, env["image_size"], time_limit=env["time_limit"])
    train, test = tuple(Scene(source=source) for source in range(env["num_sources"])), Scene(split="test")
    environment, sizes = OwnEnvironment(task), set()
    for scene in (train[0], test):
        environment.reset(Episode(scene, 0, 0))
        environment.step(np.zeros(environment.action_size))
        sizes.add(environment.action_size)
    environment.close()
    if len(sizes) > 1:
        raise SettingError(f"env.task={task.name!r} has actions of different sizes in training and test: {sizes}.")
    longest = math.ceil(task.time_limit / task.action_repeat)
    return Benchmark(
        task=task,
        train=train,
        test=test,
        dataset=None,
        action_size=sizes.pop(),
        episode_length=longest,
        shortest_episode=min(SHORT_EPISODE, longest),
        renderer="the environment's own",
        gl_backend=os.environ["MUJOCO_GL"],
    )
