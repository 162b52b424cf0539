"""Ways to run a function over a batch that change its speed and not its value."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

Tree = Any
Metrics = dict[str, jax.Array]


def chunk_size(count: int, cost: int, budget: int | None) -> int:
    """The largest divisor of `count` whose items, at `cost` each, fit the budget. No budget means one chunk."""
    if budget is None:
        return count
    return max(size for size in range(1, max(budget // cost, 1) + 1) if count % size == 0)


def _split(tree: Tree, size: int) -> Tree:
    return jax.tree.map(lambda x: x.reshape(-1, size, *x.shape[1:]), tree)


def map_chunks(function: Callable[[jax.Array], jax.Array], batch: jax.Array, size: int) -> jax.Array:
    """`function(batch)`, computed `size` rows at a time."""
    if size == len(batch):
        return function(batch)
    return jax.lax.collapse(jax.lax.map(function, _split(batch, size)), 0, 2)


def masked_mean(
    loss: Callable[[Tree, jax.Array, Tree], tuple[jax.Array, Metrics]],
    params: Tree,
    features: jax.Array,
    data: Tree,
    mask: jax.Array,
    size: int,
) -> tuple[jax.Array, Metrics]:
    """The mean of `loss(params, features[i], data[i])` and its metrics where `mask[i]`, `size` samples at a time.

    It is differentiable in `params` and `features`. Each chunk's gradient is taken straight after its value, so
    activations never leave the cache.
    """
    weights = mask / jnp.maximum(mask.sum(), 1)

    def total(params: Tree, features: jax.Array, data: Tree, weights: jax.Array) -> tuple[jax.Array, Metrics]:
        return jax.tree.map(lambda x: (x * weights).sum(), jax.vmap(loss, (None, 0, 0))(params, features, data))

    if size == len(mask):
        return total(params, features, data, weights)

    def chunk(summed: Tree, samples: Tree) -> tuple[Tree, Tree]:
        values, (of_params, of_features) = jax.value_and_grad(total, (0, 1), has_aux=True)(constant[0], *samples)
        return jax.tree.map(jnp.add, summed, of_params), (values, of_features)

    constant = jax.lax.stop_gradient((params, features))
    of_params, (values, of_features) = jax.lax.scan(
        chunk, jax.tree.map(jnp.zeros_like, params), _split((constant[1], data, weights), size)
    )
    value, metrics = jax.tree.map(jnp.sum, values)
    # Terms that are zero, but whose derivatives are the gradients found above.
    gradients = (of_params, of_features.reshape(features.shape))
    terms = jax.tree.map(lambda x, x0, gradient: ((x - x0) * gradient).sum(), (params, features), constant, gradients)
    return sum(jax.tree.leaves(terms), value), metrics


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

    It is differentiable in `weights`.
    """

    def gradient(weights: Tree, inputs: jax.Array, cotangent: jax.Array) -> Tree:
        # XLA merges this forward pass with the identical one that gave the value.
        return jax.vjp(lambda weights: function(weights, inputs), weights)[1](cotangent)[0]

    wrapped = jax.custom_vjp(lambda weights, inputs: _unrolled_vmap(function)(weights, inputs))
    wrapped.defvjp(
        lambda weights, inputs: (wrapped(weights, inputs), (weights, inputs)),
        lambda saved, cotangent: (_unrolled_vmap(gradient)(*saved, cotangent), None),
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
