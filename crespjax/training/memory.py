"""Deciding where replay's frames live, before anything is allocated."""

import math
from typing import NamedTuple

import jax
from ml_collections import ConfigDict
from tqdm import tqdm

from crespjax.envs.pool import worker_count
from crespjax.envs.specs import Benchmark
from crespjax.errors import SettingError
from crespjax.replay.experience import Ring
from crespjax.replay.index import frame_slots
from crespjax.settings.schedule import Schedule
from crespjax.system import host
from crespjax.training import evaluation
from crespjax.training.group import Group
from crespjax.types import Tree

GB = 10**9
# Allowances for the interpreter with JAX, a worker process, and an environment with its OpenGL context and clip.
PROCESS_BYTES, WORKER_BYTES, ENVIRONMENT_BYTES = 0.95 * GB, 0.2 * GB, 0.1 * GB
STATE_COPIES = 3  # That a checkpoint makes on the host: the arrays, orbax's copy of them, and what it encodes.


class MemoryPlan(NamedTuple):
    ring: Ring
    replay_bytes: int  # All seeds.
    host_bytes: int  # Everything that the run keeps in host memory.

    def describe(self) -> str:
        return (
            f"replay {tqdm.format_sizeof(self.replay_bytes, 'B')} on the {'device' if self.ring.on_device else 'host'}"
        )


def bytes_of(shapes: Tree) -> int:
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))


def plan_on_host(config: ConfigDict, benchmark: Benchmark, state_bytes: int) -> MemoryPlan:
    """The plan with replay on the host, whether or not it fits. It leaves out what the update itself takes."""
    capacity, seeds = min(config.replay.capacity, Schedule(config).total), len(config.seeds)
    slots = frame_slots(capacity, config.env.frame_stack, benchmark.shortest_episode)
    replay_bytes = seeds * slots * 3 * config.env.image_size**2
    host_bytes = _process_bytes(config, benchmark) + replay_bytes + seeds * STATE_COPIES * state_bytes
    return MemoryPlan(Ring(capacity, slots, False), replay_bytes, host_bytes)


def plan_memory(config: ConfigDict, benchmark: Benchmark, group: Group) -> MemoryPlan:
    """Compiles the group, with replay on the accelerator if all fits there, or else on the host, or refuses."""
    placement, location, state_bytes = group.placement, config.replay.location, bytes_of(group.template)
    plan, free = plan_on_host(config, benchmark, state_bytes), host.free_memory()
    ring = plan.ring._replace(on_device=location == "device")
    if placement.platform == "cpu":
        _require_room(plan.host_bytes, free, "the host")  # What can be refused without compiling is refused at once.
        needed = plan.host_bytes + len(placement.devices) * group.compile(ring) - plan.replay_bytes * ring.on_device
        _require_room(needed, free, "the host")
        return MemoryPlan(ring, plan.replay_bytes, needed)

    room, saved = placement.room(), placement.per_device * state_bytes  # A checkpoint copies the state on the device.
    if ring.on_device or (location == "auto" and room is not None):
        ring = ring._replace(on_device=True)
        needed = 2 * saved + placement.per_device * plan.replay_bytes // placement.seeds
        if room is None or needed <= room:
            needed = saved + group.compile(ring)
        if room is None or needed <= room:
            _require_room(plan.host_bytes - plan.replay_bytes, free, "the host")
            return MemoryPlan(ring, plan.replay_bytes, plan.host_bytes - plan.replay_bytes)
        if location == "device":
            _require_room(needed, room, "each device", ", or set replay.location=host")
    _require_room(plan.host_bytes, free, "the host")
    _require_room(saved + group.compile(plan.ring), room, "each device")
    return plan


def _process_bytes(config: ConfigDict, benchmark: Benchmark) -> int:
    seeds = len(config.seeds)
    workers = sum(
        worker_count(useful, config.workers.count) for useful in (seeds, evaluation.useful_workers(config, benchmark))
    )
    environments = seeds * (1 + evaluation.lanes_per_seed(config, benchmark))
    return int(PROCESS_BYTES + workers * WORKER_BYTES + environments * ENVIRONMENT_BYTES)


def _require_room(needed: int, room: int | None, where: str, advice: str = "") -> None:
    if room is not None and needed > room:
        raise SettingError(
            f"This run needs {needed / GB:.1f} GB ({needed:,} bytes), but {where} has {room / GB:.1f} GB free. Use "
            f"fewer seeds, a smaller batch or network, or lower replay.capacity{advice}."
        )
