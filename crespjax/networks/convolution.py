"""The encoder's stack of convolutions, in its plain form and as matrix products."""

import functools

import jax
import jax.numpy as jnp

from crespjax.networks import batching
from crespjax.networks.tuning import Tuning

Weights = list[tuple[jax.Array, jax.Array]]  # A 3x3 kernel and a bias per layer.


def convolve(weights: Weights, images: jax.Array, tuning: Tuning) -> jax.Array:
    """relu(convolution + bias) layer by layer on images / 255, with valid padding and a first stride of 2."""
    stack = _matrix_stack if tuning.matrix_convolutions else _plain_stack

    def in_chunks(weights: Weights, images: jax.Array) -> jax.Array:
        size = batching.chunk_size(len(images), images.shape[1] * images.shape[2], tuning.chunk_pixels)
        return batching.map_chunks(functools.partial(stack, weights), images, size)

    weights = jax.tree.map(lambda x: x.astype(tuning.dtype), weights)
    return (batching.in_turn(in_chunks) if tuning.convolve_in_turn else in_chunks)(weights, images)


def _plain_stack(weights: Weights, images: jax.Array) -> jax.Array:
    x = (images / 255).astype(weights[0][0].dtype)
    for layer, (kernel, bias) in enumerate(weights):
        strides = (1, 1) if layer else (2, 2)
        x = jax.lax.conv_general_dilated(x, kernel, strides, "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC"))
        x = _relu(x + bias)
    return x


def _matrix_stack(weights: Weights, images: jax.Array) -> jax.Array:
    (kernel, bias), *others = weights
    x = _relu(_first_product(images, kernel) + bias)
    for kernel, bias in others:
        x = _unit_stride(x, kernel, bias)
    return x


@jax.custom_jvp
def _relu(x: jax.Array) -> jax.Array:
    return jnp.maximum(x, 0)


# The slope is read from the output, which the next layer saves anyway. jax.nn.relu would save a mask beside it.
_relu.defjvps(lambda tangent, y, x: jax.checkpoint(lambda tangent, y: jnp.where(y > 0, tangent, 0))(tangent, y))


def _taps(x: jax.Array, axis: int, stride: int = 1) -> jax.Array:
    """Each position's three neighbours along an axis, side by side in the channels."""
    span = x.shape[axis] - 2
    return jnp.concatenate([jax.lax.slice_in_dim(x, tap, tap + span, stride, axis) for tap in range(3)], axis=-1)


def _spread(x: jax.Array, axis: int, tap: int) -> jax.Array:
    """The transpose of taking one tap."""
    return jnp.pad(x, [(tap, 2 - tap) if each == axis else (0, 0) for each in range(x.ndim)])


@jax.checkpoint  # Saves the bytes instead of their patches, which are nine times the size.
def _first_product(images: jax.Array, kernel: jax.Array) -> jax.Array:
    patches = _taps(_taps((images / 255).astype(kernel.dtype), 2, stride=2), 1, stride=2)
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
