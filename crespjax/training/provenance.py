"""What run.json records about the software, the hardware and the data."""

import importlib.metadata
import json
import platform
import shutil
import subprocess
from pathlib import Path
from typing import Any

import crespjax
from crespjax.datasets.images import ImageFolder
from crespjax.envs.specs import Benchmark, Scene
from crespjax.training.placement import Placement

PACKAGES = ("jax", "jaxlib", "flax", "optax", "numpy", "mujoco", "dm_control", "distracting-control")
FLOAT32_PRODUCTS = {"cpu": "float32", "gpu": "tensorfloat32 where the card has it", "tpu": "bfloat16"}


def describe_start(
    benchmark: Benchmark, placement: Placement, dtype: str, images: ImageFolder | None
) -> dict[str, Any]:
    """What may differ each time that a run starts or resumes."""
    versions = {name: importlib.metadata.version(name) for name in PACKAGES}
    return {
        "versions": {"crespjax": crespjax.__version__, "python": platform.python_version(), **versions},
        "commit": _commit(),
        "devices": [device.device_kind for device in placement.devices],
        "products": FLOAT32_PRODUCTS.get(placement.platform, dtype) if dtype == "float32" else dtype,
        "gl_backend": benchmark.gl_backend,
        "renderer": benchmark.renderer,
        "images": images and {"folder": str(images.root), "count": len(images)},
    }


def describe_scenes(benchmark: Benchmark) -> dict[str, Any]:
    """What may not."""
    modes = {
        mode.name: {"partial": mode.partial, "clips": [scene.footage.name for scene in mode.scenes if scene.footage]}
        for mode in benchmark.modes
    }
    return {
        "action_size": benchmark.action_size,
        "dataset": benchmark.dataset,
        "train": [_describe_scene(scene) for scene in benchmark.train],
        "test": _describe_scene(benchmark.test),
        **({"modes": modes} if modes else {}),
    }


def _describe_scene(scene: Scene) -> dict[str, Any]:
    return {"color": scene.color, "camera": scene.camera, "clips": [clip.name for clip in scene.clips]}


def _commit() -> str | None:
    """Of the checkout that the package runs from, or of the git URL that it was installed from."""
    checkout = Path(crespjax.__file__).parent.parent
    if (checkout / ".git").exists() and shutil.which("git"):
        command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
    installed = next(iter(importlib.metadata.distributions(name="crespjax")), None)
    origin = json.loads(installed.read_text("direct_url.json") or "{}") if installed else {}
    return origin.get("vcs_info", {}).get("commit_id")
