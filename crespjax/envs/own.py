"""A user's own Gymnasium or dm_env environment, behind the same `reset` and `step` as the suite's."""

import concurrent.futures
import gc
import inspect
import math
import os
import weakref
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from crespjax.envs.adapters import DmEnv, Gymnasium, Unfit, adapted, has_stacking_wrapper, not_one_image, registered
from crespjax.envs.repeats import default_action_repeat
from crespjax.envs.specs import THREADS_CAN_RENDER, Benchmark, Episode, Scene, Step, Task
from crespjax.errors import SettingError
from crespjax.settings import extensions

PROBED_STEPS = 20
SHORT_EPISODE = 10  # Agent steps. Replay has room for the first frames of episodes this long on average.


def load_factory(name: str) -> Callable[..., Any]:
    if name.startswith(extensions.GYM):
        return lambda: registered(name.removeprefix(extensions.GYM))
    try:
        return extensions.load("env.task", name, {})
    except SettingError as error:
        raise SettingError(
            f"{error} Workers are separate processes, so the factory must be in a file or an importable module, and "
            "not in a notebook or in __main__."
        ) from error


class OwnEnvironment:
    """The factory is called again when its arguments change: at every episode, if it takes a `seed`.

    The user's code runs on a thread of its own. An OpenGL context stays current for its thread, and libraries such as
    Gymnasium count on that: on one thread, each environment would draw with the context of the last one made.
    """

    def __init__(self, task: Task) -> None:
        self._task, self._factory = task, load_factory(task.name)
        self._inner: Gymnasium | DmEnv | None = None
        self._arguments: dict[str, Any] = {}
        self._thread = concurrent.futures.ThreadPoolExecutor(1, "environment")

    def reset(self, episode: Episode) -> Step:
        return self._run(self._reset, episode)

    def step(self, action: np.ndarray) -> Step:
        return self._run(self._step, action)

    def check(self, episode: Episode) -> None:
        """Plays a few steps, and refuses an environment that cannot be trained on."""
        self._run(self._check, episode)

    @property
    def action_size(self) -> int:
        assert self._inner
        return math.prod(self._inner.bounds[2])

    @property
    def physics(self) -> Any:
        """dm_control's, if the environment has it."""
        return getattr(self._inner and self._inner.environment, "physics", None)

    def close(self) -> None:
        self._run(self._discard)
        self._thread.shutdown()

    def _run(self, method: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self._thread.submit(method, *arguments).result() if THREADS_CAN_RENDER else method(*arguments)
        except Unfit as reason:
            raise SettingError(f"env.task={self._task.name!r} {reason}.") from None

    def _reset(self, episode: Episode) -> Step:
        self._source, self._steps = str(episode.scene.source), 0
        return Step(self._frame(self._made_for(episode).reset(episode.task_seed)), self._source)

    def _step(self, action: np.ndarray) -> Step:
        assert self._inner
        if not np.isfinite(action).all():
            return Step.failed(self._task, self._source, "the policy's action is not finite")
        control, total = self._control(action), 0.0
        for _ in range(self._task.action_repeat):
            observation, reward, last, terminal = self._inner.step(control)
            total, self._steps = total + float(np.asarray(reward).item()), self._steps + 1
            if last := last or self._steps >= self._task.time_limit:
                break
        if not math.isfinite(total):
            return Step.failed(self._task, self._source, "the environment's reward is not finite")
        return Step(self._frame(observation), self._source, total, bool(last), bool(terminal))

    def _check(self, episode: Episode) -> None:
        """A stack of three or four grey frames has the shape of one colour image, but each step shifts its channels."""
        inner, random = self._made_for(episode), np.random.default_rng(0)
        observation, shifts = inner.reset(episode.task_seed), 0
        before = inner.image(observation).copy()
        if has_stacking_wrapper(inner.environment) and np.shape(observation)[:1] != (1,):
            raise not_one_image(observation)
        for _ in range(PROBED_STEPS):
            observation, _, last, _ = inner.step(self._control(random.uniform(-1, 1, self.action_size)))
            after = inner.image(observation).copy()
            if after.shape[2] == 1 or not np.array_equal(after[..., :-1], before[..., 1:]):
                return
            shifts, before = shifts + (not np.array_equal(after, before)), after
            if last:
                break
        if shifts > 1:
            raise not_one_image(observation)

    def _control(self, action: np.ndarray) -> np.ndarray:
        assert self._inner
        low, high, shape, dtype = self._inner.bounds
        return np.clip(low + (high - low) * (action.reshape(shape) + 1) / 2, low, high).astype(dtype)

    def _made_for(self, episode: Episode) -> Gymnasium | DmEnv:
        offered = {"split": episode.scene.split, "source": episode.scene.source, "seed": episode.task_seed}
        arguments = {name: offered[name] for name in inspect.signature(self._factory).parameters if name in offered}
        if self._inner is None or arguments != self._arguments:
            self._discard()
            rendered = self._task.name.startswith(extensions.GYM)
            self._inner, self._arguments = adapted(self._factory(**arguments), rendered), arguments
        return self._inner

    def _discard(self) -> None:
        if self._inner:
            self._inner.environment.close()
            remains, self._inner = weakref.ref(self._inner.environment), None
            if remains():  # Collected later, its renderer would free the textures of whichever context is current.
                gc.collect()

    def _frame(self, observation: Any) -> np.ndarray:
        """RGB bytes at the run's size."""
        assert self._inner
        image = self._inner.image(observation)
        rgb = np.ascontiguousarray(image.repeat(3, axis=2) if image.shape[2] == 1 else image[..., :3])
        return cv2.resize(rgb, (self._task.image_size,) * 2, interpolation=cv2.INTER_AREA)


def prepare(env: dict[str, Any]) -> Benchmark:
    """Plays the first steps in a training environment and in the test one."""
    repeat = env["action_repeat"] or default_action_repeat(env["task"])
    task = Task(env["task"], repeat, env["image_size"], time_limit=env["time_limit"])
    train, test = tuple(Scene(source=source) for source in range(env["num_sources"])), Scene(split="test")
    environment, sizes = OwnEnvironment(task), set()
    for scene in (train[0], test):
        environment.check(Episode(scene, 0, 0))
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
