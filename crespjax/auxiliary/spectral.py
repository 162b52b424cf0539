"""CRESP and CRESP-T: predict the characteristic function of the next T rewards from Φ(o) and the next T actions."""

import abc
import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp

from crespjax.auxiliary.objective import Inputs, Objective
from crespjax.errors import SettingError
from crespjax.losses.spectral import characteristic_target, spectral_cosine_loss, weighted_squared_error
from crespjax.networks import batching
from crespjax.networks.batching import Metrics, Tree
from crespjax.networks.mlp_predictor import MLPPredictor
from crespjax.networks.transformer_predictor import TransformerPredictor
from crespjax.networks.tuning import Tuning
from crespjax.rules import Range, check


@dataclasses.dataclass(frozen=True, kw_only=True)
class Spectral(Objective):
    """Eq. 9: WSE + λ·SCS."""

    frequencies: int  # κ
    discount: float  # γ in ⟨ω, r⟩
    cosine_weight: float  # λ

    def __post_init__(self) -> None:
        super().__post_init__()
        check("auxiliary.frequencies", self.frequencies, Range(1))
        check("auxiliary.discount", self.discount, Range(0.0, 1.0, above=True))
        check("auxiliary.cosine_weight", self.cosine_weight, Range(0.0))

    @abc.abstractmethod
    def predictor(self, tuning: Tuning) -> nn.Module:
        """Ψ."""

    def initial_params(self, key: jax.Array, inputs: Inputs) -> Tree:
        frequencies = jnp.zeros((self.frequencies, self.length))
        return self.predictor(inputs.tuning).init(key, inputs.features[0], inputs.batch.actions[0], frequencies)

    def loss(
        self, params: Tree, state: Tree, inputs: Inputs, key: jax.Array, dropout: bool = True
    ) -> tuple[jax.Array, Metrics]:
        batch, predictor = inputs.batch, self.predictor(inputs.tuning)
        frequency_key, dropout_key = jax.random.split(key)
        frequencies = jax.random.normal(frequency_key, (self.frequencies, self.length))
        targets = characteristic_target(batch.rewards, frequencies, self.discount)

        def sample_loss(params: Tree, features: jax.Array, sample: Tree) -> tuple[jax.Array, Metrics]:
            actions, target, key = sample
            rngs = {"dropout": key} if dropout else {}
            prediction = jnp.asarray(predictor.apply(params, features, actions, frequencies, rngs=rngs))
            wse = weighted_squared_error(prediction[None], target[None])
            scs = spectral_cosine_loss(prediction[None], target[None])
            return wse + self.cosine_weight * scs, {"wse": wse, "scs": scs}

        samples = (batch.actions, targets, jax.random.split(dropout_key, len(targets)))
        size = batching.chunk_size(len(targets), self.frequencies, inputs.tuning.chunk_rows)
        return batching.masked_mean(sample_loss, params, inputs.features, samples, batch.complete, size)

    def diagnostics(self, params: Tree, state: Tree, inputs: Inputs, key: jax.Array) -> Metrics:
        """WSE with each sample's own Φ and with another's. If they are equal, the predictor ignores the encoder."""

        def wse(features: jax.Array) -> jax.Array:
            return self.loss(params, state, inputs._replace(features=features), key, dropout=False)[1]["wse"]

        matched, shuffled = jax.lax.map(wse, jnp.stack([inputs.features, jnp.roll(inputs.features, 1, axis=0)]))
        return {"wse_matched": matched, "wse_shuffled": shuffled}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Cresp(Spectral):
    """Section 5.2: Ψ is an MLP."""

    hidden: int

    def __post_init__(self) -> None:
        super().__post_init__()
        check("auxiliary.hidden", self.hidden, Range(1))

    def predictor(self, tuning: Tuning) -> nn.Module:
        return MLPPredictor(self.hidden, tuning)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CrespT(Spectral):
    """Section 5.3: Ψ is a transformer."""

    width: int
    blocks: int
    heads: int
    dropout: float

    def __post_init__(self) -> None:
        super().__post_init__()
        check("auxiliary.width", self.width, Range(2))
        check("auxiliary.blocks", self.blocks, Range(2))
        check("auxiliary.heads", self.heads, Range(1))
        check("auxiliary.dropout", self.dropout, Range(0.0, 1.0, below=True))
        if self.width % self.heads:
            raise SettingError(f"auxiliary.heads={self.heads} must divide auxiliary.width={self.width}.")

    def predictor(self, tuning: Tuning) -> nn.Module:
        return TransformerPredictor(self.width, self.blocks, self.heads, self.dropout, tuning)
