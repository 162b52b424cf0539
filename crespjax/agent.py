"""The networks wired together, as functions of one dictionary of parameters."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from crespjax import augment
from crespjax.batch import Batch
from crespjax.networks.actor import Actor, SquashedGaussian
from crespjax.networks.critic import Critics
from crespjax.networks.encoder import Convolutions, Projection
from crespjax.networks.tuning import Tuning

Params = dict[str, Any]  # By part: "convolutions", "critic_projection", "critics", "actor_projection", "actor", ...


class Agent:
    """The convolutions are shared. Φ is the convolutions followed by the actor's projection."""

    def __init__(self, config: ConfigDict, action_size: int, tuning: Tuning) -> None:
        network = config.network
        self.action_size, self.tuning = action_size, tuning
        self._augment = config.augment
        self._shift = augment.RandomShift(config.augment.padding, config.augment.views, config.augment.share_pass)
        self._policy_projection = "critic_projection" if network.shared_projection else "actor_projection"
        self.encoder_parts = ["convolutions", self._policy_projection]
        self.policy_parts = [*self.encoder_parts, "actor"]
        self._modules: dict[str, Any] = {
            "convolutions": Convolutions(network.convolutions, network.filters, tuning),
            "critic_projection": Projection(network.features, tuning),
            self._policy_projection: Projection(network.features, tuning),
            "critics": Critics(network.hidden, network.hidden_layers),
            "actor": Actor(action_size, network.hidden, network.hidden_layers, tuple(network.log_std_bounds)),
        }

    def init(self, key: jax.Array, observations: jax.Array) -> Params:
        keys = dict(zip(self._modules, jax.random.split(key, len(self._modules)), strict=True))
        params = {}

        def create(part: str, *inputs: jax.Array) -> Any:
            outputs, params[part] = self._modules[part].init_with_output(keys[part], *inputs)
            return outputs

        maps = create("convolutions", observations)
        create("critic_projection", maps)
        features = create(self._policy_projection, maps)
        create("critics", features, create("actor", features).mode())
        return params

    def views(self, params: Params, observations: jax.Array, key: jax.Array) -> list[jax.Array]:
        """The feature maps of each randomly shifted view."""
        return self._shift.feature_maps(functools.partial(self._apply, "convolutions", params), observations, key)

    def strong_views(self, params: Params, batch: Batch, key: jax.Array) -> list[jax.Array]:
        """The feature maps of the same views after the strong augmentation, if there is one."""
        if self._augment.strong == "none":
            return []
        views = self._shift.images(batch.observation, key)
        if self._augment.strong == "overlay":
            assert batch.overlay is not None
            views = [augment.overlay(view, batch.overlay, self._augment.overlay_weight) for view in views]
        else:
            views = [augment.random_convolution(view, jax.random.fold_in(key, 2 + n)) for n, view in enumerate(views)]
        return [self._apply("convolutions", params, view) for view in views]

    def features(self, params: Params, maps: jax.Array) -> jax.Array:
        """The end of Φ, which the actor and the auxiliary objective read."""
        return self._apply(self._policy_projection, params, maps)

    def encode(self, params: Params, observations: jax.Array) -> jax.Array:
        """Φ of observations as they are."""
        return self.features(params, self._apply("convolutions", params, observations))

    def encode_view(self, params: Params, observations: jax.Array, key: jax.Array) -> jax.Array:
        """Φ of one randomly shifted view."""
        convolve = functools.partial(self._apply, "convolutions", params)
        (maps,) = dataclasses.replace(self._shift, views=1).feature_maps(convolve, observations, key)
        return self.features(params, maps)

    def policy(self, params: Params, features: jax.Array) -> SquashedGaussian:
        return self._apply("actor", params, features)

    def values(self, params: Params, views: list[jax.Array], actions: jax.Array) -> jax.Array:
        """Both critics on each view: [V, 2, B]."""
        features = jnp.stack([self._apply("critic_projection", params, maps) for maps in views])
        return self._apply("critics", params, features, actions)

    def _apply(self, part: str, params: Params, *inputs: jax.Array) -> Any:
        return self._modules[part].apply(params[part], *inputs)
