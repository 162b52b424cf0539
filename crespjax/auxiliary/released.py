"""CRESP-T as its authors released it: an ensemble of output heads, a contrastive term, and a learned mean for ω."""

import dataclasses

import jax
import jax.numpy as jnp
import optax

from crespjax.auxiliary.objective import Inputs, setting
from crespjax.auxiliary.spectral import WithTransformer
from crespjax.losses.released import released_loss, released_target
from crespjax.networks.frequencies import Gaussian
from crespjax.settings.rules import COUNT, DEPTH, POSITIVE, SHARE, WIDTH, Range, check
from crespjax.types import Metrics, Tree


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReleasedCrespT(WithTransformer):
    """The loss is summed over the views."""

    frequencies: int = setting(Range(2, WIDTH.high), "κ, the frequencies ω drawn for each update.")
    discount: float = setting(SHARE, "γ in the phase ⟨ω, r⟩.")
    ensemble: int = setting(DEPTH, "Output heads.")
    elite: int = setting(COUNT, "The best heads, which alone are trained.")
    temperature: float = setting(POSITIVE, "Of InfoNCE.")

    def __post_init__(self) -> None:
        super().__post_init__()
        check("auxiliary.elite", self.elite, Range(1, self.ensemble))

    def initial_params(self, key: jax.Array, inputs: Inputs) -> Tree:
        predictor, frequencies = self.predictor(inputs.dtype, self.ensemble), jnp.zeros((1, self.length))
        params = predictor.init(key, inputs.features[0], inputs.batch.actions[0], frequencies)
        return {**params, **self._distribution.initial_params()}

    def loss(self, params: Tree, state: Tree, inputs: Inputs, key: jax.Array) -> tuple[jax.Array, Metrics]:
        batch, views = inputs.batch, jnp.stack(inputs.views)
        frequency_key, dropout_key = jax.random.split(key)
        frequencies = self._distribution.frequencies(params, self._distribution.noise(frequency_key, self.frequencies))
        target = released_target(batch.rewards, frequencies, self.discount)

        def predict(features: jax.Array, actions: jax.Array, key: jax.Array) -> jax.Array:
            predictor = self.predictor(inputs.dtype, self.ensemble)
            outputs = predictor.apply(params, features, actions, frequencies, rngs={"dropout": key})
            return jnp.moveaxis(jnp.reshape(jnp.asarray(outputs), (-1, 2, self.ensemble)), -1, 0)

        def view_terms(features: jax.Array, keys: jax.Array) -> Metrics:
            predictions = jax.vmap(predict, out_axes=1)(features, batch.actions, keys)
            return released_loss(predictions, target, batch.complete, self.elite, self.temperature)

        terms = jax.tree.map(jnp.sum, jax.vmap(view_terms)(views, jax.random.split(dropout_key, views.shape[:2])))
        return jnp.asarray(sum(terms.values())), terms

    def diagnostics(self, params: Tree, state: Tree, inputs: Inputs, key: jax.Array) -> Metrics:
        return self._distribution.diagnostics(params)

    def optimizer(self) -> optax.GradientTransformation:
        return optax.adam(self.learning_rate, b2=0.95)

    @property
    def _distribution(self) -> Gaussian:
        return Gaussian(self.length, "min", learns_spread=False)
