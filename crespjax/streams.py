"""Every random stream derives from (seed, purpose, counters), so none depends on what ran before or beside it."""

import enum

import numpy as np


class Purpose(enum.IntEnum):
    """What a stream is for. Changing a number changes every result."""

    PARAMETERS = 0
    UPDATES = 1
    POLICY = 2
    RANDOM_ACTIONS = 3
    REPLAY = 4
    TRAINING_EPISODE = 5
    PERIODIC_EPISODE = 6
    FINAL_EPISODE = 7
    OVERLAY_BANK = 8
    OVERLAY_CHOICE = 9
    PROBE = 10
    OWN_EPISODE = 11


def stream(seed: int, purpose: Purpose, *counters: int) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed, spawn_key=(purpose, *counters))


def generator(seed: int, purpose: Purpose, *counters: int) -> np.random.Generator:
    return np.random.default_rng(stream(seed, purpose, *counters))


def words(seed: int, purpose: Purpose, *counters: int) -> np.ndarray:
    """Two 32-bit words: a JAX key, or an episode's seeds for its task and its distractions."""
    return stream(seed, purpose, *counters).generate_state(2)
