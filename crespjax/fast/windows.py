"""The windows that a convolution reads, as one gather. On small maps that is far quicker than slices side by side."""

import functools

import jax
import jax.numpy as jnp
import numpy as np


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1, 2))
def windows(side: int, size: int, stride: int, maps: jax.Array) -> jax.Array:
    """[B, side, side, C] -> [B, N, N, size·size·C]."""
    read = _positions(side, size, stride)
    maps = jax.lax.optimization_barrier(maps)  # Or XLA would compute each entry again for every window that reads it.
    return _take(maps.reshape(len(maps), side * side, -1), read.ravel()).reshape(len(maps), *read.shape[:2], -1)


def _transpose(side: int, size: int, stride: int, _: None, cotangent: jax.Array) -> tuple[jax.Array]:
    """Each position sums what its readers return. Autodiff would scatter, which is slower."""
    read = _positions(side, size, stride).ravel()
    returned = cotangent.reshape(len(cotangent), len(read), -1)
    counts = np.bincount(read, minlength=side * side)
    readers, first = np.argsort(read, kind="stable"), counts.cumsum() - counts
    terms = [
        _take(returned, readers.take(first + rank, mode="clip")) * (rank < counts)[:, None].astype(cotangent.dtype)
        for rank in range(counts.max())
    ]
    return (functools.reduce(jnp.add, terms).reshape(len(cotangent), side, side, -1),)


windows.defvjp(lambda *arguments: (windows(*arguments), None), _transpose)


def _positions(side: int, size: int, stride: int) -> np.ndarray:
    """Of each window's entries in the flattened map: [N, N, size, size]."""
    every = np.lib.stride_tricks.sliding_window_view(np.arange(side * side).reshape(side, side), (size, size))
    return every[::stride, ::stride]


def _take(maps: jax.Array, positions: np.ndarray) -> jax.Array:
    """`maps[:, positions]`, along the first axis, where XLA needs no transposed copy."""
    count, length, channels = maps.shape
    rows = length * np.arange(count)[:, None] + positions
    return maps.reshape(-1, channels).at[rows].get(mode="promise_in_bounds")
