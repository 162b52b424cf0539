"""What can be read from features [E, T + 1, D], whichever encoder made them."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import optax

from crespjax.analysis.probe.dataset import Dataset
from crespjax.networks.layers import MLP
from crespjax.types import Tree

HIDDEN, BATCH_SIZE, LEARNING_RATE = 256, 256, 1e-3
ROUNDS, ROUND_EPOCHS = 10, 10  # The probe is scored after each round, and its best score counts.
Loss = Callable[[jax.Array, jax.Array], jax.Array]


def measure(dataset: Dataset, features: np.ndarray, twins: np.ndarray) -> dict[str, float]:
    """An encoder that generalises has a high label or colour error, a low state error, and a low shift."""
    inputs = standardised(features, dataset.held_out)
    scores = {}
    if dataset.classes > 1:
        labels = np.broadcast_to(dataset.labels[:, None], features.shape[:2])
        loss = optax.softmax_cross_entropy_with_integer_labels
        scores["label_cross_entropy"], logits = _fit(inputs, labels, dataset.held_out, dataset.classes, loss)
        scores["label_accuracy"] = float(np.mean(logits.argmax(-1) == labels[dataset.held_out :].ravel()))
    else:
        scores["color_error"] = _unexplained(inputs, dataset.colors, dataset.held_out)
    scores["state_error"] = _unexplained(inputs, dataset.states, dataset.held_out)
    # Twins differ in their distraction alone. Two random observations are √2 standard deviations apart.
    spread = 2 * features.var(axis=(0, 1), dtype=float).sum()
    moved = np.square(features[-len(twins) :] - twins).sum(axis=-1).mean()
    scores["distraction_shift"] = float(np.sqrt(moved / spread)) if spread else np.nan
    return scores


def standardised(values: np.ndarray, held_out: int) -> np.ndarray:
    """By the training episodes' mean and spread. Constant columns become 0."""
    mean, spread = (moment(values[:held_out], axis=(0, 1), dtype=float) for moment in (np.mean, np.std))
    return ((values - mean) / np.where(spread > 1e-6, spread, np.inf)).astype(np.float32)


def _unexplained(inputs: np.ndarray, values: np.ndarray, held_out: int) -> float:
    """The held-out squared error, as a share of that of guessing the mean: 0 is perfect, and 1 is no better."""
    targets = standardised(values, held_out)
    error, _ = _fit(inputs, targets, held_out, targets.shape[-1], optax.squared_error)
    return error / float(np.square(targets[held_out:]).mean())


def _fit(inputs: np.ndarray, targets: np.ndarray, held_out: int, outputs: int, loss: Loss) -> tuple[float, np.ndarray]:
    """A 3-layer MLP's lowest loss on the held-out episodes, and its outputs there."""
    train, test = (
        [jnp.asarray(x[part]).reshape(-1, *x.shape[2:]) for x in (inputs, targets)]
        for part in (slice(held_out), slice(held_out, None))
    )
    model, steps = MLP(HIDDEN, 2, outputs), max(ROUND_EPOCHS * len(train[0]) // BATCH_SIZE, 20)
    params = model.init(jax.random.key(0), inputs[0])
    state, best = (params, optax.adam(LEARNING_RATE).init(params)), (np.inf, np.empty(0))
    for key in jax.random.split(jax.random.key(1), ROUNDS):
        state = _train(model, loss, steps, state, key, *train)
        predictions = model.bind(state[0])(test[0])
        best = min(best, (float(loss(predictions, test[1]).mean()), np.asarray(predictions)), key=lambda each: each[0])
    return best


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _train(
    model: MLP, loss: Loss, steps: int, state: Tree, key: jax.Array, inputs: jax.Array, targets: jax.Array
) -> Tree:
    def step(state: Tree, rows: jax.Array) -> tuple[Tree, None]:
        params, moments = state
        gradient = jax.grad(lambda params: jnp.mean(loss(model.bind(params)(inputs[rows]), targets[rows])))(params)
        updates, moments = optax.adam(LEARNING_RATE).update(gradient, moments)
        return (optax.apply_updates(params, updates), moments), None

    return jax.lax.scan(step, state, jax.random.randint(key, (steps, BATCH_SIZE), 0, len(inputs)))[0]
