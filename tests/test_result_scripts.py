"""The scripts behind docs/results.md reach into the package, and must keep up with it."""

import importlib.util

import jax
import numpy as np
import pytest
import runs
from helpers import random_batch, tiny, tiny_settings

from crespjax.learner import Learner
from crespjax.networks.tuning import Tuning


def load(folder):
    spec = importlib.util.spec_from_file_location(folder, runs.ROOT / "docs/results" / folder / "measure.py")
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    return script


def test_an_arm_of_the_collapse_changes_what_is_measured_on_the_same_transitions():
    script = load("collapse")
    script.SEEDS, script.MEASURED = (100,), (0, 1)
    arms = ["drq", "orthogonal projections"]
    script.ARMS = dict.fromkeys(arms, ("drq", tiny_settings("drq")))

    plain, orthogonal = (np.array([row.split(",")[1:] for row in script.rows(arm)], float) for arm in arms)
    assert plain[:, :2].tolist() == orthogonal[:, :2].tolist() == [[100, 0], [100, 1]]
    spread, active_share = 2, 5
    assert len({*plain[:, spread], *orthogonal[:, spread]}) == 4
    assert 0 < plain[0, active_share] == orthogonal[0, active_share] < 1  # The convolutions start alike.


def test_the_gradients_noise_is_its_variance_over_batches():
    script, learner = load("shared_pass"), Learner(tiny("drq"), 3, Tuning())
    script.BATCHES = 3
    batches = [random_batch(seed) for seed in range(3)]
    state = jax.jit(learner.init)(*jax.random.split(jax.random.PRNGKey(0)), batches[0])
    gradient = jax.jit(lambda updates, batch: learner.gradients(state._replace(updates=updates), batch)[0]["critic"])
    gradients = jax.tree.map(lambda *xs: np.stack(xs), *map(gradient, range(3), batches))
    expected = {part: sum(x.var(0, ddof=1).sum() for x in jax.tree.leaves(gradients[part])) for part in gradients}

    found = script.variances(learner, state, jax.tree.map(lambda *xs: np.stack(xs), *batches), lambda batch: batch)
    assert jax.tree.map(float, found) == pytest.approx(expected, rel=1e-3)


def test_the_gradients_noise_is_measured_from_a_run_directory(reference_run):
    script = load("shared_pass")
    script.BATCHES, script.BLOCKS, script.ARMS = 2, 2, {"shared": {}}
    found = [float(row.split(",")[-1]) for row in script.rows(reference_run)]
    assert len(set(found)) == 2 * 3  # Blocks and parts.
    assert min(found) > 0
