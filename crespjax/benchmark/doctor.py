"""`doctor`: what this machine offers, and what a config would cost on it."""

import shutil
import time
from contextlib import closing

import jax
import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from crespjax.benchmark.updates import UpdateTimer
from crespjax.envs.pool import Pool
from crespjax.envs.specs import Benchmark, Episode
from crespjax.envs.startup import prepare_environments
from crespjax.runs.storage.saver import KEPT
from crespjax.settings.loading import from_json
from crespjax.settings.schedule import Schedule
from crespjax.system import host
from crespjax.system.console import say
from crespjax.system.placement import Placement
from crespjax.training import evaluation
from crespjax.training.group import Group
from crespjax.training.memory import GB, plan_memory
from crespjax.training.preparation import prepare


def doctor(config: ConfigDict) -> None:
    """Runs every check that training would, then times a few frames and updates. It writes no run."""
    (config, _, _), benchmark, images, _ = prepare(config)
    placement, seeds, schedule = Placement(len(config.seeds)), len(config.seeds), Schedule(config)
    say(f"Devices   {placement.describe()} in use, of {jax.local_device_count()} (JAX {jax.__version__})")
    frame_seconds = _frame_seconds(config, benchmark)
    say(f"Renderer  {benchmark.renderer} through {benchmark.gl_backend}, {1 / frame_seconds:.0f} frames a second")
    clips = len({clip for scene in benchmark.train for clip in scene.clips})
    found = [f"{benchmark.dataset}: {clips} training and {len(benchmark.test.clips)} test clips"] * bool(clips)
    found += [mode.name + " (partial)" * mode.partial for mode in benchmark.modes]
    found += [f"{len(images):,} images to overlay"] if images else []
    say(f"Data      {'; '.join(found) or 'none needed'}")
    free, plan = host.free_memory(), plan_memory(config, benchmark, Group(config, benchmark.action_size, placement))
    say(f"Memory    {plan.describe()}; about {plan.host_bytes / GB:.1f} GB of the host's {free / GB:.1f} GB in all")

    update = UpdateTimer(config, benchmark.action_size)
    kept_steps = min(
        schedule.total,
        plan.ring.capacity + KEPT * (config.checkpoint.every or config.train.steps) // schedule.action_repeat,
    )
    disk = plan.replay_bytes * kept_steps / plan.ring.capacity + (KEPT + 1) * update.state_bytes
    say(f"Disk      about {disk / GB:.1f} GB; {shutil.disk_usage('.').free / GB:.1f} GB are free here")

    update_seconds = update.median()
    frames = evaluation.frame_count(config, benchmark)
    learning, rendering = (
        seeds * schedule.updates(schedule.total) * update_seconds,
        seeds * frames * frame_seconds,
    )
    shortest, longest = map(tqdm.format_interval, (max(learning, rendering), learning + rendering))
    say(f"Time      {shortest} if updates and rendering overlap fully, {longest} if not at all")
    say(
        f"          ({1000 * update_seconds:.1f} ms an update and seed; {seeds * frames:,} frames, evaluation included)"
    )


def step_seconds(settings: str) -> tuple[float, float]:
    """An update and a frame of one seed, for a config as JSON."""
    config, benchmark = prepare_environments(from_json(settings))
    return UpdateTimer(config, benchmark.action_size).median(3), _frame_seconds(config, benchmark)


def _frame_seconds(config: ConfigDict, benchmark: Benchmark) -> float:
    """Per agent step of the test environment, with as many environments stepping as there are seeds."""
    slots, rounds = range(len(config.seeds)), min(50, benchmark.episode_length)
    with closing(Pool(benchmark, len(slots), **config.workers)) as pool:
        resets = {slot: Episode(benchmark.test, slot, slot) for slot in slots}
        steps, action = pool.run(resets), np.zeros(benchmark.action_size)
        start = time.perf_counter()
        for _ in range(rounds):
            steps = pool.run({slot: resets[slot] if steps[slot].last else action for slot in slots})
        return (time.perf_counter() - start) / rounds / len(slots)
