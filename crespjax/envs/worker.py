"""The process that simulates and renders: `python -m crespjax.envs.worker DESCRIPTOR`.

It answers requests on the inherited socket, and ends when that closes, however its parent ended.
"""

import contextlib
import functools
import os
import signal
import sys
import traceback
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from absl import logging

from crespjax import processes
from crespjax.envs.egl import follow_cuda_device
from crespjax.envs.specs import Benchmark, Episode, Step, Task, is_factory
from crespjax.errors import CrespError, RenderingError


@functools.cache
def _start_opengl() -> None:
    try:
        follow_cuda_device()
        from dm_control import _render

        _render.Renderer(max_width=1, max_height=1).free()
    except Exception as error:  # Each backend fails in its own way.
        raise RenderingError(f"{type(error).__name__}: {error}") from error


def _make_environment(task: Task) -> Any:
    if is_factory(task.name):
        with contextlib.suppress(Exception):  # A user's own environment need not use OpenGL.
            follow_cuda_device()
        from crespjax.envs.own import OwnEnvironment

        return OwnEnvironment(task)
    _start_opengl()
    from crespjax.envs.environment import Environment

    return Environment(task)


class Service:
    """The requests that a worker answers."""

    def __init__(self) -> None:
        self._environments: dict[int, Any] = {}

    def ping(self) -> None:
        _start_opengl()

    def prepare(self, env: dict[str, Any], data: dict[str, Any], modes: tuple[str, ...]) -> Benchmark:
        if is_factory(env["task"]):
            from crespjax.envs import own

            return own.prepare(env)
        _start_opengl()
        from crespjax.envs import benchmark

        return benchmark.prepare(env, data, modes)

    def describe(self, env: dict[str, Any], data: dict[str, Any], modes: tuple[str, ...]) -> Benchmark:
        from crespjax.envs import benchmark

        return benchmark.describe(env, data, modes)

    def time(self, *arguments: Any) -> dict[tuple[str, str, str], float]:
        _start_opengl()
        from crespjax.envs.timing import time_task

        return time_task(*arguments)

    def run(self, task: Task, commands: dict[int, Episode | np.ndarray]) -> dict[int, Step]:
        steps = {}
        for slot, command in commands.items():
            if slot not in self._environments:
                self._environments[slot] = _make_environment(task)
            environment = self._environments[slot]
            steps[slot] = environment.reset(command) if isinstance(command, Episode) else environment.step(command)
        return steps


def serve(connection: Connection) -> None:
    service = Service()
    while True:
        method, *arguments = connection.recv()
        try:
            answer = getattr(service, method)(*arguments)
        except CrespError as error:
            answer = error
        except Exception:
            answer = CrespError(f"An environment worker failed.\n{traceback.format_exc()}")
        connection.send(answer)


if __name__ == "__main__":
    # Schedulers send SIGTERM to every process of a job, and the parent needs its workers until it has saved.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    processes.follow_parent(signal.SIGKILL)  # A worker that hangs in a driver would never see its socket close.
    logging.set_verbosity(logging.ERROR)
    try:
        serve(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError):
        os._exit(0)  # The system frees the OpenGL contexts; some drivers hang when Python does it at exit.
