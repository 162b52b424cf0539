"""One trained seed's Φ and Ψ, as functions of the probes' dataset."""

import jax
import jax.numpy as jnp
import numpy as np

from crespjax.agent.wiring import Agent
from crespjax.analysis.probe.dataset import Dataset
from crespjax.auxiliary import make_objective
from crespjax.auxiliary.spectral import Spectral
from crespjax.fast.tuning import Tuning
from crespjax.policy import Policies


class Encoder:
    def __init__(self, policies: Policies, row: int) -> None:
        self._policies = policies
        self._params = jax.device_put(policies.seed_params(row, policies.agent.encoder_parts))
        objective = make_objective(policies.config.auxiliary.to_dict())
        self._predictor = policies.seed_params(row, ["auxiliary"]).get("auxiliary")  # A periodic policy has none.
        self.spectral = objective if isinstance(objective, Spectral) and self._predictor else None

    def encode(self, dataset: Dataset, episodes: np.ndarray) -> np.ndarray:
        """Frames [E, T + 1, H, W, 3] -> features [E, T + 1, D]."""
        encode = jax.jit(self._policies.agent.encode)
        return np.stack([np.asarray(encode(self._params, dataset.observations(each))) for each in episodes])

    def saliency(self, observation: np.ndarray) -> np.ndarray:
        """[H, W, 3·stack] -> [H, W]: the norm of Φ's derivative in each pixel's values."""
        plain = Agent(self._policies.config, self._policies.agent.action_size, Tuning())
        slopes = jax.jacrev(lambda image: plain.encode(self._params, image[None])[0])(
            jnp.asarray(observation, "float32")
        )
        return np.sqrt(np.square(slopes).sum(axis=(0, 3)))

    def characteristic(self, features: np.ndarray, actions: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
        """[N, D], [N, T, A], [K, T] -> ψ [N, K, 2]."""
        objective, params = self.spectral, self._predictor
        assert objective
        predict = jax.vmap(lambda z, a: objective.predict(params, "float32", z, a, jnp.asarray(frequencies)))
        return np.asarray(jax.jit(predict)(features, actions))
