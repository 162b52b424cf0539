"""Each objective's value against float64 arithmetic that shares no code with it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference
from helpers import assert_close, float64, perturbed, random_batch, tiny
from scipy.special import logsumexp, softmax

from crespjax.auxiliary import Inputs, make_objective
from crespjax.fast.tuning import Tuning
from crespjax.losses.released import released_loss, released_target

KEY = jax.random.key(0)
SIZE, FEATURES = 8, 6
ENCODER, SLOW = (perturbed(np.zeros((9, FEATURES)), scale) for scale in (3, -2))


def encode(weights, observations, key):
    return jnp.tanh((observations[:, 0, 0] / 255 - 0.5) @ weights)


class Case:
    """An objective with perturbed parameters on a random batch, a quarter of whose windows are incomplete."""

    def __init__(self, name, **changes):
        self.objective = task = make_objective(tiny(name).auxiliary.to_dict() | changes)
        self.batch = batch = random_batch(length=task.length)
        self.keep = batch.complete | (task.length == 1)
        self.batch = batch = batch._replace(complete=self.keep)
        self.views = np.random.default_rng(5).uniform(-1, 1, (2, SIZE, FEATURES)).astype(np.float32)
        self.params = perturbed(jax.jit(lambda: task.initial_params(KEY, self.inputs(self.views)))())
        self.z, self.p, self.rewards = float64((self.views[0], self.params, batch.rewards))
        self.context = np.concatenate([self.z, batch.actions.reshape(SIZE, -1)], 1)

    def inputs(self, views):
        return Inputs(views[0], jax.tree.map(jnp.asarray, self.batch), ENCODER, encode, Tuning(), list(views), 2)

    def loss(self, params, views):
        return self.objective.loss(params, SLOW, self.inputs(views), KEY)[0]

    def check(self, expected):
        assert float(jax.jit(self.loss)(self.params, self.views)) == pytest.approx(expected, rel=1e-4)

    def gradients(self):
        return jax.jit(jax.grad(self.loss, (0, 1)))(self.params, self.views)


def mlp(p, x):
    with jax.enable_x64():
        return np.asarray(reference.mlp(p, x))


def info_nce(scores):
    return np.mean([logsumexp(row) - row[i] for i, row in enumerate(scores)])


def bisimulation(z, rewards, futures, keep):
    errors = []
    for i in range(SIZE):
        if keep[i] and keep[i - 1]:
            metric = sum(0.99**t * abs(a - b) for t, (a, b) in enumerate(zip(rewards[i], rewards[i - 1], strict=True)))
            metric += 0.99 ** len(rewards[i]) * np.sqrt(((futures[i] - futures[i - 1]) ** 2).sum())
            errors.append((abs(z[i] - z[i - 1]).sum() - metric) ** 2)
    return np.mean(errors)


def test_curl():
    case = Case("curl")
    case.check(info_nce(case.z @ case.p["bilinear"] @ float64(encode(SLOW, case.batch.observation, KEY)).T))
    assert_close(case.objective.next_state(SLOW, ENCODER), 0.975 * SLOW + 0.025 * ENCODER)


@pytest.mark.parametrize("name", ["rsp", "rsp_sum"])
def test_rsp(name):
    case = Case(name)
    target = case.rewards if name == "rsp" else case.rewards.sum(1)[:, None]
    case.check(((mlp(case.p["params"], case.context) - target)[case.keep] ** 2).mean())


@pytest.mark.parametrize("name", ["tdp", "rdp", "rdp_bm"])
def test_tdp_and_its_extensions(name):
    case = Case(name)
    futures = float64(encode(SLOW, case.batch.last_observation, KEY))
    queries = mlp(case.p.get("transitions", case.p)["params"], case.context)
    expected = info_nce(queries[case.keep] @ futures[case.keep].T)
    if name != "tdp":
        expected += ((mlp(case.p["rewards"]["params"], case.context) - case.rewards)[case.keep] ** 2).mean()
    if name == "rdp_bm":
        expected += 0.5 * bisimulation(case.z, case.rewards, futures, case.keep)
    case.check(expected)
    assert not np.asarray(case.gradients()[1])[0, ~case.keep].any()


def test_vae():
    case = Case("drq_vae", divergence_weight=0.3)
    mean, log_variance = np.split(mlp(case.p["params"]["encoder"], case.context), 2, 1)
    std = np.exp(log_variance) ** 0.5
    decoded = mlp(case.p["params"]["decoder"], mean + std * float64(jax.random.normal(KEY, mean.shape)))
    divergence = -np.log(std) + (std**2 + mean**2) / 2 - 0.5
    case.check((((decoded - case.rewards) ** 2).sum(1) + 0.3 * divergence.sum(1))[case.keep].mean())


def test_dbc():
    case = Case("dbc")
    p = case.p["params"]

    def network(name, x):
        with jax.enable_x64():
            hidden = np.asarray(reference.layer_norm(p[f"{name}_norm"], reference.dense(p[f"{name}_hidden"], x)))
        return reference.dense(p[f"{name}_output"], np.maximum(hidden, 0))

    mean, spread = np.split(network("transition", case.context), 2, 1)
    std = 1e-4 + (10 - 1e-4) / (1 + np.exp(-spread))
    following = float64(encode(ENCODER, case.batch.next_observation, KEY))
    reward = network("reward", mean + std * float64(jax.random.normal(jax.random.split(KEY)[0], mean.shape)))
    surprise = ((following - mean) ** 2 / (2 * std**2) + np.log(std)).mean()
    metric = bisimulation(case.z, case.rewards, np.hstack([mean, std]), case.keep)
    case.check(0.5 * metric + surprise + ((reward - case.rewards) ** 2).mean())
    # The metric is a target: its weight changes the features' gradient, and not the model's.
    (model, features), (other_model, other_features) = case.gradients(), Case("dbc", bisimulation_weight=5).gradients()
    assert_close(other_model, model)
    assert abs(other_features - features).max() > 0.1


def test_misa():
    case = Case("misa", entropy_weight=0.7)
    p, batch = case.p["model"]["params"], case.batch

    def patches(p, x, stride):
        cells = range(0, len(x), stride)
        blocks = [[x[i : i + stride, j : j + stride].ravel() for j in cells] for i in cells]
        return np.maximum(reference.dense(p, np.array(blocks)), 0)

    def enlarge(p, x, stride):
        blocks = reference.dense(p, np.maximum(x, 0)).reshape(len(x), len(x), stride, stride, -1)
        return np.concatenate([np.concatenate(row, 1) for row in blocks])

    frame_errors, reward_errors = [], []
    for i, source in enumerate(batch.source):
        own, decoder = p[f"encoder_{source}"], p["decoder"]
        maps = patches(own["Dense_1"], patches(own["Dense_0"], batch.observation[i] / 255, 4), 2)
        with jax.enable_x64():
            private = np.tanh(reference.layer_norm(own["LayerNorm_0"], reference.dense(own["Dense_2"], maps.ravel())))
        shared = mlp(p["dynamics"], case.context[i])
        private = mlp(p[f"dynamics_{source}"], np.concatenate([private, batch.actions[i, 0]]))
        grid = reference.dense(decoder["Dense_0"], np.concatenate([shared, private])).reshape(2, 2, -1)
        frame = enlarge(decoder["Dense_2"], enlarge(decoder["Dense_1"], grid, 2), 4)
        frame_errors.append((frame - batch.next_observation[i, ..., 6:] / 255) ** 2)
        reward_errors.append((mlp(p["reward"], shared) - case.rewards[i]) ** 2)
    beliefs = softmax(mlp(case.p["classifier"]["params"], case.z), axis=1)
    cross_entropy = -np.log(beliefs[range(SIZE), batch.source]).mean()
    entropy = -(beliefs * np.log(beliefs)).sum(1).mean()
    case.check(np.mean(frame_errors) + np.mean(reward_errors) + cross_entropy - 0.7 * entropy)

    # The classifier learns from the cross-entropy alone, and Φ never does.
    (gradient, features), without = case.gradients(), Case("misa", entropy_weight=0.0)
    assert_close(without.gradients()[0]["classifier"], gradient["classifier"])
    assert abs(without.gradients()[1] - features).max() > 1e-4
    before = without.gradients()[1]
    without.params["classifier"] = perturbed(without.params["classifier"], 1)
    np.testing.assert_array_equal(without.gradients()[1], before)


def spectral_terms(case, omega, length, output=lambda x: x):
    """WSE and SCS for the first `length` rewards."""
    kept = np.arange(case.objective.length) < length
    with jax.enable_x64():
        pairs = zip(case.z, case.batch.actions * kept[:, None], strict=True)
        psi = output(np.array([reference.mlp_predictor(case.p["params"], z, a, omega * kept) for z, a in pairs]))
    psi = psi[case.keep] @ [1, 1j]
    phi = np.exp(1j * (case.rewards[case.keep] * 0.99 ** np.arange(1, len(kept) + 1))[:, :length] @ omega[:, :length].T)
    return (abs(psi - phi) ** 2).mean(), -((psi * phi.conj()).real.mean(1) / (abs(psi) ** 2).mean(1) ** 0.5).mean()


def noise(size):
    return float64(jax.random.normal(jax.random.split(KEY)[0], (4, size)))


def test_cresp_sum_predicts_the_characteristic_function_of_the_discounted_sum():
    case = Case("cresp_sum")
    case.check(spectral_terms(case, np.repeat(noise(1), 5, axis=1), 5)[0])


def test_every_length_averages_over_the_windows_beginnings():
    case = Case("cresp", length=3, every_length=True, cosine_weight=0.5)
    case.check(np.mean([np.dot(spectral_terms(case, noise(3), length), [1, 0.5]) for length in (1, 2, 3)]))


@pytest.mark.parametrize(("name", "output"), [("cos", np.cos), ("mod", lambda x: np.sign(x) * (abs(x) % 1))])
def test_scs_alone_with_a_bounded_output(name, output):
    case = Case("cresp", squared_weight=0.0, cosine_weight=1.0, output=name)
    case.params = jax.tree.map(lambda x: 3 * x, case.params)  # So that outputs pass ±1.
    case.p = float64(case.params)
    case.check(spectral_terms(case, noise(5), 5, output)[1])


def test_the_learned_gaussian_descends_or_ascends_the_same_loss():
    least, most = (Case("cresp", length=2, gaussian=kind) for kind in ("min", "max"))

    def loss(mean, log_std):
        return spectral_terms(least, mean + np.exp(log_std) * noise(2), 2)[0]

    own = least.p["gaussian"]
    for case in (least, most):
        case.check(loss(**own))
    steps = 1e-6 * np.eye(2)
    slopes = {name: np.array([loss(**own | {name: own[name] + h}) - loss(**own) for h in steps]) / 1e-6 for name in own}
    descent, ascent = least.gradients()[0], most.gradients()[0]
    assert_close(descent["gaussian"], slopes, 1e-3)
    assert_close(ascent, {"params": descent["params"], "gaussian": jax.tree.map(np.negative, slopes)}, 1e-3)


def test_the_released_objective():
    case = Case("crespt_released", dropout=0.0)
    omega = case.p["gaussian"]["mean"] + noise(2)
    phi = np.pi / 2 * np.exp(1j * (case.rewards[case.keep] * [1, 0.9]) @ omega.T)
    expected = 0
    for view in float64(case.views):
        with jax.enable_x64():
            predict = jax.jit(jax.vmap(lambda z, a: reference.transformer_predictor(case.p["params"], z, a, omega)))
            outputs = np.asarray(predict(view, case.batch.actions))[case.keep]
        heads = [outputs[..., head] + 1j * outputs[..., 7 + head] for head in range(7)]
        errors = sorted((np.stack([(psi - phi).real, (psi - phi).imag]) ** 2 for psi in heads), key=np.mean)[:5]
        expected += 2 * sum(map(np.mean, errors)) + 0.01 * np.std(errors, axis=-1, ddof=1).mean()
        norms = [np.outer(np.linalg.norm(psi, axis=1), np.linalg.norm(phi, axis=1)) for psi in heads]
        scores = [(psi @ phi.conj().T).real / norm / 0.01 for psi, norm in zip(heads, norms, strict=True)]
        scores.sort(key=lambda s: ((softmax(s, axis=1) - np.eye(len(s))) * s).sum())
        expected += sum(map(info_nce, scores[:5]))
    case.check(expected)
    assert list(case.params["gaussian"]) == ["mean"]
    assert abs(case.gradients()[0]["gaussian"]["mean"]).min() > 0


def test_the_released_gradient_is_the_authors(reference_data):
    data = np.load(reference_data / "released_objective.npz")
    target = released_target(*(jnp.asarray(data[name]) for name in ("rewards", "frequencies")), 0.9)

    def loss(views):
        return sum(sum(released_loss(view, target, np.ones(len(target), bool), 5, 0.01).values()) for view in views)

    assert_close(jax.grad(loss)(jnp.asarray(data["predictions"])), data["gradient"], 1e-5)


def test_each_window_may_draw_frequencies_of_its_own_at_any_spread():
    case = Case("cresp", length=2, per_window=True, spread=0.3)
    omegas, keep = 0.3 * float64(jax.random.normal(jax.random.split(KEY)[0], (SIZE, 4, 2))), case.keep
    errors = []
    for window in np.flatnonzero(keep):
        case.keep = np.arange(SIZE) == window
        errors.append(spectral_terms(case, omegas[window], 2)[0])
    case.check(np.mean(errors))
