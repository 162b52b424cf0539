import dataclasses
import functools
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import reference
from helpers import assert_close, float64, perturbed, random_batch, tiny
from ml_collections import ConfigDict

from crespjax.agent.learner import Learner
from crespjax.agent.optimizers import make_optimizers
from crespjax.auxiliary import Objective
from crespjax.fast.tuning import Tuning
from crespjax.losses import sac
from crespjax.types import Lookahead

BATCH = random_batch()


def start(config):
    learner = Learner(config, 3, Tuning())
    return learner, jax.jit(learner.init)(*jax.random.split(jax.random.PRNGKey(0)), BATCH)


def moved(before, after):
    return {part for part in before if optax.tree.norm(optax.tree.sub(before[part], after[part])) > 0}


def plain_losses(params, slow, key, corners):
    """DrQ's three losses, view by view. It takes the learner's random numbers and nothing else."""

    def maps(weights, images, corner):
        padded = np.pad(images, ((0, 0), (4, 4), (4, 4), (0, 0)), "edge")
        shifted = np.stack([image[i : i + 16, j : j + 16] for image, (i, j) in zip(padded, corner, strict=True)])
        return reference.convolutions(weights["convolutions"]["params"], shifted)

    def policy(view, noise):
        features = reference.projection(params["actor_projection"]["params"], view)
        mean, spread = jnp.split(reference.mlp(params["actor"]["params"]["MLP_0"], features), 2, -1)
        std = jnp.exp(3.5 * jnp.tanh(spread) - 1.5)
        u = mean + std * noise
        return jnp.tanh(u), (jax.scipy.stats.norm.logpdf(u, mean, std) + 2 * jnp.log(jnp.cosh(u))).sum(-1)

    def q(weights, view, action):
        x = jnp.concatenate([reference.projection(weights["critic_projection"]["params"], view), action], -1)
        return [reference.mlp(critic, x)[:, 0] for critic in weights["critics"]["params"].values()]

    alpha, future, slow = jnp.exp(params["log_temperature"]), 0, params | slow
    for corner, noise in zip(corners["next"], key["next"], strict=True):
        action, log_prob = policy(maps(params, BATCH.next_observation, corner), noise)
        future += (jnp.minimum(*q(slow, maps(slow, BATCH.next_observation, corner), action)) - alpha * log_prob) / 2
    target = jax.lax.stop_gradient(BATCH.rewards[:, 0] + 0.99 * ~BATCH.terminal * future)
    views = [maps(params, BATCH.observation, corner) for corner in corners["now"]]
    action, log_prob = policy(views[0], key["now"])
    return {
        "critic": sum(((each - target) ** 2).mean() for view in views for each in q(params, view, BATCH.actions[:, 0])),
        "actor": (alpha * log_prob - jnp.minimum(*q(params, views[0], action))).mean(),
        "temperature": alpha * (3 - log_prob.mean()),
    }


@pytest.mark.parametrize("target_convolutions", [False, True])
def test_losses_and_gradients_equal_plain_drq_in_float64(target_convolutions):
    learner, state = start(tiny("drq", learner__target_convolutions=target_convolutions))
    state = state._replace(params=perturbed(state.params), target=perturbed(state.target, 0.2))
    gradients, metrics = jax.jit(learner.gradients)(state, BATCH)

    view_key, target_key, actor_key, _ = jax.random.split(jax.random.fold_in(state.key, 0), 4)
    next_view_key, next_action_key = jax.random.split(target_key)
    corners = {
        name: np.asarray(learner.agent.shift.corners(k, 8)) for name, k in [("now", view_key), ("next", next_view_key)]
    }
    noise = {"now": jax.random.normal(actor_key, (8, 3)), "next": jax.random.normal(next_action_key, (2, 8, 3))}
    plain = functools.partial(plain_losses, slow=float64(state.target), key=float64(noise), corners=corners)
    with jax.enable_x64():
        losses, expected = jax.jit(lambda params: (plain(params), jax.jacrev(plain)(params)))(float64(state.params))
    for name, gradient in gradients.items():
        assert metrics[f"{name}_loss"] == pytest.approx(float(losses[name]), 1e-4)
        assert_close(gradient, {part: expected[name][part] for part in gradient})


@pytest.mark.parametrize(
    ("shared", "expected"),
    [
        (
            False,
            {"actor": {"actor", "actor_projection"}, "auxiliary": {"convolutions", "actor_projection", "auxiliary"}},
        ),
        (True, {"actor": {"actor"}, "auxiliary": {"convolutions", "critic_projection", "auxiliary"}}),
    ],
)
def test_each_loss_moves_only_its_own_parameters(shared, expected):
    expected |= {"critic": {"convolutions", "critic_projection", "critics"}, "temperature": {"log_temperature"}}
    learner, state = start(tiny(network__shared_projection=shared))
    optimizers = learner.optimizers

    @jax.jit
    def update(switches):
        learner.optimizers = {
            name: adam._replace(
                update=lambda g, *rest, a=adam, n=name: a.update(optax.tree.scale(switches[n], g), *rest)
            )
            for name, adam in optimizers.items()
        }
        return learner.update(state, BATCH)[0].params

    for name, parts in expected.items():
        assert moved(state.params, update({other: float(other == name) for other in expected})) == parts


