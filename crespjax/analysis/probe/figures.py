"""The probes' pictures, from held-out episodes: t-SNE, saliency, and characteristic functions."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jax.numpy as jnp
import matplotlib
import numpy as np
from matplotlib.figure import Figure
from sklearn.cluster import KMeans
from sklearn.manifold import TSNE

from crespjax.analysis.probe.dataset import Dataset
from crespjax.analysis.probe.encoders import Encoder
from crespjax.analysis.probe.measures import standardised
from crespjax.analysis.report.figures import STYLE
from crespjax.losses.spectral import characteristic_target

POINTS, CLUSTERS = 500, 10  # Of the t-SNE, as in section B.1.
FRAMES = 6  # With saliency.
WINDOWS, WINDOW_CLUSTERS = 1000, 4  # Behind the characteristic functions.


class Subject(NamedTuple):
    label: str
    encoder: Encoder
    features: np.ndarray


def draw(dataset: Dataset, subjects: Sequence[Subject], folder: Path) -> None:
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figures = {"tsne": _tsne(dataset, subjects), "saliency": _saliency(dataset, subjects)}
        steps = dataset.rewards.shape[1]
        if spectral := [each for each in subjects if each.encoder.spectral and each.encoder.spectral.length <= steps]:
            figures["characteristic"] = _characteristic(dataset, spectral)
        for name, figure in figures.items():
            for suffix in ("png", "pdf"):
                figure.savefig(folder / f"{name}.{suffix}", dpi=130)


def _moments(dataset: Dataset, count: int, length: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Random held-out (episode, time) pairs with `length` transitions after them. Every method gets the same."""
    episodes, times = len(dataset.frames) - dataset.held_out, dataset.rewards.shape[1] + 1 - length
    episode, time = np.divmod(np.random.default_rng(0).permutation(episodes * times)[:count], times)
    return dataset.held_out + episode, time


def _clusters(dataset: Dataset, moments: tuple[np.ndarray, np.ndarray], count: int) -> np.ndarray:
    return KMeans(count, random_state=0).fit_predict(standardised(dataset.states, dataset.held_out)[moments])


def _tsne(dataset: Dataset, subjects: Sequence[Subject]) -> Figure:
    moments = _moments(dataset, POINTS)
    colors = matplotlib.colormaps["tab10"](_clusters(dataset, moments, CLUSTERS))
    figure = Figure(figsize=(max(3.6 * len(subjects), 5), 4), layout="constrained")
    for axes, subject in zip(figure.subplots(1, len(subjects), squeeze=False)[0], subjects, strict=True):
        features = subject.features[moments]
        points = TSNE(random_state=0).fit_transform(features) if np.ptp(features, axis=0).any() else features[:, :2]
        axes.scatter(*points.T, c=colors, s=12, linewidths=0)
        axes.set(title=subject.label, xticks=[], yticks=[], xlabel="t-SNE 1", ylabel="t-SNE 2")
    figure.suptitle("t-SNE of Φ(o), coloured by k-means of the true state")
    return figure


def _saliency(dataset: Dataset, subjects: Sequence[Subject]) -> Figure:
    pairs = zip(*_moments(dataset, FRAMES), strict=True)
    observations = [dataset.observations(dataset.frames[episode, : time + 1])[-1] for episode, time in pairs]
    figure = Figure(figsize=(1.6 * FRAMES + 0.4, 1.65 * (1 + len(subjects)) + 0.3), layout="constrained")
    grid = figure.subplots(1 + len(subjects), FRAMES, subplot_kw={"xticks": [], "yticks": []})
    for column, observation in zip(grid.T, observations, strict=True):
        column[0].imshow(observation[..., -3:])
        for axes, subject in zip(column[1:], subjects, strict=True):
            axes.imshow(subject.encoder.saliency(observation), cmap="inferno", vmin=0)
    for axes, label in zip(grid[:, 0], ["Newest frame", *(each.label for each in subjects)], strict=True):
        axes.set_ylabel(label)
    figure.suptitle("Saliency: the norm of Φ's derivative at each pixel, from 0 (black) to each picture's largest")
    return figure


def _characteristic(dataset: Dataset, subjects: Sequence[Subject]) -> Figure:
    figure = Figure(figsize=(2.7 * WINDOW_CLUSTERS, 2.3 * len(subjects) + 0.8), layout="constrained")
    grid = figure.subplots(len(subjects), WINDOW_CLUSTERS, sharex=True, sharey=True, squeeze=False)
    scale = np.linspace(-3, 3, 61, dtype=np.float32)
    for row, (label, encoder, features) in zip(grid, subjects, strict=True):
        assert encoder.spectral
        length = encoder.spectral.length
        episodes, times = moments = _moments(dataset, WINDOWS, length)
        window = episodes[:, None], times[:, None] + np.arange(length)
        frequencies = np.outer(scale, np.full(length, length**-0.5, np.float32))
        predicted = encoder.characteristic(features[moments], dataset.actions[window], frequencies)
        rewards = jnp.asarray(dataset.rewards[window])
        empirical = np.asarray(characteristic_target(rewards, jnp.asarray(frequencies), encoder.spectral.discount))
        clusters = _clusters(dataset, moments, WINDOW_CLUSTERS)
        for cluster, axes in enumerate(row):
            members = clusters == cluster
            for part, (name, color) in enumerate([("cos", "#0072B2"), ("sin", "#D55E00")]):
                axes.plot(scale, empirical[members, :, part].mean(0), color=color, label=f"{name}, empirical")
                axes.plot(scale, predicted[members, :, part].mean(0), "--", color=color, label=f"{name}, predicted")
            axes.set(title=f"State cluster {cluster + 1}: {members.sum()} windows", xlabel="s, in ω = s·(1, …, 1)/√T")
        row[0].set_ylabel(label)
    figure.suptitle("Characteristic functions of the next T rewards, averaged over similar states")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure
