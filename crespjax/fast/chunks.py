"""Running a function over a batch a few rows at a time, so that its activations stay in the cache."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from crespjax.types import Metrics, Tree


def chunk_size(count: int, cost: int, budget: int | None) -> int:
    """The largest divisor of `count` whose items, at `cost` each, fit the budget. No budget means one chunk."""
    if budget is None:
        return count
    return max(size for size in range(1, max(budget // cost, 1) + 1) if count % size == 0)


def _split(tree: Tree, size: int) -> Tree:
    return jax.tree.map(lambda x: x.reshape(-1, size, *x.shape[1:]), tree)


def map_chunks(function: Callable[[jax.Array], jax.Array], batch: jax.Array, size: int) -> jax.Array:
    """`function(batch)`, computed `size` rows at a time."""
    if size == batch.shape[0]:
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