def test_the_auxiliary_gradient_reaches_the_convolutions_through_the_first_view():
    learner, state = start(tiny("cresp", auxiliary__length=2))
    view_key, _, _, key = jax.random.split(jax.random.fold_in(state.key, 0), 4)

    def loss(params):
        inputs = learner._inputs(
            params, learner._features(params, learner.agent.views(params, BATCH.observation, view_key)[:1]), BATCH
        )
        return learner.objective.loss(params["auxiliary"], (), inputs, key)[0]

    expected = jax.jit(jax.grad(loss))(state.params)
    actual = jax.jit(learner.gradients)(state, BATCH)[0]["auxiliary"]
    assert_close(actual, {part: expected[part] for part in actual})


def test_targets_and_the_actor_keep_their_periods():
    learner, state = start(tiny("sac", learner__actor_every=2))
    update = jax.jit(learner.update)
    first = update(state, BATCH)[0]
    second = update(first, BATCH)[0]
    assert moved(state.target, first.target) == set()
    blend = jax.tree.map(
        lambda old, new: 0.01 * (new - old), *float64((state.target, {p: second.params[p] for p in state.target}))
    )
    assert_close(optax.tree.sub(*float64((second.target, state.target))), blend, 0.01)
    assert moved(state.params, first.params) == set(state.params)
    assert moved(first.params, second.params) == {"convolutions", "critic_projection", "critics"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Demanding(Objective):
    """Uses all of the interface: source labels, the last observation, a momentum encoder and a part that ascends."""

    reads_last_observation = True

    def initial_params(self, key, inputs):
        return {"adversary": jnp.zeros(())}

    def initial_state(self, encoder):
        return encoder

    def next_state(self, state, encoder):
        return optax.incremental_update(encoder, state, 0.5)

    def loss(self, params, state, inputs, key):
        last = inputs.encode(state, inputs.batch.last_observation, key)
        following = inputs.encode(inputs.encoder, inputs.batch.next_observation, key)
        ascending = 2 * jax.lax.stop_gradient(params["adversary"]) - params["adversary"]
        return jnp.square(following - last).mean() + ascending * inputs.batch.source.mean(), {}


def test_an_objective_from_outside_the_package():
    config = tiny("drq")
    config.auxiliary = ConfigDict({"objective": f"{__name__}:Demanding", "length": 2, "learning_rate": 0.01})
    learner, state = start(config)
    after, metrics = jax.jit(learner.update)(state, BATCH)
    assert after.params["auxiliary"]["adversary"] == pytest.approx(0.01, 1e-3)
    assert metrics["auxiliary_step_size"] > 0.005
    halfway = jax.tree.map(lambda a, b: (a + b) / 2, state.auxiliary, {p: after.params[p] for p in state.auxiliary})
    assert_close(after.auxiliary, halfway, 1e-6)


def test_the_objective_in_the_docs_learns(tmp_path, monkeypatch):
    page = (Path(__file__).parent.parent / "docs" / "extending.md").read_text()
    (tmp_path / "reward_prediction.py").write_text(re.search(r"```python\n(# reward_prediction.*?)```", page, re.S)[1])
    monkeypatch.syspath_prepend(tmp_path)
    config = tiny("drq")
    config.auxiliary = eval(re.search(r"`(ConfigDict\(.*\))`", page)[1])
    learner, state = start(config)
    _, metrics = jax.lax.scan(lambda state, _: learner.update(state, BATCH), state, length=100)
    assert metrics["reward_error"][-1] < metrics["reward_error"][0] / 2


def test_the_target_bootstraps_from_the_lookahead_with_its_discount():
    learner, state = start(tiny("sac"))
    steps, rewards = np.arange(8, dtype=np.int32) % 3 + 1, random_batch(1, length=3).rewards
    rewards[np.arange(3) >= steps[:, None]] = 0
    ahead = Lookahead(rewards, steps, np.arange(8) == 5, BATCH.last_observation)
    target = jax.jit(lambda batch: learner._target(state, batch, state.key).value)
    unpaid = BATCH._replace(next_observation=ahead.observation, rewards=0 * BATCH.rewards, terminal=np.zeros(8, bool))
    expected = rewards @ 0.99 ** np.arange(3) + ~ahead.terminal * 0.99 ** (steps - 1) * target(unpaid)
    assert_close(target(BATCH._replace(lookahead=ahead)), expected, 1e-5)


def test_a_joined_auxiliary_gradient_is_its_own_at_a_share_of_the_critics_norm():
    settings = {"network__shared_projection": True, "augment__views": 1, "auxiliary__length": 2}
    apart, state = start(tiny("cresp", **settings))
    joined = Learner(tiny("cresp", learner__auxiliary_share=0.5, **settings), 3, Tuning())
    view_key, target_key, _, key = jax.random.split(jax.random.fold_in(state.key, 0), 4)

    @jax.jit
    def weight(params):
        (features,) = apart._features(params, apart.agent.views(params, BATCH.observation, view_key))
        target = apart._target(state, BATCH, target_key).value
        critic = jax.grad(lambda z: sac.critic_loss(apart.agent.values(params, z[None], BATCH.actions[:, 0]), target))
        auxiliary = jax.grad(lambda z: apart._auxiliary_loss(state, BATCH, key, params, [z])[0])
        return 0.5 * jnp.linalg.norm(critic(features)) / jnp.linalg.norm(auxiliary(features))

    own, scale = jax.jit(apart.gradients)(state, BATCH)[0], weight(state.params)
    expected = own["critic"] | {"auxiliary": own["auxiliary"]["auxiliary"]}
    for part in apart.agent.encoder_parts:
        expected[part] = optax.tree.add_scale(expected[part], scale, own["auxiliary"][part])
    assert_close(jax.jit(joined.gradients)(state, BATCH)[0]["critic"], expected)


def test_the_joined_gradient_of_the_light_recipe_equals_its_three_losses_taken_apart():
    learner = Learner(tiny("crespt_fast", augment__strong="none", augment__padding=0, auxiliary__length=2), 3, Tuning())
    ahead = Lookahead(BATCH.rewards, np.full(8, 2), BATCH.terminal, BATCH.last_observation, BATCH.actions)
    batch = BATCH._replace(lookahead=ahead)
    state = jax.jit(learner.init)(*jax.random.split(jax.random.PRNGKey(0)), batch)
    state = state._replace(params=perturbed(state.params), target=perturbed(state.target, 0.2))
    agent, slow = learner.agent, state.params | state.target
    _, target_key, _, auxiliary_key = jax.random.split(jax.random.fold_in(state.key, 0), 4)

    def expected(batch):
        later = agent.encode(slow, ahead.observation)
        action, log_prob = agent.policy(state.params, later[None]).sample(jax.random.split(target_key)[1])
        future = agent.values(slow, later[None], action).min(1)[0] - jnp.exp(slow["log_temperature"]) * log_prob[0]
        target = ahead.rewards[:, 0] + 0.98 * ahead.rewards[:, 1] + 0.98**2 * ~ahead.terminal * future

        def critic(z):
            errors = abs(agent.values(state.params, z[None], BATCH.actions[:, 0]) - target)
            return jnp.where(errors < 10, errors**2, 20 * errors - 100).mean(-1).sum()

        def characteristic(z):
            return learner._auxiliary_loss(state, batch, auxiliary_key, state.params, [z])[0]

        def dynamics(z):
            guess = reference.mlp(state.params["dynamics"]["params"], jnp.hstack([z, *BATCH.actions.swapaxes(0, 1)]))
            return ((guess - (later - later.mean(0)) / (later.std(0) + 0.01)) ** 2).mean()

        own = {part: state.params[part] for part in agent.encoder_parts}
        features, pull_back = jax.vjp(lambda own: agent.encode(own, BATCH.observation), own)
        main, *others = (jax.grad(loss)(features) for loss in (critic, characteristic, dynamics))
        first, second = (each * jnp.linalg.norm(main) / jnp.linalg.norm(each) for each in others)
        return pull_back(main + first + 1.5 * second)[0]

    actual = jax.jit(learner.gradients)(state, batch)[0]["critic"]
    assert_close({part: actual[part] for part in agent.encoder_parts}, jax.jit(expected)(batch))


def test_muon_evens_out_the_encoders_steps_and_the_rate_halves():
    settings = tiny("crespt_fast", learner__warm_up=0, learner__halving=1).learner
    kernel = np.float32([[10, 0], [0, 1], [0, 0], [0, 0]]).reshape(2, 2, 1, 2)
    gradients = {"convolutions": kernel, "critics": np.ones((2, 2), np.float32)}
    optimizer = make_optimizers(settings)["critic"]
    first, state = optimizer.update(gradients, optimizer.init(gradients), gradients)
    second, _ = optimizer.update(gradients, state, gradients)
    large, small = np.linalg.svd(first["convolutions"].reshape(4, 2), compute_uv=False)
    assert large < 2 * small and np.sqrt(np.square(first["convolutions"]).mean()) == pytest.approx(1e-3, 0.35)
    np.testing.assert_allclose(first["critics"], -1e-3, 1e-4)
    assert_close(second, optax.tree.scale(0.5, first))
