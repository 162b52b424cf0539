import pickle

import av
import jax
import numpy as np
from PIL import Image

import crespjax
from crespjax.settings.loading import override
from crespjax.types import Batch

TINY = {
    "env.image_size": 16,
    "env.cheap_graphics": True,
    "env.action_repeat": 50,
    "network.convolutions": 2,
    "network.filters": 4,
    "network.features": 8,
    "network.hidden": 16,
    "learner.batch_size": 8,
    "train.steps": 4000,
    "train.init_steps": 20,
    "eval.every": 2000,
    "eval.episodes": 2,
    "eval.final_episodes": 2,
    "workers.count": 1,
}
TINY_AUXILIARY = {"frequencies": 4, "width": 8, "blocks": 2, "hidden": 8, "latent": 4, "filters": 4}


def tiny_settings(name, **changes):
    """Settings under which a shipped config trains in seconds. In `changes`, `__` stands for a dot."""
    keys = crespjax.get_config(name).auxiliary
    predictor = {f"auxiliary.{key}": value for key, value in TINY_AUXILIARY.items() if key in keys}
    return TINY | predictor | {key.replace("__", "."): value for key, value in changes.items()}


def tiny(name="crespt", **changes):
    config = crespjax.get_config(name)
    override(config, {key: str(value) for key, value in tiny_settings(name, **changes).items()})
    return config


def tiny_flags(name="crespt", **changes):
    return [f"--config={name}", *(f"--config.{key}={value}" for key, value in tiny_settings(name, **changes).items())]


def random_batch(seed=0, size=8, length=2, action_size=3, image_size=16):
    random = np.random.default_rng(seed)
    images = random.integers(0, 256, (3, size, image_size, image_size, 9), np.uint8)
    return Batch(
        *images,
        actions=random.uniform(-1, 1, (size, length, action_size)).astype(np.float32),
        rewards=random.uniform(0, 2, (size, length)).astype(np.float32),
        terminal=np.arange(size) % 4 == 1,
        complete=np.arange(size) % 4 != 1,
        source=np.arange(size, dtype=np.int32) % 2,
    )


def float64(tree):
    return jax.tree.map(lambda x: np.asarray(x, np.float64), tree)


def perturbed(tree, scale=0.1):
    """Moves parameters off their initial values, at which zero biases would hide mistakes."""
    random = np.random.default_rng(1)
    return jax.tree.map(lambda x: (np.asarray(x) + scale * random.normal(size=x.shape)).astype(np.float32), tree)


def assert_close(actual, expected, tolerance=1e-4):
    """Each leaf's relative error. A leaf that is zero in exact arithmetic is judged against the whole tree."""
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    largest = max(np.linalg.norm(leaf) for leaf in jax.tree.leaves(float64(expected)))
    assert largest > 0
    for (path, a), e in zip(
        jax.tree.leaves_with_path(float64(actual)), jax.tree.leaves(float64(expected)), strict=True
    ):
        assert a.shape == e.shape
        scale = np.linalg.norm(e) if np.linalg.norm(e) > 1e-6 * largest else largest
        assert np.linalg.norm(a - e) <= tolerance * scale, jax.tree_util.keystr(path)


def clip_frames(seed, count, size=(48, 32)):
    """Smooth colour fields that differ from frame to frame."""
    random = np.random.default_rng(seed)
    return [Image.fromarray(random.integers(0, 256, (4, 6, 3), np.uint8)).resize(size) for _ in range(count)]


def write_frames(folder, seed, count, pattern="{}.png"):
    folder.mkdir(parents=True)
    for index, frame in enumerate(clip_frames(seed, count)):
        frame.save(folder / pattern.format(index))


def random_palettes(seed, count=5):
    random = np.random.default_rng(seed)
    return [
        {part: random.random(3) for part in ("grid_rgb1", "grid_rgb2", "self_rgb", "skybox_rgb")} for _ in range(count)
    ]


def write_palettes(path, content):
    """In the old format of torch.save."""
    path.write_bytes(b"".join(pickle.dumps(part, 2) for part in (0x1950A86A20F9469CFC6C, 1001, {}, content, [])))


def write_video(path, seed, count, codec="libx264", pixel_format="yuv420p", options=None):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=25, options=options)
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = 48, 32, pixel_format
        for frame in clip_frames(seed, count):
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
