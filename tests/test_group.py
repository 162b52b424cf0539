import dataclasses

import jax
import numpy as np
import pytest
import scipy.stats
from helpers import assert_close, tiny

from crespjax.benchmark.updates import random_experience
from crespjax.fast.tuning import tuning_for
from crespjax.replay.experience import Ring
from crespjax.replay.index import stack_frames
from crespjax.system.placement import Placement
from crespjax.training.group import Group


def start(seeds, platform="cpu", on_device=False, dtype="float32", batch_pixels=0):
    config, tuning = tiny(seeds=seeds), tuning_for(platform, dtype, len(seeds), batch_pixels)
    if platform == "cpu":
        tuning = dataclasses.replace(tuning, chunk_pixels=2400, chunk_rows=8)  # Several chunks, as at full size.
    group = Group(config, 3, Placement(len(seeds)), tuning)
    experience = random_experience(config, group, on_device)
    return group, experience, group.init()


def gradients(state):
    """After one step, Adam's first moment is a fixed multiple of the gradient."""
    return {name: optimizer[0].mu for name, optimizer in state.optimizers.items()}


@pytest.fixture(scope="module")
def plain_update():
    group, experience, state = start((3,), "tpu")
    return jax.device_get(group.update(state, experience.sample(0)))


@pytest.fixture
def alone(plain_update):
    return gradients(plain_update[0])


@pytest.mark.parametrize(("platform", "batch_pixels"), [("cpu", 0), ("cpu", 128 * 84**2), ("gpu", 0)])
@pytest.mark.usefixtures("optimized")
@pytest.mark.exhaustive
def test_a_seeds_gradients_in_a_group_equal_its_gradients_alone(platform, batch_pixels, alone):
    """Alone, it runs the plain forms; in the group, a platform's tuned ones."""
    group, experience, state = start((7, 3, 0), platform, on_device=platform == "gpu", batch_pixels=batch_pixels)
    together = gradients(jax.device_get(group.update(state, experience.sample(0))[0]))
    for name in alone:
        assert_close(jax.tree.map(lambda x: x[1:2], together[name]), alone[name], 1e-4)
    with pytest.raises(AssertionError):
        assert_close(jax.tree.map(lambda x: x[:1], together), alone, 0.1)


@pytest.mark.exhaustive
def test_bfloat16_keeps_the_state_in_float32_and_the_gradients_near(alone, plain_update):
    group, experience, state = start((3,), dtype="bfloat16")
    state, metrics = jax.device_get(group.update(state, experience.sample(0)))
    assert {leaf.dtype.name for leaf in jax.tree.leaves((state.params, gradients(state), metrics))} == {"float32"}
    # The temperature's gradient is the entropy less its target, which may cancel to nearly nothing.
    assert metrics["entropy"] == pytest.approx(plain_update[1]["entropy"], rel=0.02)
    for name in alone.keys() - {"temperature"}:
        a, b = (np.concatenate([x.ravel() for x in jax.tree.leaves(tree[name])]) for tree in (gradients(state), alone))
        assert 0 < np.linalg.norm(a - b) < 0.2 * np.linalg.norm(b)


@pytest.mark.parametrize(("tuning", "platform"), [("gpu", "cuda"), ("tpu", "tpu")])
def test_accelerator_updates_lower_with_real_convolutions_and_exact_phases(tuning, platform):
    group, experience, state = start((3,), tuning)
    with jax.default_matmul_precision("default"):
        text = (
            group.update.trace(state, experience.sample(0))
            .lower(lowering_platforms=(platform,))
            .as_text(debug_info=True)
        )
    assert "stablehlo.convolution" in text
    assert "callback" not in text
    # [seed, batch, 1, T] x [seed, κ, T]
    operands = "(tensor<1x8x1x2xf32>, tensor<1x4x2xf32>)"
    (phase,) = [line for line in text.splitlines() if "dot_general" in line and operands in line]
    assert "HIGHEST" in phase


def test_host_and_device_replay_give_the_same_batches():
    config = tiny(seeds=(0, 1))
    group = Group(config, 3, Placement(2))
    host, device = (
        jax.vmap(group._batch)(random_experience(config, group, where).sample(5)) for where in (False, True)
    )
    jax.tree.map(np.testing.assert_array_equal, host, device)
    assert not np.array_equal(*host.observation)


def test_writing_a_frame_does_not_copy_the_ring():
    config = tiny()
    experience = random_experience(config, Group(config, 3, Placement(1)), on_device=True)
    address = experience.frames.ring.unsafe_buffer_pointer()
    experience.add({0: (np.zeros(3), 0.0, False, np.ones((16, 16, 3), np.uint8))})
    assert experience.frames.ring.unsafe_buffer_pointer() == address
    assert (experience.frames.ring[0, 0] == 1).all()


def test_acting_and_learning_stack_frames_oldest_first():
    frames = np.arange(3, dtype=np.uint8)[:, None, None, None] * np.ones((3, 2, 2, 3), np.uint8)
    np.testing.assert_array_equal(stack_frames(frames)[0, 0], np.repeat([0, 1, 2], 3))


@pytest.mark.parametrize(("tuning", "platform"), [("gpu", "cuda"), ("tpu", "tpu")])
@pytest.mark.parametrize("encoder", ["light", "framewise"])
def test_the_light_recipe_lowers_for_accelerators(encoder, tuning, platform):
    group = Group(tiny("crespt_fast", seeds=(0, 1), network__encoder=encoder), 3, Placement(2), tuning_for(tuning))
    shapes = group.placement.abstract((group.template, group.sample_shapes(Ring(20, 30, on_device=True))))
    text = group.update.trace(*shapes).lower(lowering_platforms=(platform,)).as_text()
    assert ("stablehlo.convolution" in text) == (platform == "tpu")  # A GPU merges the seeds' matrix products.
    assert "callback" not in text


def test_batches_cover_replay_evenly_and_depend_on_their_number_alone():
    config = tiny(seeds=(0, 1))
    experience = random_experience(config, Group(config, 3, Placement(2)), on_device=False)
    slots = np.stack([experience.sample(number).windows.slots[..., -1] for number in range(500)])
    assert len(np.unique(slots, axis=0)) == 500 and (slots[:, 0] != slots[:, 1]).mean() > 0.9
    assert scipy.stats.chisquare(np.bincount(slots.ravel(), minlength=201)[1:]).pvalue > 0.01
    np.testing.assert_array_equal(experience.sample(70).windows.slots[..., -1], slots[70])
