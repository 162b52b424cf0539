"""CRESP and CRESP-T: predict the characteristic function of the next T rewards from Φ(o) and the next T actions."""

import abc
import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp

from crespjax.auxiliary.objective import Inputs, Objective, setting
from crespjax.errors import SettingError
from crespjax.losses.spectral import characteristic_target, spectral_cosine_loss, weighted_squared_error
from crespjax.networks.frequencies import Gaussian
from crespjax.networks.mlp_predictor import MLPPredictor
from crespjax.networks.transformer_predictor import TransformerPredictor
from crespjax.settings.rules import COUNT, POSITIVE, SHARE, WEIGHT, WIDTH, Range
from crespjax.types import Metrics, Tree

OUTPUTS = {"linear": lambda x: x, "cos": jnp.cos, "mod": lambda x: jnp.fmod(x, 1)}  # Section 6.6.1.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Spectral(Objective):
    """Eq. 9: WSE + λ·SCS."""

    frequencies: int = setting(WIDTH, "κ, the frequencies ω drawn for each update.")
    discount: float = setting(SHARE, "γ in the phase ⟨ω, r⟩.")
    cosine_weight: float = setting(WEIGHT, "λ in WSE + λ·SCS.")
    spread: float = setting(POSITIVE, "The standard deviation of ω.", 1.0)
    per_window: bool = setting(bool, "Each window draws its own frequencies, instead of the batch sharing them.", False)
    # The paper's ablations.
    squared_weight: float = setting(WEIGHT, "The weight of WSE. 0 leaves SCS alone.", 1.0)
    output: str = setting(tuple(OUTPUTS), "Ψ's last activation.", "linear")
    every_length: bool = setting(bool, "Average the loss over the lengths 1 to T.", False)
    summed: bool = setting(bool, "Use one frequency for all T rewards, and so model their sum.", False)
    gaussian: str = setting(
        ("standard", "min", "max"), "ω's distribution learns to lower or raise the loss.", "standard"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.squared_weight or self.cosine_weight):
            raise SettingError("auxiliary.squared_weight and auxiliary.cosine_weight are both 0. Use the drq config.")

    @abc.abstractmethod
    def predictor(self, dtype: str) -> nn.Module:
        """Ψ."""

    def initial_params(self, key: jax.Array, inputs: Inputs) -> Tree:
        frequencies = jnp.zeros((self.frequencies, self.length))
        params = self.predictor(inputs.dtype).init(key, inputs.features[0], inputs.batch.actions[0], frequencies)
        return {**params, **self._distribution.initial_params()}

    def predict(self, params: Tree, dtype: str, *inputs: jax.Array, key: jax.Array | None = None) -> jax.Array:
        """One sample's features [D], actions [T, A] and frequencies [K, T] -> ψ [K, 2]. A key turns dropout on."""
        rngs = {} if key is None else {"dropout": key}
        return OUTPUTS[self.output](self.predictor(dtype).apply(params, *inputs, rngs=rngs))

    def loss(
        self, params: Tree, state: Tree, inputs: Inputs, key: jax.Array, dropout: bool = True
    ) -> tuple[jax.Array, Metrics]:
        batch, (frequency_key, dropout_key) = inputs.batch, jax.random.split(key)
        count = len(batch.rewards)
        shape = (count, self.frequencies) if self.per_window else (self.frequencies,)
        noise = self._distribution.noise(frequency_key, *shape)

        def window_loss(params: Tree, features: jax.Array, window: Tree) -> tuple[jax.Array, Metrics]:
            actions, rewards, number, key = window
            omega = self._distribution.frequencies(params, noise[number] if self.per_window else noise)
            wse = scs = jnp.zeros(())
            sequences = self._sequences(actions, omega)
            for actions, omega in sequences:
                phi = characteristic_target(rewards[None], omega, self.discount)
                psi = self.predict(params, inputs.dtype, features, actions, omega, key=key if dropout else None)
                wse += weighted_squared_error(psi[None], phi) / len(sequences)
                scs += spectral_cosine_loss(psi[None], phi) / len(sequences)
            return self.squared_weight * wse + self.cosine_weight * scs, {"wse": wse, "scs": scs}

        windows = (batch.actions, batch.rewards, jnp.arange(count), jax.random.split(dropout_key, count))
        return inputs.mean_over_windows(window_loss, params, windows, rows=self.frequencies)

    def diagnostics(self, params: Tree, state: Tree, inputs: Inputs, key: jax.Array) -> Metrics:
        """WSE with each sample's own Φ and with another's. If they are equal, the predictor ignores the encoder."""

        def wse(features: jax.Array) -> jax.Array:
            return self.loss(params, state, inputs._replace(features=features), key, dropout=False)[1]["wse"]

        matched, shuffled = jax.lax.map(wse, jnp.stack([inputs.features, jnp.roll(inputs.features, 1, axis=0)]))
        return {"wse_matched": matched, "wse_shuffled": shuffled} | self._distribution.diagnostics(params)

    @property
    def _distribution(self) -> Gaussian:
        return Gaussian(self.length, self.gaussian, tied=self.summed, spread=self.spread)

    def _sequences(self, actions: jax.Array, frequencies: jax.Array) -> list[tuple[jax.Array, jax.Array]]:
        """The whole window, and its beginnings if asked. Zero frequencies leave the later rewards out of the phase."""
        kept = [jnp.arange(self.length) < length for length in range(1, self.length) if self.every_length]
        return [*((actions * each[:, None], frequencies * each) for each in kept), (actions, frequencies)]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Cresp(Spectral):
    """Section 5.2: Ψ is an MLP."""

    hidden: int = setting(WIDTH, "Units in each hidden layer.")

    def predictor(self, dtype: str) -> nn.Module:
        return MLPPredictor(self.hidden, dtype)


@dataclasses.dataclass(frozen=True, kw_only=True)
class WithTransformer(Objective):
    """The settings of an objective whose Ψ is a transformer."""

    width: int = setting(Range(2, 1024), "Of a token of the transformer.")
    blocks: int = setting(Range(2, 64), "Of the transformer. The last two stand side by side, for cos and sin.")
    heads: int = setting(COUNT, "Of attention.")
    dropout: float = setting(Range(0.0, 1.0, below=True), "On embeddings, attention weights and residual branches.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads:
            raise SettingError(f"auxiliary.heads={self.heads} must divide auxiliary.width={self.width}.")

    def predictor(self, dtype: str, outputs: int = 1) -> nn.Module:
        return TransformerPredictor(self.width, self.blocks, self.heads, self.dropout, dtype, outputs)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CrespT(WithTransformer, Spectral):
    """Section 5.3: Ψ is a transformer."""
