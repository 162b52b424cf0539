"""The host's memory: how much a process may use, and how it is allocated."""

import ctypes
import gc
import platform
from pathlib import Path

import psutil

# (mount, limit, usage, the part of the usage that is file cache), for versions 2 and 1 of Linux's control groups.
CGROUPS = (
    ("", "memory.max", "memory.current", ("active_file", "inactive_file")),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
)
M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8  # From glibc's malloc.h.


def collect_less_often() -> None:
    """For a process of our own. Imports, tracing and tables make millions of objects, which Python keeps rescanning."""
    gc.set_threshold(100_000)


def keep_freed_memory() -> None:
    """Makes glibc reuse large blocks instead of returning them to the system.

    XLA's CPU runtime allocates its scratch space anew for each call. At the paper's sizes that is 85,000 page faults,
    and a tenth of an update's time. It must precede XLA's threads, since each keeps its first arena.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((M_ARENA_MAX, 1), (M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, 2**31 - 1)):
            ctypes.CDLL(None).mallopt(option, value)


def release_freed_memory() -> None:
    """Returns what is free: after compilations and checkpoints, and where small blocks have split old scratch space."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def free_memory(root: Path = Path("/")) -> int:
    """Bytes, within the limits of a container or a Slurm job. psutil sees only the whole machine."""
    rooms = [psutil.virtual_memory().available]
    membership = root / "proc/self/cgroup"
    groups = (
        [Path(line.split(":", 2)[2]) for line in membership.read_text().splitlines()] if membership.exists() else []
    )
    for mount, limit, usage, cache in CGROUPS:
        for group in {ancestor for own in groups for ancestor in (own, *own.parents)}:
            folder = root / "sys/fs/cgroup" / mount / group.relative_to("/")
            if (folder / limit).exists() and (most := (folder / limit).read_text().strip()) != "max":
                statistics = folder / "memory.stat"
                lines = map(str.split, statistics.read_text().splitlines() if statistics.exists() else [])
                reclaimable = sum(int(value) for name, value in lines if name in cache)
                rooms.append(int(most) - int((folder / usage).read_text()) + reclaimable)
    return min(rooms)
