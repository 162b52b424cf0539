"""Choosing an OpenGL backend, and checking a run's environments in a worker before anything else starts.

`python -m crespjax.envs.startup` fails, with advice, on a machine that cannot render.
"""

import contextlib
import os
import sys
from typing import Any

from ml_collections import ConfigDict

from crespjax.envs.pool import Worker
from crespjax.envs.specs import Benchmark
from crespjax.errors import RenderingError

GL_PACKAGES = "libegl1 libegl-mesa0 libopengl0 libgl1 libgl1-mesa-dri"


def prepare_benchmark(config: ConfigDict) -> Benchmark:
    """A config's environments, checked in a worker."""
    return _ask(config.workers.timeout, "prepare", config.env.to_dict(), config.data.to_dict(), config.eval.modes)


def _ask(timeout: float, *request: Any) -> Any:
    """One request, under MUJOCO_GL if that is set, else under the platform's first backend that works."""
    chosen = os.environ.get("MUJOCO_GL")
    failures = []
    for backend in [chosen] if chosen else ["egl", "osmesa"] if sys.platform == "linux" else ["glfw"]:
        with contextlib.closing(Worker(backend, timeout)) as worker:
            try:
                return worker.ask(*request)
            except RenderingError as error:
                failures.append(f"{backend}: {error}")
    raise RenderingError(
        f"OpenGL does not start ({'; '.join(failures)}).\n"
        + f"MUJOCO_GL is set to {chosen!r}; unset it to choose automatically. " * bool(chosen)
        + f"On Debian or Ubuntu, install it with: sudo apt-get install -y {GL_PACKAGES}"
    )


if __name__ == "__main__":
    try:
        _ask(120, "ping")
    except RenderingError as error:
        sys.exit(f"Error: {error}")
