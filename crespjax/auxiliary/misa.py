"""MISA (Zhang et al. 2020): Φ keeps what all training environments share, and private encoders keep the rest."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from crespjax.auxiliary.objective import Inputs, Objective, setting
from crespjax.errors import SettingError
from crespjax.networks.layers import MLP
from crespjax.networks.patches import PatchDecoder, PatchEncoder
from crespjax.settings.rules import WEIGHT, WIDTH, Range
from crespjax.types import Batch, Metrics, Tree

MOST_SOURCES = 16  # Each one's networks run on the whole batch.


class BlockModel(nn.Module):
    """Φ(o) [B, D] and the batch -> the next frame [B, H, W, 3] and the reward [B]."""

    hidden: int
    filters: int
    sources: int

    @nn.compact
    def __call__(self, features: jax.Array, batch: Batch) -> tuple[jax.Array, jax.Array]:
        size = features.shape[1]

        def advance(name: str, x: jax.Array) -> jax.Array:
            return MLP(self.hidden, 2, size, name=name)(jnp.concatenate([x, batch.actions[:, 0]], axis=1))

        shared = advance("dynamics", features)
        private = [
            advance(f"dynamics_{source}", PatchEncoder(self.filters, size, name=f"encoder_{source}")(batch.observation))
            for source in range(self.sources)
        ]
        own = jnp.stack(private)[batch.source, jnp.arange(len(features))]
        decoder = PatchDecoder(self.filters, batch.observation.shape[1], name="decoder")
        return decoder(jnp.concatenate([shared, own], axis=1)), MLP(self.hidden, 2, 1, name="reward")(shared)[:, 0]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Misa(Objective):
    """The model's errors, less the entropy of a classifier that meanwhile learns to name the environment from Φ(o)."""

    length: int = setting(Range(1, 1), "T, the transitions in a window.")
    hidden: int = setting(WIDTH, "Units in each hidden layer.")
    filters: int = setting(Range(1, 1024), "In the private encoders and the decoder.")
    entropy_weight: float = setting(WEIGHT, "Of the classifier's entropy.")

    def check_config(self, config: ConfigDict) -> None:
        if config.env.num_sources > MOST_SOURCES:
            raise SettingError(f"MISA has networks for each environment: env.num_sources is at most {MOST_SOURCES}.")

    def initial_params(self, key: jax.Array, inputs: Inputs) -> Tree:
        model_key, classifier_key = jax.random.split(key)
        return {
            "model": self._model(inputs).init(model_key, inputs.features, inputs.batch),
            "classifier": self._classifier(inputs).init(classifier_key, inputs.features),
        }

    def loss(self, params: Tree, state: Tree, inputs: Inputs, key: jax.Array) -> tuple[jax.Array, Metrics]:
        batch, features, frozen = inputs.batch, inputs.features, jax.lax.stop_gradient

        def classify(params: Tree, features: jax.Array) -> jax.Array:
            return jax.nn.log_softmax(self._classifier(inputs).bind(params)(features))

        frame, reward = self._model(inputs).bind(params["model"])(features, batch)
        frame_error = jnp.square(frame - batch.next_observation[..., -3:] / 255).mean()
        reward_error = jnp.square(reward - batch.rewards[:, 0]).mean()
        # The adversaries: the cross-entropy trains only the classifier, and the entropy only Φ.
        guesses = classify(params["classifier"], frozen(features))
        cross_entropy = -guesses[jnp.arange(len(features)), batch.source].mean()
        beliefs = classify(frozen(params["classifier"]), features)
        entropy = -(jnp.exp(beliefs) * beliefs).sum(axis=1).mean()
        return frame_error + reward_error + cross_entropy - self.entropy_weight * entropy, {
            "frame_error": frame_error,
            "reward_error": reward_error,
            "classifier_error": cross_entropy,
            "classifier_entropy": entropy,
        }

    def _model(self, inputs: Inputs) -> BlockModel:
        return BlockModel(self.hidden, self.filters, inputs.sources)

    def _classifier(self, inputs: Inputs) -> MLP:
        return MLP(self.hidden, 2, inputs.sources)
