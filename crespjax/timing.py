"""Timing the update that training runs, on random frames."""

import statistics
import time
from collections.abc import Callable

import jax
import numpy as np
from ml_collections import ConfigDict

from crespjax import validation
from crespjax.networks.tuning import Tuning
from crespjax.training.experience import Experience
from crespjax.training.group import Group
from crespjax.training.memory import MemoryPlan
from crespjax.training.placement import Placement, configure_jax

ACTION_SIZE = 6  # As in walker and cheetah.
TRANSITIONS = 200


def random_experience(config: ConfigDict, group: Group, on_device: bool) -> Experience:
    """Replay that holds one episode of noise for each seed. A seed's noise is the same in any group."""
    size, action_size = config.env.image_size, group.learner.agent.action_size
    plan = MemoryPlan(TRANSITIONS, TRANSITIONS + 1, on_device, 0)
    experience = Experience(config, action_size, group.learner.objective, plan, group.placement)
    generators = dict(enumerate(map(np.random.default_rng, config.seeds)))

    def frame(random: np.random.Generator) -> np.ndarray:
        return random.integers(0, 256, (size, size, 3), np.uint8)

    experience.begin({row: (0, frame(random)) for row, random in generators.items()})
    for _ in range(TRANSITIONS):
        experience.add(
            {row: (r.uniform(-1, 1, action_size), r.random(), False, frame(r)) for row, r in generators.items()}
        )
    return experience


def update_timer(config: ConfigDict, tuning: Tuning | None = None) -> Callable[[int], float]:
    """Compiles. The result runs that many updates, sampling included, and returns the seconds per update and seed."""
    placement = Placement(len(config.seeds))
    group = Group(config, ACTION_SIZE, placement, tuning)
    experience = random_experience(config, group, on_device=placement.platform != "cpu")
    state = group.init(experience.example())

    def run(updates: int) -> float:
        nonlocal state
        start = time.perf_counter()
        for step in range(updates):
            state, _ = group.update(state, experience.sample(step))
        jax.block_until_ready(state)
        return (time.perf_counter() - start) / updates / len(config.seeds)

    run(2)
    return run


def benchmark(config: ConfigDict) -> dict[str, object]:
    """The median time of an update over seven rounds of about a second."""
    validation.validate(config)
    configure_jax()
    run = update_timer(config)
    updates = max(round(1 / run(1) / len(config.seeds)), 1)
    return {
        "config": config.name,
        "device": Placement(len(config.seeds)).describe(),
        "jax": jax.__version__,
        "seeds": len(config.seeds),
        "seconds_per_update_and_seed": statistics.median(run(updates) for _ in range(7)),
    }
