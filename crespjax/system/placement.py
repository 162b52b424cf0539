"""Laying seeds out over the local devices."""

import functools
import importlib.metadata
import importlib.util
import math
import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import platformdirs
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from crespjax.system import host
from crespjax.types import Tree

# A copy on the devices, which outlives the donation of the original to the next update.
snapshot = jax.jit(functools.partial(jax.tree.map, jnp.copy))
COMPILER_OPTIONS = {
    "gpu": {
        # Tuning a Triton kernel for each of the update's products takes minutes. cuBLAS needs no tuning.
        "xla_gpu_enable_triton_gemm": False,
        # A light update is mostly kernel launches, which cost less as parts of CUDA graphs, however short.
        "xla_gpu_graph_min_graph_size": 1,
    }
}


@functools.cache
def _configure_jax() -> None:
    """Settings that must precede JAX's first computation. The user's own take precedence."""
    # The OpenGL contexts need GPU memory that JAX would otherwise claim up front.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(platformdirs.user_cache_path("crespjax") / "jax"))
    # Asking JAX for its platform would start its threads, after which this comes too late.
    if not (importlib.metadata.entry_points(group="jax_plugins") or importlib.util.find_spec("libtpu")):
        host.keep_freed_memory()


class Placement:
    """Each device holds an equal share of the leading axis. Copies of the first seed fill any rows left over."""

    def __init__(self, seeds: int) -> None:
        _configure_jax()
        available = jax.local_devices()
        self.seeds = seeds
        self.per_device = math.ceil(seeds / len(available))
        self.devices = available[: math.ceil(seeds / self.per_device)]
        self.rows = self.per_device * len(self.devices)
        self.platform = self.devices[0].platform
        self.sharding = NamedSharding(Mesh(np.array(self.devices), ("seed",)), PartitionSpec("seed"))

    def pad(self, tree: Tree) -> Tree:
        """Host arrays with a row per seed -> with `rows` rows."""
        spare = self.rows - self.seeds
        return jax.tree.map(lambda x: np.concatenate([x, *[x[:1]] * spare]), tree) if spare else tree

    def put(self, tree: Tree) -> Tree:
        return jax.device_put(self.pad(tree), self.sharding)

    def get(self, tree: Tree) -> Tree:
        """Device arrays -> host arrays with a row per seed."""
        return jax.tree.map(lambda x: x[: self.seeds], jax.device_get(tree))

    def compile(self, function: Callable[..., Any], donate: tuple[int, ...] = ()) -> Any:
        """`function`, run by each device on its own rows."""
        mesh, spec = self.sharding.mesh, self.sharding.spec
        sharded = jax.shard_map(function, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)
        return jax.jit(
            sharded,
            in_shardings=self.sharding,
            out_shardings=self.sharding,
            donate_argnums=donate,
            compiler_options=COMPILER_OPTIONS.get(self.platform),
        )

    def describe(self) -> str:
        return f"{len(self.devices)} x " * (len(self.devices) > 1) + self.devices[0].device_kind

    def abstract(self, shapes: Tree) -> Tree:
        """One seed's shapes -> those of all rows, as `put` would lay them out."""
        return jax.tree.map(
            lambda x: jax.ShapeDtypeStruct((self.rows, *x.shape), x.dtype, sharding=self.sharding), shapes
        )

    def room(self) -> int | None:
        """The bytes that JAX may still take on the fullest device, if the devices tell."""
        statistics = [device.memory_stats() or {} for device in self.devices]
        if not all("bytes_limit" in each for each in statistics):
            return None
        return min(each["bytes_limit"] - each.get("bytes_in_use", 0) for each in statistics)
