"""A stack of convolutions, in its plain form and as matrix products."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp

from crespjax.fast import chunks, groups
from crespjax.fast.tuning import Tuning
from crespjax.fast.windows import windows

Weights = list[tuple[jax.Array, jax.Array]]  # A square kernel and a bias for each layer.
Scale = Callable[[jax.Array], jax.Array]  # From pixels, which may be bytes, to the first layer's input.
SMALL_SIDE = 24  # Maps up to this wide have their windows gathered.


def convolve(weights: Weights, strides: Sequence[int], scale: Scale, images: jax.Array, tuning: Tuning) -> jax.Array:
    """relu(convolution + bias) layer by layer on `scale(images)`, with valid padding."""
    patch = len(weights[0][0])
    if tuning.merge_small_stacks and patch == strides[0] and images.shape[1] // patch <= SMALL_SIDE:
        tuning = dataclasses.replace(tuning, matrix_convolutions=True, convolve_in_turn=False)
    size = chunks.chunk_size(images.shape[0], images.shape[1] * images.shape[2], tuning.chunk_pixels)
    if tuning.matrix_convolutions and patch == strides[0]:
        # The first layer is then 1x1 on the patches, which both passes read. The barrier keeps taking them a plain
        # copy, which XLA would otherwise merge with whatever made the images, a byte at a time.
        (kernel, bias), *others = weights
        weights, strides = [(kernel.reshape(1, 1, -1, len(bias)), bias), *others], [1, *strides[1:]]
        images = _disjoint_patches(jax.lax.optimization_barrier(images), patch)
    stack = functools.partial(_matrix_stack if tuning.matrix_convolutions else _plain_stack, strides, scale)

    def in_chunks(weights: Weights, images: jax.Array) -> jax.Array:
        return chunks.map_chunks(functools.partial(stack, weights), images, size)

    weights = jax.tree.map(lambda x: x.astype(tuning.dtype), weights)
    return (groups.in_turn(in_chunks) if tuning.convolve_in_turn else in_chunks)(weights, images)


def _plain_stack(strides: Sequence[int], scale: Scale, weights: Weights, images: jax.Array) -> jax.Array:
    x = scale(images).astype(weights[0][0].dtype)
    for (kernel, bias), stride in zip(weights, strides, strict=True):
        layout = ("NHWC", "HWIO", "NHWC")
        x = _relu(jax.lax.conv_general_dilated(x, kernel, (stride, stride), "VALID", dimension_numbers=layout) + bias)
    return x


def _matrix_stack(strides: Sequence[int], scale: Scale, weights: Weights, images: jax.Array) -> jax.Array:
    (kernel, bias), *others = weights
    x = _relu(_patch_product(strides[0], scale, images, kernel) + bias)
    for (kernel, bias), stride in zip(others, strides[1:], strict=True):
        if (len(kernel), stride) == (3, 1) and x.shape[1] > SMALL_SIDE:
            x = _unit_stride(x, kernel, bias)
        else:
            x = _relu(_patch_product(stride, jnp.asarray, x, kernel) + bias)
    return x


@jax.custom_jvp
def _relu(x: jax.Array) -> jax.Array:
    return jnp.maximum(x, 0)


# The slope is read from the output, which the next layer saves anyway. jax.nn.relu would save a mask beside it.
_relu.defjvps(lambda tangent, y, x: jax.checkpoint(lambda tangent, y: jnp.where(y > 0, tangent, 0))(tangent, y))


def _taps(x: jax.Array, axis: int, stride: int = 1, size: int = 3) -> jax.Array:
    """Each position's `size` neighbours along an axis, side by side in the channels."""
    span = x.shape[axis] - size + 1
    return jnp.concatenate([jax.lax.slice_in_dim(x, tap, tap + span, stride, axis) for tap in range(size)], axis=-1)


def _spread(x: jax.Array, axis: int, tap: int) -> jax.Array:
    """The transpose of taking one tap."""
    return jnp.pad(x, [(tap, 2 - tap) if each == axis else (0, 0) for each in range(x.ndim)])


def _disjoint_patches(x: jax.Array, size: int) -> jax.Array:
    """Patches that do not overlap are the image itself, in another order."""
    cells = x.shape[1] // size
    rows = x[:, : cells * size, : cells * size].reshape(len(x), cells, size, cells, -1)
    return rows.swapaxes(2, 3).reshape(len(x), cells, cells, -1)


@functools.partial(jax.checkpoint, static_argnums=(0, 1))  # Saves the input instead of its far larger patches.
def _patch_product(stride: int, scale: Scale, x: jax.Array, kernel: jax.Array) -> jax.Array:
    size = len(kernel)
    if size == stride:
        patches = scale(_disjoint_patches(x, size)).astype(kernel.dtype)
    elif x.shape[1] <= SMALL_SIDE:
        patches = windows(x.shape[1], size, stride, scale(x).astype(kernel.dtype))
    else:
        patches = _taps(_taps(scale(x).astype(kernel.dtype), 2, stride, size), 1, stride, size)
    return patches @ kernel.reshape(-1, kernel.shape[-1])


def _as_matrix(kernel: jax.Array) -> jax.Array:
    """[row, column, in, out] -> [(column, in), (row, out)]: column taps go in, and row taps come out."""
    return kernel.transpose(1, 2, 0, 3).reshape(3 * kernel.shape[2], -1)


@jax.custom_vjp
def _unit_stride(x: jax.Array, kernel: jax.Array, bias: jax.Array) -> jax.Array:
    rows = jnp.split(_taps(x, 2) @ _as_matrix(kernel), 3, axis=-1)
    return _relu(sum((row[:, tap : tap + x.shape[1] - 2] for tap, row in enumerate(rows)), bias))


def _unit_stride_forward(x: jax.Array, kernel: jax.Array, bias: jax.Array) -> tuple[jax.Array, tuple[jax.Array, ...]]:
    y = _unit_stride(x, kernel, bias)
    return y, (x, kernel, y)  # The taps are three times the size of x, and cheap to take again.


def _unit_stride_backward(saved: tuple[jax.Array, ...], cotangent: jax.Array) -> tuple[jax.Array, ...]:
    x, kernel, y = saved
    cotangent = jnp.where(y > 0, cotangent, 0)
    rows = jnp.concatenate([_spread(cotangent, 1, tap) for tap in range(3)], axis=-1)
    columns = jnp.split(rows @ _as_matrix(kernel).T, 3, axis=-1)
    x_cotangent = functools.reduce(jnp.add, [_spread(column, 2, tap) for tap, column in enumerate(columns)])
    matrix_cotangent = jnp.einsum("nhwi,nhwo->nio", _taps(x, 2), rows).sum(axis=0)
    kernel_cotangent = matrix_cotangent.reshape(3, kernel.shape[2], 3, -1).transpose(2, 0, 1, 3)
    return x_cotangent, kernel_cotangent, cotangent.sum(axis=(0, 1, 2))


_unit_stride.defvjp(_unit_stride_forward, _unit_stride_backward)
