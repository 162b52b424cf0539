"""Choosing an OpenGL backend, and checking a run's environments in a worker before anything else starts.

`python -m crespjax.envs.startup` fails, with advice, on a machine that cannot render.
"""

import contextlib
import os
import sys
from collections.abc import Sequence
from typing import Any

from ml_collections import ConfigDict

from crespjax.envs.pool import Worker
from crespjax.envs.specs import Benchmark
from crespjax.errors import CrespError, RenderingError
from crespjax.settings import validation

GL_PACKAGES = "libegl1 libegl-mesa0 libopengl0 libgl1 libgl1-mesa-dri libosmesa6"
BACKENDS = ("egl", "osmesa") if sys.platform == "linux" else ("glfw",)
VARIABLES = ("MUJOCO_GL", "PYOPENGL_PLATFORM", "MUJOCO_EGL_DEVICE_ID")


def prepare_environments(config: ConfigDict) -> tuple[ConfigDict, Benchmark]:
    """A checked copy of the config, with its action repeat made explicit, and its environments."""
    config = validation.checked(config)
    benchmark = prepare_benchmark(config)
    config.env.action_repeat = benchmark.task.action_repeat
    return config, benchmark


def prepare_benchmark(config: ConfigDict) -> Benchmark:
    """A config's environments, checked in a worker."""
    return _ask(config.workers.timeout, "prepare", config.env.to_dict(), config.data.to_dict(), config.eval.modes)


def _ask(timeout: float, *request: Any) -> Any:
    """One request, under the backend that the user's variables imply, or else the platform's first that works."""
    chosen = {name: os.environ[name] for name in VARIABLES if os.environ.get(name)}
    backend = chosen.get("MUJOCO_GL") or chosen.get("PYOPENGL_PLATFORM") or ("egl" if chosen else None)
    try:
        return _ask_under([backend] if backend else BACKENDS, timeout, request)
    except RenderingError as error:
        lines = [f"OpenGL does not start ({error})."]
    lines += [f"{name} is set to {value!r}. Unset it to choose automatically." for name, value in chosen.items()]
    if not (chosen and _starts_by_itself(timeout)):
        lines.append(f"On Debian or Ubuntu, install it with: sudo apt-get install -y {GL_PACKAGES}")
        lines.append("Where a GPU has no EGL, as under MIG, OSMesa renders in software: set MUJOCO_GL=osmesa.")
    raise RenderingError("\n".join(lines))


def _ask_under(backends: Sequence[str], timeout: float, request: Sequence[Any], **variables: None) -> Any:
    failures = []
    for backend in backends:
        with contextlib.closing(Worker(backend, timeout, **variables)) as worker:
            try:
                return worker.ask(*request)
            except RenderingError as error:
                failures.append(f"{backend}: {error}")
    raise RenderingError("; ".join(failures))


def _starts_by_itself(timeout: float) -> bool:
    try:
        _ask_under(BACKENDS, timeout, ["ping"], **dict.fromkeys(VARIABLES[1:]))
    except RenderingError:
        return False
    return True


if __name__ == "__main__":
    try:
        _ask(120, "ping")
    except CrespError as error:
        sys.exit(f"Error: {error}")
