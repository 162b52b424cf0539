"""Passing observations through the encoder once, for several losses or for several shifted views."""

from collections.abc import Callable

import jax

from crespjax.types import Tree


def evaluated_once(function: Callable[[Tree], Tree], at: Tree) -> Callable[[Tree], Tree]:
    """`function`, for the argument `at` alone. Every call reuses one forward pass, and has its own backward one."""
    value, pull_back = jax.vjp(function, at)
    reuse = jax.custom_vjp(lambda argument, value, pull_back: value)
    reuse.defvjp(
        lambda argument, value, pull_back: (value, pull_back),
        lambda pull_back, cotangent: (*pull_back(cotangent), None, None),
    )
    return lambda argument: reuse(argument, value, pull_back)


def crop(images: jax.Array, corners: jax.Array, size: int) -> jax.Array:
    """A square from each of the images [B, H, W, C], at its own (row, column) corner [B, 2]."""

    def square(image: jax.Array, corner: jax.Array) -> jax.Array:
        return jax.lax.dynamic_slice(image, (corner[0], corner[1], 0), (size, size, image.shape[-1]))

    return jax.vmap(square)(images, corners)


def maps_of_crops(
    encode: Callable[[jax.Array], jax.Array], images: jax.Array, corners: jax.Array, size: int, stride: int
) -> list[jax.Array]:
    """`encode(crop(images, each, size))` for each of `corners` [V, B, 2], which must agree modulo `stride`.

    Valid convolutions commute with shifts by a multiple of their stride, so this encodes once and crops the maps. The
    images need `stride - 1` spare pixels beyond the furthest crop.
    """
    cells = (images.shape[1] - size - stride + 1) // stride
    maps = encode(crop(images, corners[0] % stride, size + cells * stride))
    return [crop(maps, corner // stride, maps.shape[1] - cells) for corner in corners]
