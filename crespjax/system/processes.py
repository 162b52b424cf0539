"""What child processes have in common."""

import ctypes
import os
import signal
import sys

PR_SET_PDEATHSIG = 1
THREADS = "PJRT_NPROC"  # The variable that sizes XLA's pool of threads on a CPU.


def inherited_path() -> dict[str, str]:
    """The variable that lets a child import whatever this process can."""
    return {"PYTHONPATH": os.pathsep.join(sys.path)}


def follow_parent(last_signal: signal.Signals) -> None:
    """On Linux this process gets the signal when its parent ends, however that ended."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, last_signal)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
