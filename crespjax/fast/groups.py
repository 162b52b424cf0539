"""Alternatives to `vmap`'s own way of running one seed's function for a group of seeds."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from crespjax.types import Tree


def _unrolled_vmap(function: Callable[..., Tree]) -> Callable[..., Tree]:
    wrapped = jax.custom_batching.custom_vmap(function)

    @wrapped.def_vmap
    def rule(size: int, batched: list[Tree], *arguments: Tree) -> tuple[Tree, Tree]:
        def member(index: int) -> Tree:
            return jax.tree.map(lambda x, has_axis: x[index] if has_axis else x, list(arguments), batched)

        results = jax.tree.map(lambda *xs: jnp.stack(xs), *[wrapped(*member(index)) for index in range(size)])
        return results, jax.tree.map(lambda _: True, results)

    return wrapped


def in_turn(function: Callable[[Tree, jax.Array], jax.Array]) -> Callable[[Tree, jax.Array], jax.Array]:
    """`function(weights, inputs)`, which `vmap` repeats for each member instead of merging them into grouped kernels.

    It is differentiable in both.
    """

    def gradient(weights: Tree, inputs: jax.Array, cotangent: jax.Array) -> Tree:
        # XLA merges this forward pass with the identical one that gave the value.
        of_weights, of_inputs = jax.vjp(function, weights, inputs)[1](cotangent)
        return of_weights, of_inputs if jnp.issubdtype(inputs.dtype, jnp.floating) else None

    wrapped = jax.custom_vjp(lambda weights, inputs: _unrolled_vmap(function)(weights, inputs))
    wrapped.defvjp(
        lambda weights, inputs: (wrapped(weights, inputs), (weights, inputs)),
        lambda saved, cotangent: _unrolled_vmap(gradient)(*saved, cotangent),
    )
    return wrapped


def loop_in_place(step: Callable[[Tree, Tree], tuple[Tree, Tree]]) -> Callable[[Tree, Tree], tuple[Tree, Tree]]:
    """`jax.vmap(step)` as a loop that overwrites each member's state in turn, and needs one member's scratch memory."""

    def body(states: Tree, member: tuple[jax.Array, Tree]) -> tuple[Tree, Tree]:
        index, inputs = member
        state, outputs = step(jax.tree.map(lambda x: x[index], states), inputs)
        return jax.tree.map(lambda whole, part: whole.at[index].set(part), states, state), outputs

    def looped(states: Tree, inputs: Tree) -> tuple[Tree, Tree]:
        size = len(jax.tree.leaves(states)[0])
        return jax.vmap(step)(states, inputs) if size == 1 else jax.lax.scan(body, states, (jnp.arange(size), inputs))

    return looped
