"""Deciding where replay's frames live, before anything is allocated."""

from typing import NamedTuple

from ml_collections import ConfigDict
from tqdm import tqdm

from crespjax import replay
from crespjax.envs.pool import worker_count
from crespjax.envs.specs import Benchmark
from crespjax.errors import SettingError
from crespjax.training import evaluation, host, overlays
from crespjax.training.placement import Placement
from crespjax.training.schedule import Schedule

GB = 10**9
# Allowances for the interpreter with JAX, a worker process, and an environment with its OpenGL context and clip.
PROCESS_BYTES, WORKER_BYTES, ENVIRONMENT_BYTES = 0.95 * GB, 0.2 * GB, 0.1 * GB


class MemoryPlan(NamedTuple):
    capacity: int  # Transitions a seed: never more than the run can fill.
    slots: int  # Frames a seed.
    on_device: bool
    replay_bytes: int  # All seeds.
    host_bytes: int  # Everything that the run keeps in host memory.

    def describe(self) -> str:
        return f"replay {tqdm.format_sizeof(self.replay_bytes, 'B')} on the {'device' if self.on_device else 'host'}"


def plan_on_host(config: ConfigDict, benchmark: Benchmark) -> MemoryPlan:
    """The plan without an accelerator, whether or not it fits."""
    capacity, seeds = min(config.replay.capacity, Schedule(config).total), len(config.seeds)
    slots = replay.frame_slots(capacity, config.env.frame_stack, benchmark.shortest_episode)
    replay_bytes = seeds * slots * 3 * config.env.image_size**2
    # Checkpoints pass through the host, so it holds something of each seed's learner wherever that runs.
    host_bytes = _process_bytes(config, benchmark) + replay_bytes + seeds * _learner_bytes(config) // 2
    return MemoryPlan(capacity, slots, False, replay_bytes, host_bytes)


def plan_memory(config: ConfigDict, benchmark: Benchmark, placement: Placement) -> MemoryPlan:
    """Replay goes on the accelerator if it fits, else on the host. If it fits neither, the run is refused."""
    plan = plan_on_host(config, benchmark)._replace(on_device=config.replay.location == "device")
    if placement.platform != "cpu" and config.replay.location != "host":
        needed = placement.per_device * (plan.replay_bytes // placement.seeds + _learner_bytes(config))
        room = min(_device_room(device.memory_stats()) for device in placement.devices)
        if needed <= room:
            plan = plan._replace(on_device=True, host_bytes=plan.host_bytes - plan.replay_bytes)
        elif plan.on_device:
            raise _too_large(needed, room, "each device", ", or set replay.location=host")
    if plan.host_bytes > (free := host.free_memory()):
        raise _too_large(plan.host_bytes, free, "the host", " or eval.max_envs")
    return plan


def _process_bytes(config: ConfigDict, benchmark: Benchmark) -> int:
    seeds = len(config.seeds)
    workers = sum(
        worker_count(useful, config.workers.count) for useful in (seeds, evaluation.useful_workers(config, benchmark))
    )
    environments = seeds * (1 + evaluation.lanes_per_seed(config, benchmark))
    return int(PROCESS_BYTES + workers * WORKER_BYTES + environments * ENVIRONMENT_BYTES)


def _learner_bytes(config: ConfigDict) -> int:
    """An allowance for one seed's state and activations: 1.5 GB at the paper's sizes."""
    return 1660 * config.learner.batch_size * config.env.image_size**2 + overlays.bank_bytes(config)


def _device_room(statistics: dict[str, int]) -> int:
    return statistics["bytes_limit"] - statistics["bytes_in_use"]


def _too_large(needed: int, room: int, where: str, advice: str = "") -> SettingError:
    return SettingError(
        f"This run needs {needed / GB:.1f} GB ({needed:,} bytes), but {where} has {room / GB:.1f} GB "
        f"free. Use fewer seeds, or lower replay.capacity{advice}."
    )
