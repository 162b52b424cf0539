"""The training process's side of the environment workers."""

import contextlib
import functools
import multiprocessing
import os
import pickle
import select
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from crespjax.envs.specs import THREADS_CAN_RENDER, Benchmark, Episode, Step
from crespjax.errors import CrespError
from crespjax.settings.extensions import is_own
from crespjax.system import processes


def worker_count(useful: int, most: int | None) -> int:
    """By default, one for each core that this process may use, up to 8."""
    return min(useful, most or min(processes.usable_cores(), 8))


class Worker:
    """A fresh interpreter. A fork could not render, and multiprocessing's spawn would rerun the user's script."""

    def __init__(self, gl_backend: str, timeout: float, **changes: str | None) -> None:
        """`changes` are to its environment variables. None removes one."""
        self._timeout = timeout
        self._connection, theirs = multiprocessing.Pipe()
        self._answers = select.poll()  # The connection's own `poll` builds a selector at every call.
        self._answers.register(self._connection, select.POLLIN)
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 (It lives as long as the worker.)
        variables = {
            # Workers are the parallelism: thread pools inside them would only fight each other and the learner.
            **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"], "1"),
            "LP_NUM_THREADS": "0",
            **os.environ,
            "MUJOCO_GL": gl_backend,
            **processes.inherited_path(),
            **changes,
        }
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "crespjax.envs.worker", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=subprocess.STDOUT,
                env={name: value for name, value in variables.items() if value is not None},
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the parent to handle.
            )

    def send(self, *request: Any) -> None:
        with contextlib.suppress(ConnectionError):  # `receive` reports the death.
            self._connection.send_bytes(pickle.dumps(request, pickle.HIGHEST_PROTOCOL))

    def receive(self) -> Any:
        try:
            # In parts, since the clock runs on while a job is suspended: however long, that uses up only one.
            if not any(self._answers.poll(1000 * self._timeout / 10) for _ in range(10)):
                raise CrespError(
                    f"An environment worker gave no answer in {self._timeout:g} seconds. "
                    "If the machine is only slow, raise workers.timeout."
                )
            answer = self._connection.recv()
        except (EOFError, ConnectionError):
            status = self.process.wait()
            self._output.seek(0)
            output = self._output.read()[-1000:].decode(errors="replace").strip()
            cause = " The system kills with -9 when memory runs out." * (status == -9)
            raise CrespError(f"An environment worker died with status {status}.{cause}\n{output}".strip()) from None
        if isinstance(answer, CrespError):
            raise answer
        return answer

    def ask(self, *request: Any) -> Any:
        self.send(*request)
        return self.receive()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self._connection.close()
        self._output.close()


class Pool:
    """Numbered environments, dealt out over worker processes. Each starts when it gets its first command.

    `useful` is the most workers that the caller could keep busy; `count` and `timeout` are `config.workers`.
    """

    def __init__(self, benchmark: Benchmark, useful: int, count: int | None, timeout: float) -> None:
        self.benchmark = benchmark
        self._start = functools.partial(Worker, benchmark.gl_backend, timeout)
        self._workers = [self._start() for _ in range(worker_count(useful, count))]
        self._apart = is_own(benchmark.task.name) and not THREADS_CAN_RENDER

    def run(self, commands: Mapping[int, Episode | np.ndarray]) -> dict[int, Step]:
        """Resets or steps each environment named, all workers at once."""
        shares: dict[Worker, dict[int, Episode | np.ndarray]] = {}
        for slot, command in commands.items():
            while self._apart and slot >= len(self._workers):
                self._workers.append(self._start())
            shares.setdefault(self._workers[slot % len(self._workers)], {})[slot] = command
        for worker, share in shares.items():
            worker.send("run", self.benchmark.task, share)
        steps = {slot: step for worker in shares for slot, step in worker.receive().items()}
        return {slot: steps[slot] for slot in commands}

    def kill(self) -> None:
        """Safe while another thread is in `run`, which then raises."""
        for worker in self._workers:
            worker.process.kill()

    def close(self) -> None:
        self.kill()
        for worker in self._workers:
            worker.close()
