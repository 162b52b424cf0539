"""CRESP and CRESP-T: predict the characteristic function of the next T rewards from Φ(o) and the next T actions."""

import abc
import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp

from crespjax.auxiliary.objective import Inputs, Objective, setting
from crespjax.errors import SettingError
from crespjax.losses.spectral import characteristic_target, spectral_cosine_loss, weighted_squared_error
from crespjax.networks import batching
from crespjax.networks.batching import Metrics, Tree
from crespjax.networks.frequencies import Gaussian
from crespjax.networks.mlp_predictor import MLPPredictor
from crespjax.networks.transformer_predictor import TransformerPredictor
from crespjax.networks.tuning import Tuning
from crespjax.rules import COUNT, SHARE, WEIGHT, Range

OUTPUTS = {"linear": lambda x: x, "cos": jnp.cos, "mod": lambda x: jnp.fmod(x, 1)}  # Section 6.6.1.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Spectral(Objective):
    """Eq. 9: WSE + λ·SCS. The last five settings are the paper's ablations."""

    frequencies: int = setting(COUNT)  # κ
    discount: float = setting(SHARE)  # γ in ⟨ω, r⟩
    cosine_weight: float = setting(WEIGHT)  # λ
    squared_weight: float = setting(WEIGHT)
    output: str = setting(tuple(OUTPUTS))
    every_length: bool = setting(bool)
    summed: bool = setting(bool)
    gaussian: str = setting(("standard", "min", "max"))

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.squared_weight or self.cosine_weight):
            raise SettingError("auxiliary.squared_weight and auxiliary.cosine_weight are both 0. Use the drq config.")

    @abc.abstractmethod
    def predictor(self, tuning: Tuning) -> nn.Module:
        """Ψ."""

    def initial_params(self, key: jax.Array, inputs: Inputs) -> Tree:
        frequencies = jnp.zeros((self.frequencies, self.length))
        params = self.predictor(inputs.tuning).init(key, inputs.features[0], inputs.batch.actions[0], frequencies)
        return {**params, **self._distribution.initial_params()}

    def predict(self, params: Tree, tuning: Tuning, *inputs: jax.Array, key: jax.Array | None = None) -> jax.Array:
        """One sample's features [D], actions [T, A] and frequencies [K, T] -> ψ [K, 2]. A key turns dropout on."""
        rngs = {} if key is None else {"dropout": key}
        return OUTPUTS[self.output](self.predictor(tuning).apply(params, *inputs, rngs=rngs))

    def loss(
        self, params: Tree, state: Tree, inputs: Inputs, key: jax.Array, dropout: bool = True
    ) -> tuple[jax.Array, Metrics]:
        batch = inputs.batch
        frequency_key, dropout_key = jax.random.split(key)
        noise = self._distribution.noise(frequency_key, self.frequencies)

        def sample_loss(params: Tree, features: jax.Array, sample: Tree) -> tuple[jax.Array, Metrics]:
            actions, rewards, key = sample
            wse = scs = jnp.zeros(())
            sequences = self._sequences(actions, self._distribution.frequencies(params, noise))
            for actions, frequencies in sequences:
                target = characteristic_target(rewards[None], frequencies, self.discount)
                psi = self.predict(params, inputs.tuning, features, actions, frequencies, key=key if dropout else None)
                wse += weighted_squared_error(psi[None], target) / len(sequences)
                scs += spectral_cosine_loss(psi[None], target) / len(sequences)
            return self.squared_weight * wse + self.cosine_weight * scs, {"wse": wse, "scs": scs}

        samples = (batch.actions, batch.rewards, jax.random.split(dropout_key, len(batch.rewards)))
        size = batching.chunk_size(len(batch.rewards), self.frequencies, inputs.tuning.chunk_rows)
        return batching.masked_mean(sample_loss, params, inputs.features, samples, batch.complete, size)

    def diagnostics(self, params: Tree, state: Tree, inputs: Inputs, key: jax.Array) -> Metrics:
        """WSE with each sample's own Φ and with another's. If they are equal, the predictor ignores the encoder."""

        def wse(features: jax.Array) -> jax.Array:
            return self.loss(params, state, inputs._replace(features=features), key, dropout=False)[1]["wse"]

        matched, shuffled = jax.lax.map(wse, jnp.stack([inputs.features, jnp.roll(inputs.features, 1, axis=0)]))
        return {"wse_matched": matched, "wse_shuffled": shuffled} | self._distribution.diagnostics(params)

    @property
    def _distribution(self) -> Gaussian:
        return Gaussian(self.length, self.gaussian, tied=self.summed)

    def _sequences(self, actions: jax.Array, frequencies: jax.Array) -> list[tuple[jax.Array, jax.Array]]:
        """The whole window, and its beginnings if asked. Zero frequencies leave the later rewards out of the phase."""
        kept = [jnp.arange(self.length) < length for length in range(1, self.length) if self.every_length]
        return [*((actions * each[:, None], frequencies * each) for each in kept), (actions, frequencies)]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Cresp(Spectral):
    """Section 5.2: Ψ is an MLP."""

    hidden: int = setting(COUNT)

    def predictor(self, tuning: Tuning) -> nn.Module:
        return MLPPredictor(self.hidden, tuning)


@dataclasses.dataclass(frozen=True, kw_only=True)
class WithTransformer(Objective):
    """The settings of an objective whose Ψ is a transformer."""

    width: int = setting(Range(2))
    blocks: int = setting(Range(2))
    heads: int = setting(COUNT)
    dropout: float = setting(Range(0.0, 1.0, below=True))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads:
            raise SettingError(f"auxiliary.heads={self.heads} must divide auxiliary.width={self.width}.")

    def predictor(self, tuning: Tuning, outputs: int = 1) -> nn.Module:
        return TransformerPredictor(self.width, self.blocks, self.heads, self.dropout, tuning, outputs)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CrespT(WithTransformer, Spectral):
    """Section 5.3: Ψ is a transformer."""
