"""Each objective trains a linear encoder on a world made for it, and the test reads off what the features keep.

An observation holds a state that persists and sets the reward, a distraction that persists too and depends on the
source, and noise that is new in every view. The encoder starts almost blind to what it should find.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from helpers import tiny

from crespjax.auxiliary import Inputs, make_objective
from crespjax.fast.tuning import Tuning
from crespjax.types import Batch

pytestmark = [pytest.mark.exhaustive, pytest.mark.usefixtures("optimized")]
STEPS, SIZE, NOISES = 1500, 32, 6


def draw(key, length, scale=2, size=SIZE):
    keys = jax.random.split(key, 4)
    state, source = jax.random.uniform(keys[0], (size,), minval=-1), jax.random.bernoulli(keys[1], shape=(size,))
    distraction = (source - 0.5) + 0.2 * jax.random.normal(keys[2], (size,))
    actions = jax.random.uniform(keys[3], (size, length, 1), minval=-1)
    pixel = 128 + 100 * jnp.stack([state, distraction, 0 * state], axis=1)
    image = jnp.broadcast_to(pixel[:, None, None], (size, 8, 8, 3))
    rewards = scale * (state[:, None] + 0.1 * actions[..., 0])
    return Batch(image, image, image, actions, rewards, jnp.zeros(size, bool), jnp.ones(size, bool), source.astype(int))


def encode(weights, observations, key):
    signal = (observations[:, 0, 0, :2] - 128) / 100
    return jnp.tanh(jnp.concatenate([signal, jax.random.normal(key, (len(signal), NOISES))], axis=1) @ weights)


def explained(features, values):
    """The share of each column's variance that a linear read-out of the features explains."""
    design = np.column_stack([features, np.ones(len(features))])
    return 1 - (design @ np.linalg.lstsq(design, values)[0] - values).var(0) / values.var(0)


def learn(name, scale=2):
    """How much of (state, distraction) the features explain in the end, and the last metrics."""
    sizes = {"hidden": 32, "width": 16, "frequencies": 8, "length": 2, "learning_rate": 3e-3}
    settings = tiny(name).auxiliary.to_dict()
    fixed = {"length"} if settings["length"] == 1 else set()
    task = make_objective(settings | {key: sizes[key] for key in sizes.keys() & settings.keys() - fixed})

    def inputs(encoder, key):
        batch_key, *view_keys = jax.random.split(key, 3)
        batch = draw(batch_key, task.length, scale)
        views = [encode(encoder, batch.observation, each) for each in view_keys]
        return Inputs(views[0], batch, encoder, encode, Tuning(), views, 2)

    def step(carry, key):
        params, state, moments = carry
        loss = jax.grad(lambda p: task.loss(p[1], state, inputs(p[0], key), jax.random.fold_in(key, 7)), has_aux=True)
        gradient, metrics = loss(params)
        updates, moments = task.optimizer().update(gradient, moments)
        params = optax.apply_updates(params, updates)
        return (params, task.next_state(state, params[0]), moments), metrics

    @jax.jit
    def run(encoder, key):
        params = (encoder, task.initial_params(key, inputs(encoder, key)))
        start = (params, task.initial_state(encoder), task.optimizer().init(params))
        ((encoder, _), _, _), metrics = jax.lax.scan(step, start, jax.random.split(key, STEPS))
        return encoder, jax.tree.map(lambda x: x[-100:].mean(), metrics)

    first = np.random.default_rng(0).normal(size=(2 + NOISES, 4)) * np.array([0.05] * 2 + [0.3] * NOISES)[:, None]
    last, metrics = run(first.astype(np.float32), jax.random.key(0))
    observations = draw(jax.random.key(1), 1, size=2000).observation
    truth = np.asarray(observations[:, 0, 0, :2])
    before, after = (explained(encode(each, observations, jax.random.key(2)), truth) for each in (first, last))
    assert before.max() < 0.2
    return after, metrics


@pytest.mark.parametrize("name", ["rsp", "rsp_sum", "dbc", "rdp_bm", "cresp", "cresp_sum", "crespt", "crespt_released"])
def test_objectives_on_rewards_find_the_state(name):
    (state, _), _ = learn(name)
    assert state > 0.8


@pytest.mark.parametrize("name", ["curl", "tdp", "rdp"])
def test_contrastive_objectives_find_what_persists_and_beat_chance(name):
    (state, _), metrics = learn(name)
    assert state > 0.8
    assert metrics["info_nce"] < np.log(SIZE) - 1


def test_the_vae_finds_the_state_where_rewards_vary_enough_to_pay_for_its_code():
    (state, _), metrics = learn("drq_vae", scale=4)  # As widely as cartpole's.
    assert state > 0.8
    assert metrics["divergence"] > 1


def test_contrasting_transitions_keeps_the_distraction_where_predicting_rewards_does_not():
    assert learn("tdp")[0][1] > 0.8 > 0.3 > learn("cresp")[0][1]


def test_misa_finds_the_state_and_its_adversary_hides_the_source():
    (state, distraction), metrics = learn("misa")
    assert state > 0.8
    assert metrics["frame_error"] < 0.01  # The frames' own variance is 0.03.
    assert distraction < 0.3
    assert metrics["classifier_error"] > 0.6  # Chance is 0.69.
