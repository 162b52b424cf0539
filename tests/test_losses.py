import cmath

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from crespjax.losses import sac
from crespjax.losses.spectral import characteristic_target, spectral_cosine_loss, weighted_squared_error
from crespjax.networks.actor import Actor, SquashedGaussian

RANDOM = np.random.default_rng(0)
REWARDS, FREQUENCIES = RANDOM.uniform(0, 8, (4, 5)), RANDOM.normal(size=(7, 5))
PHI = np.array(
    [[cmath.exp(1j * sum(0.9 ** (t + 1) * w[t] * r[t] for t in range(5))) for w in FREQUENCIES] for r in REWARDS]
)
PSI = RANDOM.normal(size=PHI.shape) + 1j * RANDOM.normal(size=PHI.shape)

variants = pytest.mark.parametrize("transform", [lambda f: f, jax.jit], ids=["eager", "jit"])


def parts(z):
    return jnp.asarray(np.stack([z.real, z.imag], -1))


@variants
def test_target_is_the_complex_exponential_of_the_discounted_phase(transform):
    target = transform(characteristic_target)(jnp.asarray(REWARDS), jnp.asarray(FREQUENCIES), 0.9)
    np.testing.assert_allclose(target, parts(PHI), atol=1e-5)


@variants
def test_weighted_squared_error_is_equation_4(transform):
    assert transform(weighted_squared_error)(parts(PSI), parts(PHI)) == pytest.approx(
        np.mean(abs(PSI - PHI) ** 2), 1e-6
    )


@variants
def test_spectral_cosine_loss_is_equation_7(transform):
    each = [-np.mean(psi * phi.conj()).real / np.mean(abs(psi) ** 2) ** 0.5 for psi, phi in zip(PSI, PHI, strict=True)]
    assert transform(spectral_cosine_loss)(parts(PSI), parts(PHI)) == pytest.approx(np.mean(each), 1e-5)


@pytest.mark.parametrize(("scale", "loss"), [(1, -1), (0.01, -1), (-3, 1)])
def test_spectral_cosine_loss_reads_only_the_phase(scale, loss):
    assert spectral_cosine_loss(scale * parts(PHI), parts(PHI)) == pytest.approx(loss, 1e-5)


def test_spectral_cosine_loss_is_finite_at_zero():
    value, gradient = jax.value_and_grad(spectral_cosine_loss)(0 * parts(PHI), parts(PHI))
    assert value == 0
    assert np.isfinite(gradient).all()


def test_losses_refuse_shapes_that_would_broadcast():
    with pytest.raises(AssertionError):
        weighted_squared_error(parts(PSI)[:, :1], parts(PHI))


def test_sac_losses_on_numbers_worked_by_hand():
    values = jnp.array([[[1.0, 6.0], [3.0, 4.0]], [[9.0, 0.0], [5.0, 2.0]]])  # [view, critic, sample]
    log_prob, alpha = jnp.array([[2.0, 0.0], [-4.0, 2.0]]), jnp.array(0.5)
    target = sac.soft_target(jnp.array([1.0, 2.0]), jnp.array([0.5, 0.0]), values, log_prob, alpha)
    np.testing.assert_allclose(target, [1 + 0.5 * ((1 - 1) + (5 + 2)) / 2, 2])
    assert sac.critic_loss(values, jnp.array([1.0, 2.0])) == (0 + 16 + 4 + 4 + 64 + 4 + 16 + 0) / 2
    assert sac.actor_loss(values[0], log_prob[0], alpha) == ((1 - 1) + (0 - 4)) / 2
    assert sac.critic_loss(values, jnp.array([1.0, 2.0]), 2.0) == (0 + 12 + 4 + 4 + 28 + 4 + 12 + 0) / 2
    assert sac.actor_loss(values[0], log_prob[0], alpha, pessimistic=False) == ((1 - 2) + (0 - 5)) / 2
    assert jax.grad(sac.temperature_loss)(jnp.log(0.1), jnp.array(2.0), -3.0) == pytest.approx(0.5)


def test_log_probability_is_the_density_of_the_squashed_sample():
    mean, log_std = RANDOM.normal(size=(50, 3)) / 2, RANDOM.uniform(-2, -0.5, (50, 3))
    action, log_prob = SquashedGaussian(jnp.asarray(mean), jnp.asarray(log_std)).sample(jax.random.key(0))
    action = np.asarray(action, np.float64)
    density = stats.norm.pdf(np.arctanh(action), mean, np.exp(log_std)) / (1 - action**2)
    np.testing.assert_allclose(log_prob, np.log(density).sum(-1), atol=2e-4)


def test_saturated_policy_keeps_its_bounds_and_a_finite_log_probability():
    features = 1e4 * jnp.asarray(RANDOM.normal(size=(64, 4)))
    policy, _ = Actor(2, 8, 1, (-5, 2)).init_with_output(jax.random.key(0), features)
    assert (policy.log_std.min(), policy.log_std.max()) == pytest.approx((-5, 2))
    assert np.isfinite(policy.sample(jax.random.key(1))[1]).all()
