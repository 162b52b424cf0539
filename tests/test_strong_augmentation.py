import contextlib
import shutil

import jax
import numpy as np
import pytest
import reference
from helpers import assert_close, clip_frames, float64, perturbed, random_batch, tiny
from scipy import ndimage, special

from crespjax.agent.augmentations import random_convolution
from crespjax.agent.learner import Learner
from crespjax.agent.scenery import scenery
from crespjax.datasets.images import ImageFolder
from crespjax.errors import SettingError
from crespjax.fast.colors import map_colors
from crespjax.fast.tuning import Tuning, tuning_for
from crespjax.replay import overlays
from crespjax.system.placement import Placement

KEY = jax.random.PRNGKey(0)
BATCH = random_batch()._replace(overlay=random_batch(1).observation[..., :3])


def test_random_convolution_has_one_kernel_for_each_sample():
    kernels, frames = float64(jax.random.normal(KEY, (8, 3, 3, 3, 3))), BATCH.observation / 255
    expected = np.zeros(frames.shape)
    for sample, frame, source, target in np.ndindex(8, 3, 3, 3):
        plane, kernel = frames[sample, ..., 3 * frame + source], kernels[sample, :, :, source, target]
        expected[sample, ..., 3 * frame + target] += ndimage.correlate(plane, kernel, mode="nearest")
    assert_close(random_convolution(KEY, BATCH.observation), 255 * special.expit(expected), 1e-5)


@pytest.mark.parametrize("tuning", [tuning_for("cpu"), tuning_for("gpu")], ids=["cpu", "gpu"])
@pytest.mark.exhaustive
def test_the_critic_adds_the_overlaid_views_error_and_nothing_else_sees_that_view(tuning):
    config = tiny("crespt_svea", augment__strong="overlay", augment__overlay_weight=0.7)
    learner, plain = Learner(config, 3, tuning), Learner(tiny("crespt_svea", augment__strong="none"), 3, Tuning())
    state = jax.jit(plain.init)(KEY, KEY, BATCH)
    state = state._replace(params=perturbed(state.params))
    (gradients, metrics), (without, plain_metrics) = (
        jax.jit(each.gradients)(state, BATCH) for each in (learner, plain)
    )
    for name in ("actor", "auxiliary", "temperature"):
        assert_close(gradients[name], without[name])

    view_key, target_key, _, _ = jax.random.split(jax.random.fold_in(state.key, 0), 4)
    target = float64(jax.jit(plain._target)(state, BATCH, target_key).value)
    padded = np.pad(BATCH.observation, ((0, 0), (4, 4), (4, 4), (0, 0)), "edge")
    corners = np.asarray(plain.agent.shift.corners(view_key, 8))[0]
    shifted = np.stack([image[i : i + 16, j : j + 16] for image, (i, j) in zip(padded, corners, strict=True)])
    blend = 0.7 * shifted + 0.3 * np.concatenate([BATCH.overlay] * 3, axis=-1)

    def regulariser(p):
        maps = reference.convolutions(p["convolutions"]["params"], blend)
        x = jax.numpy.hstack([reference.projection(p["critic_projection"]["params"], maps), BATCH.actions[:, 0]])
        return sum(
            ((reference.mlp(critic, x)[:, 0] - target) ** 2).mean() for critic in p["critics"]["params"].values()
        )

    with jax.enable_x64():
        own = float64({part: state.params[part] for part in without["critic"]})
        value, gradient = float64(jax.jit(jax.value_and_grad(regulariser))(own))
    assert metrics["critic_loss"] == pytest.approx(float(plain_metrics["critic_loss"]) + value, 1e-4)
    assert_close(gradients["critic"], jax.tree.map(np.add, float64(without["critic"]), gradient))


def crops(folder):
    images, random = ImageFolder(str(folder)), np.random.default_rng(0)
    return np.array([images.random_crop(random, 16) for _ in range(60)])


