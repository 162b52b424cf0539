"""Deciding where replay's frames live, before anything is allocated."""

from typing import NamedTuple

import psutil
from ml_collections import ConfigDict

from crespjax import replay
from crespjax.envs.specs import Benchmark
from crespjax.errors import SettingError
from crespjax.training.placement import Placement
from crespjax.training.schedule import Schedule

GB = 10**9


class MemoryPlan(NamedTuple):
    capacity: int  # Transitions a seed: never more than the run can fill.
    slots: int  # Frames a seed.
    on_device: bool
    replay_bytes: int  # All seeds.

    def describe(self) -> str:
        return f"replay {self.replay_bytes / GB:.2g} GB on the {'device' if self.on_device else 'host'}"


def plan_memory(config: ConfigDict, benchmark: Benchmark, placement: Placement) -> MemoryPlan:
    """Replay goes on the accelerator if it fits, else on the host. If it fits neither, the run is refused."""
    capacity = min(config.replay.capacity, Schedule(config).total)
    slots = replay.frame_slots(capacity, config.env.frame_stack, benchmark.episode_length)
    seed_bytes = slots * 3 * config.env.image_size**2
    on_device = config.replay.location == "device"
    if placement.platform != "cpu" and config.replay.location != "host":
        needed = placement.per_device * (seed_bytes + _learner_bytes(config))
        room = min(_device_room(device.memory_stats()) for device in placement.devices)
        if on_device and needed > room:
            raise _too_large(needed, room, "each device", ", or set replay.location=host")
        on_device = needed <= room
    if not on_device or placement.platform == "cpu":
        needed, room = placement.seeds * seed_bytes + _learner_bytes(config), psutil.virtual_memory().available
        if needed > room:
            raise _too_large(needed, room, "this machine")
    return MemoryPlan(capacity, slots, on_device, placement.seeds * seed_bytes)


def _learner_bytes(config: ConfigDict) -> int:
    """An allowance for one seed's state and activations: 1.5 GB at the paper's sizes."""
    return 1660 * config.learner.batch_size * config.env.image_size**2


def _device_room(statistics: dict[str, int]) -> int:
    return statistics["bytes_limit"] - statistics["bytes_in_use"]


def _too_large(needed: int, room: int, where: str, advice: str = "") -> SettingError:
    return SettingError(
        f"Replay and the learner need {needed / GB:.1f} GB ({needed:,} bytes), but {where} has {room / GB:.1f} GB "
        f"free. Use fewer seeds, lower replay.capacity or learner.batch_size{advice}."
    )
