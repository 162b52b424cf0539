"""How much of this machine a process may use."""

from pathlib import Path

import psutil

# (mount, limit, usage, the part of the usage that is file cache), for versions 2 and 1 of Linux's control groups.
CGROUPS = (
    ("", "memory.max", "memory.current", ("active_file", "inactive_file")),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
)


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
