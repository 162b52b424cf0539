"""What the suite's parts share: the config, a scratch folder, and this machine's measured rates."""

import copy
import functools
import os
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict
from PIL import Image

from crespjax.settings.rules import COUNT, check
from crespjax.system.placement import Placement

CLIPS, CLIP_FRAMES, CLIP_SIZE = 6, 70, (854, 480)  # Like DAVIS's.


class Timing(NamedTuple):
    case: str
    seconds: float
    floor: float | None = None
    baseline: float | None = None


def timed(work: Callable[[], object], seconds: float = 0.5) -> float:
    """The median time of a call, over at least three after a first one."""
    times: list[float] = []
    while len(times) < 4 or sum(times[1:]) < seconds:
        times.append(once(work))
    return statistics.median(times[1:])


def once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    jax.block_until_ready(work())
    return time.perf_counter() - start


class Context:
    def __init__(self, config: ConfigDict, seeds: Sequence[int], baseline: str | None, folder: Path) -> None:
        for count in seeds:
            check("--seeds", count, COUNT)
        self.config, self.seeds, self.baseline, self.folder = config, seeds, baseline, folder
        self.placement = Placement(1)
        side = 2048 if self.placement.platform == "cpu" else 8192
        matrix, product = jnp.ones((side, side)), jax.jit(jnp.matmul)
        self.operations_per_second = 2 * side**3 / timed(lambda: product(matrix, matrix))
        block, add = jnp.ones(2**26), jax.jit(lambda x: x + 1, donate_argnums=0)

        def sweep_memory() -> jax.Array:
            nonlocal block
            block = add(block)
            return block

        self.bytes_per_second = 2 * block.nbytes / timed(sweep_memory)
        self.disk_bytes_per_second = 2**27 / once(functools.partial(self._write, os.urandom(2**27)))

    def describe(self) -> str:
        return (
            f"{self.config.name}'s sizes on {self.placement.describe()}, JAX {jax.__version__}. Measured rates: "
            f"{self.operations_per_second / 1e9:,.0f} GFLOP/s, memory {self.bytes_per_second / 1e9:,.0f} GB/s, "
            f"disk {self.disk_bytes_per_second / 1e9:.2f} GB/s"
        )

    def floor(self, operations: float = 0, moved: float = 0) -> float:
        """The least time for this many floating-point operations, and bytes read or written."""
        return max(operations / self.operations_per_second, moved / self.bytes_per_second)

    def group(self, count: int) -> ConfigDict:
        config = copy.deepcopy(self.config)
        config.seeds = tuple(range(count))
        return config

    @functools.cached_property
    def clips(self) -> Path:
        """Folders of JPEG frames: smooth noise that drifts."""
        for number in range(CLIPS):
            folder = self.folder / "clips" / str(number)
            folder.mkdir(parents=True)
            noise = np.random.default_rng(number).integers(0, 256, (60, 107, 3), np.uint8)
            for index in range(CLIP_FRAMES):
                Image.fromarray(np.roll(noise, index, axis=1)).resize(CLIP_SIZE).save(folder / f"{index:05d}.jpg")
        return self.folder / "clips"

    def _write(self, content: bytes) -> None:
        with (self.folder / "block").open("wb") as file:
            file.write(content)
            os.fsync(file.fileno())
