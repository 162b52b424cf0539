"""The process that simulates and renders: `python -m crespjax.envs.worker DESCRIPTOR`.

It answers requests on the inherited socket, and ends when that closes, however its parent ended.
"""

import contextlib
import importlib
import io
import os
import pickle
import pkgutil
import signal
import sys
import traceback
import types
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from absl import logging

from crespjax.envs.opengl import start_opengl
from crespjax.envs.specs import Benchmark, Episode, Step, Task
from crespjax.errors import CrespError
from crespjax.settings.extensions import is_own
from crespjax.system import processes
from crespjax.system.installation import require_suite


def open_environment(task: Task) -> Any:
    """An `Environment`, or the user's own behind the same interface."""
    if is_own(task.name):
        return _own().OwnEnvironment(task)
    start_opengl()
    with contextlib.redirect_stderr(io.StringIO()):  # distracting-control imports gym, which prints a banner.
        from crespjax.envs.suite.simulator import Environment

    return Environment(task)


def _own() -> types.ModuleType:
    with contextlib.suppress(CrespError):  # A user's own environment need not use OpenGL.
        start_opengl()
    return importlib.import_module("crespjax.envs.own")


class Service:
    """The requests that a worker answers. What they import must wait until OpenGL has started."""

    def __init__(self) -> None:
        self._environments: dict[int, Any] = {}

    def ping(self) -> None:
        start_opengl()

    def prepare(self, env: dict[str, Any], data: dict[str, Any], modes: tuple[str, ...]) -> Benchmark:
        if is_own(env["task"]):
            return _own().prepare(env)
        start_opengl()
        return self.call("crespjax.envs.suite.scenes:prepare", env, data, modes)

    def describe(self, env: dict[str, Any], data: dict[str, Any], modes: tuple[str, ...]) -> Benchmark:
        require_suite()
        return self.call("crespjax.envs.suite.scenes:describe", env, data, modes)

    def call(self, function: str, *arguments: Any) -> Any:
        """Any `module:function`, for work that must stay out of the parent's process."""
        return pkgutil.resolve_name(function)(*arguments)

    def run(self, task: Task, commands: dict[int, Episode | np.ndarray]) -> dict[int, Step]:
        steps = {}
        for slot, command in commands.items():
            if slot not in self._environments:
                self._environments[slot] = open_environment(task)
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
        connection.send_bytes(pickle.dumps(answer, pickle.HIGHEST_PROTOCOL))


if __name__ == "__main__":
    # Schedulers send SIGTERM to every process of a job, and the parent needs its workers until it has saved.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    processes.follow_parent(signal.SIGKILL)  # A worker that hangs in a driver would never see its socket close.
    logging.set_verbosity(logging.ERROR)
    try:
        serve(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError):
        os._exit(0)  # The system frees the OpenGL contexts; some drivers hang when Python does it at exit.
