"""The two packages that pip cannot resolve.

dm_control requires labmaze, which has no wheels for Python 3.13 or newer, and which the suite does not use. So
setup.cfg lists what they really need, and `python -m crespjax.system.installation` installs them without dependencies.
"""

import importlib.util
import shlex
import subprocess
import sys

from crespjax.errors import CrespError

SUITE = ("dm_control>=1.0.54,<1.1", "distracting-control==0.1.1rc3")
ARGUMENTS = ("pip", "install", "--no-deps", *SUITE)


def has_suite() -> bool:
    return all(map(importlib.util.find_spec, ("dm_control", "distracting_control")))


def require_suite() -> None:
    if not has_suite():
        raise CrespError(
            f"dm_control and distracting-control are not installed yet. Run this, with pip or uv pip:\n"
            f"  {shlex.join(ARGUMENTS)}"
        )


if __name__ == "__main__":
    if not has_suite():
        sys.exit(subprocess.run([sys.executable, "-m", *ARGUMENTS, "--quiet"]).returncode)
