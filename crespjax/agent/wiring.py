"""The networks wired together, as functions of one dictionary of parameters."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from crespjax.agent.shifts import RandomShift
from crespjax.errors import SettingError
from crespjax.fast.tuning import Tuning
from crespjax.networks.actor import Actor, SquashedGaussian
from crespjax.networks.critic import Critics
from crespjax.networks.encoders import ConvolutionStack, Projection, make_encoder
from crespjax.types import Params


def policy_projection(config: ConfigDict) -> str:
    """The part of the parameters that ends Φ."""
    return "critic_projection" if config.network.shared_projection else "actor_projection"


class Agent:
    """The encoder is shared. Φ is the encoder followed by the actor's projection."""

    def __init__(self, config: ConfigDict, action_size: int, tuning: Tuning) -> None:
        network, augment = config.network, config.augment
        self.action_size, self.tuning = action_size, tuning
        self.encoder = make_encoder(network.to_dict(), tuning)
        stride = getattr(self.encoder, "shift_stride", None) if augment.share_pass else None
        self.shift = RandomShift(augment.padding, augment.views, stride)
        self._policy_projection = policy_projection(config)
        self.encoder_parts = ["convolutions", self._policy_projection]
        self.policy_parts = [*self.encoder_parts, "actor"]
        sizes, normalized = (network.hidden, network.hidden_layers), network.normalize_heads
        self._modules: dict[str, Any] = {
            "convolutions": self.encoder,
            "critic_projection": Projection(network.features, tuning.dtype),
            self._policy_projection: Projection(network.features, tuning.dtype),
            "critics": Critics(*sizes, normalized, network.action_features, network.value_scale),
            "actor": Actor(action_size, *sizes, tuple(network.log_std_bounds), normalized),
        }

    def init(self, key: jax.Array, observations: jax.Array) -> Params:
        keys = dict(zip(self._modules, jax.random.split(key, len(self._modules)), strict=True))
        params = {}

        def create(part: str, *inputs: jax.Array) -> Any:
            outputs, params[part] = self._modules[part].init_with_output(keys[part], *inputs)
            return outputs

        maps = create("convolutions", self._pixels(observations))
        if others := sorted(params["convolutions"].keys() - {"params"}):  # Adam would train them as parameters.
            raise SettingError(f"network.encoder keeps {others[0]}, and an encoder may have parameters only.")
        create("critic_projection", maps)
        features = create(self._policy_projection, maps)
        create("critics", features, create("actor", features).mode())
        return params

    def maps(self, params: Params, observations: jax.Array) -> jax.Array:
        """The encoder's output."""
        return self._apply("convolutions", params, self._pixels(observations))

    def views(self, params: Params, observations: jax.Array, key: jax.Array) -> list[jax.Array]:
        """The encoder's output for each randomly shifted view."""
        return self.shift.feature_maps(functools.partial(self.maps, params), observations, key)

    def features(self, params: Params, maps: jax.Array) -> jax.Array:
        """The end of Φ, which the actor and the auxiliary objective read."""
        return self._apply(self._policy_projection, params, maps)

    def encode(self, params: Params, observations: jax.Array) -> jax.Array:
        """Φ of observations as they are."""
        return self.features(params, self.maps(params, observations))

    def encode_view(self, params: Params, observations: jax.Array, key: jax.Array) -> jax.Array:
        """Φ of one randomly shifted view."""
        (view,) = dataclasses.replace(self.shift, views=1).images(observations, key)
        return self.encode(params, view)

    def policy(self, params: Params, features: jax.Array) -> SquashedGaussian:
        return self._apply("actor", params, features)

    def critic_features(self, params: Params, views: list[jax.Array]) -> jax.Array:
        """What the critics read of each view: [V, B, D]."""
        return jnp.stack([self._apply("critic_projection", params, maps) for maps in views])

    def values(self, params: Params, features: jax.Array, actions: jax.Array) -> jax.Array:
        """Both critics on each view's `critic_features`: [V, 2, B]."""
        return self._apply("critics", params, features, actions)

    def _pixels(self, observations: jax.Array) -> jax.Array:
        return observations if isinstance(self.encoder, ConvolutionStack) else observations.astype(jnp.float32)

    def _apply(self, part: str, params: Params, *inputs: jax.Array) -> Any:
        return self._modules[part].apply(params[part], *inputs)
