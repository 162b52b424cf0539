"""The suite's compiled parts: updates and acting."""

import dataclasses
import json
import shlex
import statistics
import subprocess
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from crespjax.agent.augmentations import Augmentation
from crespjax.analysis.report.comparisons import method_settings
from crespjax.benchmark.context import Context, Timing, timed
from crespjax.benchmark.updates import ACTION_SIZE, UpdateTimer
from crespjax.errors import CrespError
from crespjax.fast.tuning import Tuning
from crespjax.settings.loading import assign, flatten, get_config, shipped_configs
from crespjax.system.placement import Placement
from crespjax.training.group import Group, usual_tuning

ROUNDS = 7


def updates(context: Context) -> Iterator[Timing]:
    """Per seed. The groups take turns, so that a machine whose speed drifts treats them alike."""
    timers = [UpdateTimer(context.group(count)) for count in context.seeds]
    rounds = [[timer.round() for timer in timers] for _ in range(ROUNDS)]
    floor = update_floor(context, context.group(1))
    name = context.config.name
    for count, times in zip(context.seeds, zip(*rounds, strict=True), strict=True):
        yield Timing(f"{name}, per seed of {count}", statistics.median(times), floor)
    if context.baseline and _has_baseline(context.config):
        yield from _against(context.baseline, name, timers[0], floor)


def methods(context: Context) -> Iterator[Timing]:
    """One seed of every shipped method, with the changes that the suite's config makes to its own method."""
    changes = _changes(context.config)
    for name in sorted(shipped_configs().keys() - {"quick", "svea_100k"}):
        config = get_config(name)
        for key in changes.keys() & dict(flatten(config)).keys():
            assign(config, key, changes[key])
        if Augmentation(config.augment.to_dict()).needs_images:
            config.data.images = str(context.clips)
        timer, floor = UpdateTimer(config), update_floor(context, config)
        if context.baseline and _has_baseline(config):
            yield from _against(context.baseline, name, timer, floor)
        else:
            yield Timing(name, timer.median(3), floor)


def _against(baseline: str, name: str, timer: UpdateTimer, floor: float) -> Iterator[Timing]:
    for form in ([], ["--tuned"]):
        before, theirs, after = timer.median(3), _baseline(baseline, name, *form), timer.median(3)
        yield Timing(f"{name}, against {'tuned' if form else 'eager'} PyTorch", (before + after) / 2, floor, theirs)


def batching(context: Context) -> Iterator[Timing]:
    """The ways to batch an update over seeds, for the largest group."""
    config = context.group(max(context.seeds))
    usual = usual_tuning(config, Placement(len(config.seeds)))
    for case, convolve, update in (
        ("vmap over the convolutions' weights", False, False),
        ("vmap, convolving seed by seed", True, False),
        ("a loop over whole updates", False, True),
    ):
        tuning = dataclasses.replace(usual, convolve_in_turn=convolve, update_in_turn=update)
        yield Timing(case + " (default)" * (tuning == usual), UpdateTimer(config, tuning=tuning).median(3))


def acting(context: Context) -> Iterator[Timing]:
    for count in context.seeds:
        yield _acting(context, context.group(count))


def _acting(context: Context, config: ConfigDict) -> Timing:
    count, size = len(config.seeds), config.env.image_size
    group = Group(config, ACTION_SIZE, Placement(count))
    policy = group.policy(group.init())
    frames = np.zeros((count, config.env.frame_stack, size, size, 3), np.uint8)
    seconds = timed(lambda: group.placement.get(group.actors.explore(policy, frames, 0)))
    floor = context.floor(moved=sum(leaf.nbytes for leaf in jax.tree.leaves(policy)))
    return Timing(f"frames to actions, per seed of {count}", seconds / count, floor / count)


def update_floor(context: Context, config: ConfigDict) -> float:
    """XLA's count of the operations in the form without loops, or one read and one write of the state."""
    group = Group(config, ACTION_SIZE, Placement(1), Tuning())
    state, batch = group.template, group.batch_shapes
    with jax.default_device(jax.devices("cpu")[0]):
        cost = jax.jit(group.learner.update).lower(state, batch).cost_analysis()
    assert cost
    return context.floor(cost["flops"], 2 * sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state)))


def _changes(config: ConfigDict) -> dict[str, Any]:
    """From the nearest shipped method. `quick` is no method, but a change of sizes."""
    settings = {key: value for key, value in flatten(config) if key not in ("name", "seeds", "auxiliary.objective")}

    def changes_from(name: str) -> dict[str, Any]:
        usual = dict(flatten(get_config(name)))
        return {key: value for key, value in settings.items() if key not in usual or value != usual[key]}

    return min(map(changes_from, sorted(shipped_configs().keys() - {"quick"})), key=len)


def _has_baseline(config: ConfigDict) -> bool:
    """The baseline knows four methods, at their own sizes."""
    known = config.name in ("drq", "cresp", "crespt", "crespt_fast") and config.env.image_size == 84
    return known and method_settings(dict(flatten(config))) == method_settings(dict(flatten(get_config(config.name))))


def _baseline(command: str, *arguments: str) -> float:
    answer = subprocess.run([*shlex.split(command), *arguments], capture_output=True, text=True)
    try:
        return json.loads(answer.stdout.splitlines()[-1])["seconds_per_update"]
    except (IndexError, KeyError, ValueError):
        raise CrespError(f"--baseline printed no JSON line with seconds_per_update.\n{answer.stderr[-1000:]}") from None
