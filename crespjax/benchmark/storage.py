"""The suite's parts that move bytes: replay and checkpoints."""

import itertools
from collections.abc import Iterator

import jax
import numpy as np
from ml_collections import ConfigDict

from crespjax.benchmark.context import Context, Timing, once, timed
from crespjax.benchmark.updates import ACTION_SIZE
from crespjax.replay.experience import Experience, Ring
from crespjax.replay.index import Span
from crespjax.runs.storage import checkpoints as files
from crespjax.system.placement import Placement, snapshot
from crespjax.training.group import Group

CAPACITIES = (2_000, 20_000)


def replay(context: Context) -> Iterator[Timing]:
    """Per seed, on a full ring. Sampling includes gathering and stacking the frames, as the update would."""
    for on_device, count, capacity in itertools.product(
        (False, True), {min(context.seeds), max(context.seeds)}, CAPACITIES
    ):
        yield from _replay(context, context.group(count), capacity, on_device)


def _replay(context: Context, config: ConfigDict, capacity: int, on_device: bool) -> Iterator[Timing]:
    count, size, stack = len(config.seeds), config.env.image_size, config.env.frame_stack
    placement, ring = Placement(count), Ring(capacity, capacity + stack + 1, on_device)
    experience, frame = Experience(config, ACTION_SIZE, Span(), ring, placement), np.ones((size, size, 3), np.uint8)
    transitions = dict.fromkeys(range(count), (np.zeros(ACTION_SIZE), 0.0, False, frame))

    def insert() -> object:
        experience.add(transitions)
        if experience.journal.full:
            experience.journal.take()
        return experience.frames.ring

    experience.begin(dict.fromkeys(range(count), (0, frame)))
    for _ in range(capacity):
        insert()
    gather, numbers = placement.compile(jax.vmap(lambda sample: sample.batch(size, stack))), itertools.count()
    case = f"{'device' if on_device else 'host'}, capacity {capacity:,}, per seed of {count}"
    yield Timing(f"insert, {case}", timed(insert) / count, context.floor(moved=2 * frame.size))
    moved = config.learner.batch_size * (3 * stack + 1) * frame.size
    yield Timing(
        f"sample, {case}", timed(lambda: gather(experience.sample(next(numbers)))) / count, context.floor(moved=moved)
    )


def checkpoints(context: Context) -> Iterator[Timing]:
    """The learner's state. Replay is written once, as it fills."""
    for count in context.seeds:
        yield from _checkpoints(context, context.group(count))


def _checkpoints(context: Context, config: ConfigDict) -> Iterator[Timing]:
    count = len(config.seeds)
    group = Group(config, ACTION_SIZE, Placement(count))
    state = group.init()
    random, size = np.random.default_rng(0), sum(leaf.nbytes for leaf in jax.tree.leaves(state))
    # A fresh state is mostly zeros, which would compress.
    arrays = {name: random.random(x.shape, np.float32).astype(x.dtype) for name, x in files.flatten(state).items()}
    folder = context.folder / f"checkpoints_{count}"
    folder.mkdir()
    yield Timing(
        f"training waits, per seed of {count}",
        timed(lambda: snapshot(state)) / count,
        context.floor(moved=2 * size) / count,
    )
    seconds = once(lambda: files.write(folder, files.Checkpoint({"step": 1}, arrays)))
    yield Timing(
        f"save in the background, per seed of {count}", seconds / count, size / context.disk_bytes_per_second / count
    )
    seconds = once(lambda: group.placement.put(files.read(files.saved(folder)[0]).arrays))
    yield Timing(f"restore, per seed of {count}", seconds / count, context.floor(moved=4 * size) / count)
    files.remove(files.saved(folder)[0])
