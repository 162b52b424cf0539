"""The overlay's images: for each seed, a bank of random crops that threads renew behind training."""

import concurrent.futures
from collections.abc import Sequence

import jax
import numpy as np
from ml_collections import ConfigDict

from crespjax import streams
from crespjax.datasets.images import ImageFolder
from crespjax.system.placement import Placement

BANK_BATCHES = 8  # A bank holds this many batches of crops,
BANK_UPDATES = 512  # and serves this many updates.
THREADS = 4


def bank_shape(config: ConfigDict) -> tuple[int, int]:
    return BANK_BATCHES * config.learner.batch_size, 3 * config.env.image_size**2


class Overlays:
    """What an update gets depends on nothing but the seed and its number, so a resumed run gets the same."""

    def __init__(self, config: ConfigDict, images: ImageFolder, placement: Placement) -> None:
        self._seeds: Sequence[int] = config.seeds
        self._batch_size, self._image_size = config.learner.batch_size, config.env.image_size
        self._images, self._placement = images, placement
        self._threads = concurrent.futures.ThreadPoolExecutor(THREADS, "overlays")
        self._pending: dict[int, list[concurrent.futures.Future[np.ndarray]]] = {}
        self._current: tuple[int, jax.Array] | None = None

    def draw(self, update: int) -> tuple[jax.Array, np.ndarray]:
        """The banks [S, N, bytes] on the devices, and which of their crops [S, B] this update takes."""
        period, count = update // BANK_UPDATES, BANK_BATCHES * self._batch_size
        if self._current is None or self._current[0] != period:
            batches = [future.result() for future in self._pending.get(period) or self._start(period)]
            self._current = period, self._placement.put(np.reshape(batches, (len(self._seeds), count, -1)))
            self._pending = {period + 1: self._start(period + 1)}
        generators = (streams.generator(seed, streams.Purpose.OVERLAY_CHOICE, update) for seed in self._seeds)
        choices = [random.choice(count, self._batch_size, replace=False) for random in generators]
        return self._current[1], self._placement.pad(np.array(choices, np.int32))

    def wait(self) -> None:
        """Until the next bank is ready."""
        concurrent.futures.wait([future for futures in self._pending.values() for future in futures])

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def _start(self, period: int) -> list[concurrent.futures.Future[np.ndarray]]:
        return [
            self._threads.submit(self._crops, streams.generator(seed, streams.Purpose.OVERLAY_BANK, period, batch))
            for seed in self._seeds
            for batch in range(BANK_BATCHES)
        ]

    def _crops(self, random: np.random.Generator) -> np.ndarray:
        return np.stack([self._images.random_crop(random, self._image_size) for _ in range(self._batch_size)])