def test_images_as_people_have_them_equal_clean_ones(tmp_path):
    clean, messy = tmp_path / "clean", tmp_path / "mes photos d'été"
    for folder in (clean, messy / "__MACOSX"):
        folder.mkdir(parents=True)
    for index, image in enumerate(clip_frames(0, 12)):
        image = image.convert("L").convert("RGB").resize((40 + 9 * index, 60 - 3 * index))
        if index % 4 == 3:
            image.save(clean / f"{index:02d}.jpg")
            shutil.copy(clean / f"{index:02d}.jpg", messy / f"{index}.JPG")
        else:
            image.save(clean / f"{index:02d}.png")
            image.convert(["RGBA", "L"][index % 2]).save(messy / f"{index}.PNG")
    for junk in (".DS_Store", "._3.JPG", "Thumbs.db", "__MACOSX/3.JPG"):
        (messy / junk).write_bytes(b"junk")
    (messy / "loop").symlink_to(messy)
    np.testing.assert_array_equal(crops(messy), crops(clean))
    assert len(np.unique(crops(clean), axis=0)) == 60


def test_an_unreadable_image_is_named(images, tmp_path):
    folder = shutil.copytree(images, tmp_path / "a" / "b")
    (folder / "7.jpg").write_bytes(b"")
    with pytest.raises(SettingError, match=r"a/b/7\.jpg"):
        ImageFolder(str(tmp_path)).check_headers()
    (folder / "7.jpg").write_bytes((images / "7.jpg").read_bytes()[:-100])
    with pytest.raises(SettingError, match=r"a/b/7\.jpg"):
        crops(tmp_path)


def test_an_updates_overlays_depend_on_the_seed_and_the_update_alone(images):
    def draws(seeds, updates):
        config = tiny("svea_dmcgb", seeds=seeds)
        with contextlib.closing(overlays.Overlays(config, ImageFolder(str(images)), Placement(len(seeds)))) as source:
            return [np.asarray(bank)[-1, choices[-1]] for bank, choices in map(source.draw, updates)]

    first, second, renewed = draws((3, 4), [0, 1, overlays.BANK_UPDATES])
    np.testing.assert_array_equal(draws((4,), [overlays.BANK_UPDATES, 1]), [renewed, second])
    assert len(np.unique(np.concatenate([first, renewed, *draws((3,), [0])]), axis=0)) == 24
    assert not np.array_equal(first, second)


def test_colours_are_mapped_pixel_by_pixel():
    rows, matrix, offset = (perturbed(np.zeros(shape), 1) for shape in ((5, 54), (3, 3), (3,)))
    assert_close(map_colors(rows, matrix, offset), (rows.reshape(5, 18, 3) @ matrix + offset).reshape(5, 54), 1e-5)


def test_scenery_recolours_a_samples_frames_alike_and_its_pattern_moves():
    still = np.tile(random_batch(size=11).observation[..., :3], 3).astype(np.float32)
    change = jax.jit(scenery, static_argnums=(2, 3))
    assert_close(change(KEY, still, 0.0, 0.0), still, 1e-6)
    colored, covered = np.asarray(change(KEY, still, 1.0, 0.0)), np.asarray(change(KEY, still, 0.0, 0.5))
    np.testing.assert_allclose(colored[..., :3], colored[..., 6:], atol=1e-3)
    assert abs(colored - still).mean() > 10 and abs(covered[..., :3] - covered[..., 6:]).mean() > 1
    assert abs(covered - still).max() <= 255 / 2
    moves = abs(np.diff(change(KEY, still, 1.0, 0.5).reshape(11, -1, 3, 3), axis=2)).max(axis=(1, 2, 3)) > 1e-3
    assert moves.tolist() == [False] * 5 + [True] * 6
    assert 0 <= min(colored.min(), covered.min()) <= max(colored.max(), covered.max()) <= 255.001


def inverted(key, observations):
    return 255 - observations


def test_an_augmentation_in_place_changes_its_share_of_the_batch_for_every_loss_and_not_the_target():
    learner = Learner(
        tiny("drq", augment__strong=f"{__name__}:inverted", augment__in_place=0.25, augment__share_pass=False),
        3,
        Tuning(),
    )
    plain = Learner(tiny("drq", augment__share_pass=False), 3, Tuning())
    state = jax.jit(plain.init)(KEY, KEY, BATCH)
    changed = BATCH._replace(observation=np.concatenate([255 - BATCH.observation[:2], BATCH.observation[2:]]))
    assert_close(jax.jit(learner.gradients)(state, BATCH), jax.jit(plain.gradients)(state, changed))
