import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import reference
from helpers import assert_close, float64, perturbed, random_batch

import crespjax
from crespjax.auxiliary import Inputs, make_objective
from crespjax.fast.tuning import Tuning
from crespjax.networks.dropout import Dropout, keep_mask

KEY = jax.random.key(0)
PLAIN = {"cresp": reference.mlp_predictor, "crespt": reference.transformer_predictor}


def objective(name, **changes):
    return make_objective(crespjax.get_config(name).auxiliary.to_dict() | changes)


def inputs(features, batch, chunk_rows=None):
    return Inputs(features, batch, None, None, Tuning(chunk_rows=chunk_rows))


def loss_and_gradients(task, batch, chunk_rows, params, features):
    def loss(params, features):
        return task.loss(params, (), inputs(features, batch, chunk_rows), KEY)

    return jax.jit(jax.value_and_grad(loss, (0, 1), has_aux=True))(params, features)


@pytest.mark.parametrize(
    ("name", "changes"), [("cresp", {"hidden": 16}), ("crespt", {"width": 8, "dropout": 0.0, "length": 3})]
)
def test_chunked_objective_equals_the_plain_one_in_float64(name, changes):
    task = objective(name, frequencies=5, **changes)
    batch, features = random_batch(length=task.length), perturbed(np.zeros((8, 6)), 1)
    params = perturbed(jax.jit(lambda: task.initial_params(KEY, inputs(features, batch)))())
    omega = np.asarray(jax.random.normal(jax.random.split(KEY)[0], (5, task.length)), np.float64)
    phi = np.exp(1j * (batch.rewards * 0.99 ** np.arange(1, task.length + 1)) @ omega.T)

    def plain(params, features):
        psi = jax.vmap(lambda z, a: PLAIN[name](params["params"], z, a, omega))(features, batch.actions)
        psi = psi[..., 0] + 1j * psi[..., 1]
        wse = (abs(psi - phi) ** 2).mean(1)[batch.complete].mean()
        scs = -((psi * phi.conj()).real.mean(1) / (abs(psi) ** 2).mean(1) ** 0.5)[batch.complete].mean()
        return wse + {"cresp": 0, "crespt": 0.5}[name] * scs, {"wse": wse, "scs": scs}

    with jax.enable_x64():
        expected = jax.jit(jax.value_and_grad(plain, (0, 1), has_aux=True))(*float64((params, features)))
    actual = loss_and_gradients(task, batch, 10, params, features)
    assert_close(actual, expected)
    assert not np.asarray(actual[1][1])[~batch.complete].any()


def test_chunks_change_nothing_with_dropout_on():
    task, batch, features = objective("crespt", frequencies=5, width=8, blocks=2), random_batch(), np.eye(8, dtype="f")
    params = perturbed(jax.jit(lambda: task.initial_params(KEY, inputs(features, batch)))())
    whole = loss_and_gradients(task, batch, None, params, features)
    assert_close(loss_and_gradients(task, batch, 10, params, features), whole)
    without_dropout = jax.jit(lambda *data: task.loss(params, (), inputs(*data), KEY, dropout=False))(features, batch)
    assert abs(whole[0][0] - without_dropout[0]) > 1e-3


def test_a_batch_without_a_complete_window_gives_zero_gradients():
    task, features = objective("cresp", frequencies=5, hidden=4), np.eye(8, dtype="f")
    batch = random_batch(length=5)._replace(complete=np.zeros(8, bool))
    results = loss_and_gradients(task, batch, None, task.initial_params(KEY, inputs(features, batch)), features)
    assert not any(np.asarray(leaf).any() for leaf in jax.tree.leaves(results))


@pytest.mark.parametrize(("name", "changes"), [("cresp", {"hidden": 256}), ("crespt", {"width": 32})])
@pytest.mark.exhaustive
@pytest.mark.usefixtures("optimized")
def test_predictor_recovers_a_known_characteristic_function(name, changes):
    """Given state s and actions a, r_1 ~ N(s, 0.5²) and r_2 is 1 + a_2 or 0 by a coin's toss."""
    task, steps = objective(name, length=2, frequencies=8, discount=0.9, **changes), 10_000

    def draw(key):
        keys = jax.random.split(key, 4)
        state, actions = jax.random.uniform(keys[0], (32, 1), minval=-1), jax.random.uniform(keys[1], (32, 2, 1))
        first = state[:, 0] + 0.5 * jax.random.normal(keys[2], (32,))
        second = jax.random.bernoulli(keys[3], shape=(32,)) * (1 + actions[:, 1, 0])
        batch = random_batch(size=32)._replace(actions=actions, rewards=jnp.stack([first, second], 1))
        return inputs(state, batch._replace(complete=np.ones(32, bool)))

    optimizer = optax.adam(optax.cosine_decay_schedule(3e-3, steps))

    def step(carry, key):
        params, state = carry
        gradient = jax.grad(lambda params: task.loss(params, (), draw(key), jax.random.fold_in(key, 9))[0])(params)
        updates, state = optimizer.update(gradient, state)
        return (optax.apply_updates(params, updates), state), None

    params = jax.jit(lambda: task.initial_params(KEY, draw(KEY)))()
    (params, _), _ = jax.lax.scan(step, (params, optimizer.init(params)), jax.random.split(KEY, steps))

    held_out, omega = draw(jax.random.key(1)), np.random.default_rng(0).normal(size=(200, 2))
    predict = jax.jit(jax.vmap(lambda z, a: task.predictor("float32").apply(params, z, a, omega)))
    psi = float64(predict(held_out.features, held_out.batch.actions)) @ [1, 1j]
    state, action = float64((held_out.features, held_out.batch.actions[:, 1]))
    u, v = 0.9 * omega[:, 0], 0.81 * omega[:, 1]
    phi = np.exp(1j * u * state - (0.5 * u) ** 2 / 2) * (1 + np.exp(1j * v * (1 + action))) / 2
    assert np.mean(abs(psi - phi) ** 2) < 0.01 < np.mean(abs(phi.mean(0) - phi) ** 2) / 10
    diagnostics = jax.jit(lambda: task.diagnostics(params, (), held_out, KEY))()
    assert diagnostics["wse_shuffled"] > diagnostics["wse_matched"] + 0.05


def test_dropout_masks_have_the_rate_and_are_uncorrelated():
    masks = np.array([keep_mask(key, (512, 512), 0.1) for key in jax.random.split(KEY, 4)], float)
    np.testing.assert_allclose(masks.mean((1, 2)), 0.9, atol=0.003)
    neighbours = [np.roll(masks[0], shift) for shift in (1, 2, 3, 64, 512, 4096)]
    correlations = np.corrcoef(np.reshape([*masks, *neighbours], (10, -1)))
    assert abs(correlations - np.eye(10)).max() < 0.01  # Five standard errors.
    assert masks.sum(2).var() == pytest.approx(512 * 0.09, rel=0.15)


def test_dropout_keeps_the_mean_and_is_off_without_a_key():
    x = jnp.ones(100_000)
    assert Dropout(0.25).apply({}, x, rngs={"dropout": KEY}).mean() == pytest.approx(1, abs=0.01)
    np.testing.assert_array_equal(Dropout(0.25).apply({}, x), x)
