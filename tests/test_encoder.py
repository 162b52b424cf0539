import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference
from helpers import assert_close, float64, perturbed
from scipy import stats

from crespjax.agent.shifts import RandomShift
from crespjax.fast.tuning import Tuning
from crespjax.networks.encoders import Convolutions, ConvolutionStack, Framewise, Layer, Light

FORMS = {
    "plain": Tuning(),
    "in turn": Tuning(convolve_in_turn=True),
    "matrices": Tuning(matrix_convolutions=True),
    "matrices in chunks": Tuning(matrix_convolutions=True, chunk_pixels=800),
    "merged if small": Tuning(convolve_in_turn=True, merge_small_stacks=True),
}


def images(*shape):
    return np.random.default_rng(0).integers(0, 256, (*shape, shape[-1], 9), np.uint8)


def value_and_gradient(function):
    return lambda params, x: (function(params, x), jax.grad(lambda params: jnp.sin(function(params, x)).sum())(params))


@pytest.fixture(scope="module")
def params():
    return perturbed(jax.jit(Convolutions(3, 5).init)(jax.random.key(0), images(1, 19))["params"])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.usefixtures("optimized")
def test_each_form_equals_float64_convolution_for_each_seed_of_a_group(form, params):
    module = Convolutions(3, 5, tuning=FORMS[form])
    group, x = jax.tree.map(lambda x: np.stack([x, -x]), params), images(2, 6, 18)
    actual = jax.jit(jax.vmap(value_and_gradient(lambda params, x: module.apply({"params": params}, x))))(group, x)
    with jax.enable_x64():
        expected = jax.jit(jax.vmap(value_and_gradient(reference.convolutions)))(float64(group), x)
    assert_close(actual, expected, 1e-5)


def test_initial_kernels_are_orthogonal_with_gain_root_two():
    kernel = Convolutions(1, 32).init(jax.random.key(0), images(1, 8))["params"]["kernel_0"].reshape(-1, 32)
    np.testing.assert_allclose(kernel.T @ kernel, 2 * np.eye(32), atol=1e-5)


@pytest.mark.parametrize(
    ("size", "shift"),
    [
        (18, RandomShift(4, 2, 2)),
        (19, RandomShift(3, 3, 2)),
        (18, RandomShift(4, 2)),
        (18, RandomShift(0, 1, 2)),
    ],
)
def test_views_equal_the_feature_maps_of_shifted_images(size, shift, params):
    x, key, module = images(32, size), jax.random.key(2), Convolutions(3, 5)
    pixels = np.clip(np.asarray(shift.corners(key, 32))[..., None] - shift.padding + np.arange(size), 0, size - 1)
    shifted = np.array([[image[np.ix_(*at)] for image, at in zip(x, view, strict=True)] for view in pixels])

    def views(params, x):
        return jnp.concatenate(shift.feature_maps(lambda x: module.apply({"params": params}, x), x, key))

    with jax.enable_x64():
        expected = jax.jit(value_and_gradient(reference.convolutions))(float64(params), np.concatenate(shifted))
    assert_close(jax.jit(value_and_gradient(views))(params, x), expected, 1e-5)


@pytest.mark.parametrize("share_pass", [True, False])
def test_each_view_is_uniform_over_all_shifts(share_pass):
    corners = np.asarray(RandomShift(4, 2, 2 if share_pass else None).corners(jax.random.key(0), 200_000))
    for view in corners:
        counts = np.bincount(9 * view[:, 0] + view[:, 1])
        assert len(counts) == 81
        assert stats.chisquare(counts).pvalue > 1e-3
    assert abs(np.corrcoef(corners[0, :, 0], corners[1, :, 0])[0, 1]) < 0.01
    assert (corners[0] == corners[1]).mean() == pytest.approx(2 / 9 if share_pass else 1 / 9, abs=0.005)


def test_a_group_convolved_in_turn_has_the_gradient_of_its_pixels(params):
    group, x = jax.tree.map(lambda x: np.stack([x, -x]), params), images(2, 2, 18).astype(np.float32)

    def gradient(form):
        module = Convolutions(3, 5, tuning=FORMS[form])
        return jax.jit(jax.vmap(jax.grad(lambda p, x: module.apply({"params": p}, x).sum(), 1)))(group, x)

    assert_close(gradient("in turn"), gradient("plain"), 1e-5)


class Strided(ConvolutionStack):
    layers = (Layer(2, 2, 3), Layer(3, 2, 4))


def test_a_subclass_with_other_strides_shares_a_pass_rightly_and_stays_uniform():
    module, x, key = Strided(tuning=FORMS["matrices"]), images(16, 21), jax.random.key(0)
    shift, params = RandomShift(5, 2, module.shift_stride), module.init(key, x)
    shared = jax.jit(lambda: shift.feature_maps(lambda x: module.apply(params, x), x, key))()
    assert_close(shared, jax.jit(lambda: [Strided().apply(params, view) for view in shift.images(x, key)])(), 1e-5)
    assert stats.chisquare(np.bincount(np.ravel(shift.corners(key, 50_000)[1]))).pvalue > 1e-3


def layer(params, number, x):
    stride, layout = [4, 2, 1][number], ("NHWC", "HWIO", "NHWC")
    x = jax.lax.conv_general_dilated(x, params[f"kernel_{number}"], (stride, stride), "VALID", dimension_numbers=layout)
    return jnp.maximum(x + params[f"bias_{number}"], 0)


def differences(old, middle, new):
    return jnp.concatenate([2 * (middle - old), 2 * (new - middle), new], axis=-1)


def light_first_maps(params, frames):
    return layer(params, 0, differences(*frames))


def framewise_first_maps(params, frames):
    def sharpened(frame):
        grey = frame.mean(-1, keepdims=True)
        patches = (grey + 4 * (frame - grey))[:, :36, :36].reshape(-1, 9, 4, 9, 4, 3)
        mean = patches.mean((2, 4), keepdims=True)
        return (3 * (patches - mean) + 0.45 * mean).reshape(-1, 36, 36, 3)

    return differences(*(layer(params, 0, sharpened(frame)) for frame in frames))


@pytest.mark.parametrize("form", ["plain", "matrices in chunks", "merged if small"])
@pytest.mark.parametrize(("encoder", "first_maps"), [(Light, light_first_maps), (Framewise, framewise_first_maps)])
@pytest.mark.usefixtures("optimized")
def test_the_light_encoders_equal_convolutions_of_what_their_kernels_fold_in(encoder, first_maps, form):
    def plain(params, x):
        frames = jnp.split(x.astype(jnp.float64) / 64 - 2, 3, axis=-1)
        x = layer(params, 2, layer(params, 1, first_maps(params, frames)))
        return x - x.mean((1, 2, 3), keepdims=True)

    module, x = encoder(5, tuning=FORMS[form]), images(3, 38)
    params = perturbed(jax.jit(module.init)(jax.random.key(0), x)["params"])
    with jax.enable_x64():
        expected = jax.jit(value_and_gradient(plain))(float64(params), x)
    assert_close(jax.jit(value_and_gradient(lambda p, x: module.apply({"params": p}, x)))(params, x), expected, 1e-4)
