"""What run.json records about the software and the hardware."""

import importlib.metadata
import json
import os
import platform
import shutil
import subprocess
from pathlib import Path
from typing import Any

import crespjax
from crespjax.datasets.images import ImageFolder
from crespjax.envs.specs import Benchmark
from crespjax.system.placement import Placement
from crespjax.system.processes import THREADS

PACKAGES = ("jax", "jaxlib", "flax", "optax", "numpy", "mujoco", "dm_control", "distracting-control")
FLOAT32_PRODUCTS = {"cpu": "float32", "gpu": "tensorfloat32 where the card has it", "tpu": "bfloat16"}


def describe_start(
    benchmark: Benchmark, placement: Placement, dtype: str, images: ImageFolder | None
) -> dict[str, Any]:
    """What may differ each time that a run starts or resumes."""
    installed = (next(iter(importlib.metadata.distributions(name=name)), None) for name in PACKAGES)
    versions = {name: each.version for name, each in zip(PACKAGES, installed, strict=True) if each}
    return {
        "versions": {"crespjax": crespjax.__version__, "python": platform.python_version(), **versions},
        "commit": _commit(),
        "devices": [device.device_kind for device in placement.devices],
        "threads": os.environ.get(THREADS),
        "products": FLOAT32_PRODUCTS.get(placement.platform, dtype) if dtype == "float32" else dtype,
        "gl_backend": benchmark.gl_backend,
        "renderer": benchmark.renderer,
        "images": images and {"folder": str(images.root), "count": len(images)},
    }


def _commit() -> str | None:
    """Of the checkout that the package runs from, or of the git URL that it was installed from."""
    checkout = Path(crespjax.__file__).parent.parent
    if (checkout / ".git").exists() and shutil.which("git"):
        command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
    installed = next(iter(importlib.metadata.distributions(name="crespjax")), None)
    origin = json.loads(installed.read_text("direct_url.json") or "{}") if installed else {}
    return origin.get("vcs_info", {}).get("commit_id")
