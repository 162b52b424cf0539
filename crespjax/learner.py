"""One seed's learner as pure functions: SAC with DrQ's views, plus an auxiliary objective (Algorithm 1)."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from ml_collections import ConfigDict

from crespjax.agent import Agent, Params
from crespjax.auxiliary import Inputs, make_objective
from crespjax.batch import Batch
from crespjax.losses import sac
from crespjax.networks.batching import Metrics, Tree
from crespjax.networks.tuning import Tuning

Views = list[jax.Array]  # The feature maps of each view of a batch.
Loss = Callable[[Params, Views], tuple[jax.Array, Metrics]]


class State(NamedTuple):
    """Everything that an update reads and writes."""

    params: Params
    target: Params  # Slow copies of the parts that compute the critic's target.
    optimizers: dict[str, optax.OptState]  # By loss.
    auxiliary: Tree  # The objective's own state.
    key: jax.Array  # Constant: each update folds its number in.
    updates: jax.Array


class Learner:
    """`init` and `update`, ready for `jax.jit` and `jax.vmap`."""

    def __init__(self, config: ConfigDict, action_size: int, tuning: Tuning) -> None:
        self.settings = settings = config.learner
        self.agent = agent = Agent(config, action_size, tuning)
        self._sources = config.env.num_sources
        self.objective = make_objective(config.auxiliary.to_dict())
        self.target_parts = ["critic_projection", "critics"] + ["convolutions"] * settings.target_convolutions
        # Each loss has its own Adam and moves only its own parts. Under one Adam the critic drowns the auxiliary loss.
        self.parts = {
            "critic": ["convolutions", "critic_projection", "critics"],
            "actor": ["actor"] if config.network.shared_projection else ["actor", "actor_projection"],
            "temperature": ["log_temperature"],
        }
        self.optimizers = {
            "critic": optax.adam(settings.learning_rate),
            "actor": _every(settings.actor_every, optax.adam(settings.learning_rate)),
            "temperature": _every(settings.actor_every, optax.adam(settings.temperature_learning_rate, b1=0.5)),
        }
        if self.objective:
            self.parts["auxiliary"] = [*agent.encoder_parts, "auxiliary"]
            self.optimizers["auxiliary"] = self.objective.optimizer()

    def init(self, parameter_key: jax.Array, update_key: jax.Array, batch: Batch) -> State:
        """A fresh state. Only the shapes of `batch` matter."""
        agent_key, auxiliary_key = jax.random.split(parameter_key)
        params = self.agent.init(agent_key, batch.observation[:1])
        params["log_temperature"] = jnp.log(jnp.float32(self.settings.initial_temperature))
        auxiliary = ()
        if self.objective:
            inputs = self._inputs(params, self.agent.views(params, batch.observation, auxiliary_key), batch)
            params["auxiliary"] = self.objective.initial_params(auxiliary_key, inputs)
            auxiliary = self.objective.initial_state(inputs.encoder)
        optimizers = {name: self.optimizers[name].init(_pick(params, parts)) for name, parts in self.parts.items()}
        return State(params, _pick(params, self.target_parts), optimizers, auxiliary, update_key, jnp.int32(0))

    def update(self, state: State, batch: Batch) -> tuple[State, Metrics]:
        """One gradient step on every loss, then the slow copies."""
        gradients, metrics = self.gradients(state, batch)
        params, optimizers = dict(state.params), {}
        for name, parts in self.parts.items():
            own = _pick(params, parts)
            steps, optimizers[name] = self.optimizers[name].update(gradients[name], state.optimizers[name], own)
            params |= optax.apply_updates(own, steps)
            if "convolutions" in parts:
                metrics[f"{name}_step_size"] = _root_mean_square(steps["convolutions"])

        updates = state.updates + 1
        rate = jnp.where(updates % self.settings.target_every == 0, self.settings.target_rate, 0)
        target = optax.incremental_update(_pick(params, self.target_parts), state.target, rate)
        auxiliary = self.objective.next_state(state.auxiliary, self._encoder(params)) if self.objective else ()
        return State(params, target, optimizers, auxiliary, state.key, updates), metrics

    def gradients(self, state: State, batch: Batch) -> tuple[dict[str, Params], Metrics]:
        """Each loss's gradient for its own parts. One forward pass of the convolutions serves them all."""
        params = state.params
        view_key, target_key, actor_key, auxiliary_key = jax.random.split(
            jax.random.fold_in(state.key, state.updates), 4
        )
        views, pull_back = jax.vjp(
            lambda weights: self.agent.views({"convolutions": weights}, batch.observation, view_key),
            params["convolutions"],
        )
        gradients, metrics = {}, {}

        def differentiate(name: str, loss: Loss) -> None:
            (value, extra), (gradient, of_views) = jax.value_and_grad(
                lambda own, views: loss(params | own, views), (0, 1), has_aux=True
            )(_pick(params, self.parts[name]), views)
            if "convolutions" in gradient:
                gradient["convolutions"] = optax.tree.add(gradient["convolutions"], *pull_back(of_views))
            gradients[name] = gradient
            metrics.update({f"{name}_loss": value, **extra})

        target = self._target(state, batch, target_key)
        differentiate("critic", functools.partial(self._critic_loss, batch, target, view_key))
        differentiate("actor", functools.partial(self._actor_loss, actor_key))
        differentiate("temperature", functools.partial(self._temperature_loss, metrics["entropy"]))
        if self.objective:
            differentiate("auxiliary", functools.partial(self._auxiliary_loss, state, batch, auxiliary_key))
        return gradients, metrics

    def diagnostics(self, state: State, batch: Batch) -> Metrics:
        """Signs of a collapsed encoder or a dead auxiliary task."""
        view_key, key = jax.random.split(jax.random.fold_in(state.key, ~state.updates))
        inputs = self._inputs(state.params, self.agent.views(state.params, batch.observation, view_key), batch)
        metrics = {
            "feature_spread": inputs.features.std(axis=0).mean(),
            "saturated_share": (jnp.abs(inputs.features) > 0.99).mean(),
        }
        if self.objective:
            metrics |= self.objective.diagnostics(state.params["auxiliary"], state.auxiliary, inputs, key)
        return metrics

    def _target(self, state: State, batch: Batch, key: jax.Array) -> jax.Array:
        view_key, action_key = jax.random.split(key)
        agent, online, slow = self.agent, state.params, state.params | state.target
        views = agent.views(online, batch.next_observation, view_key)
        features = jnp.stack([agent.features(online, view) for view in views])
        actions, log_prob = agent.policy(online, features).sample(action_key)
        if "convolutions" in state.target:
            views = agent.views(slow, batch.next_observation, view_key)
        discount = jnp.where(batch.terminal, 0, self.settings.discount)
        temperature = jnp.exp(online["log_temperature"])
        return sac.soft_target(batch.rewards[:, 0], discount, agent.values(slow, views, actions), log_prob, temperature)

    def _critic_loss(
        self, batch: Batch, target: jax.Array, view_key: jax.Array, params: Params, views: Views
    ) -> tuple[jax.Array, Metrics]:
        # Strongly augmented views regress on the same target, which makes the loss SVEA's F + R.
        views = views + self.agent.strong_views(params, batch, view_key)
        values = self.agent.values(params, views, batch.actions[:, 0])
        return sac.critic_loss(values, target), {"q_value": values.mean()}

    def _actor_loss(self, key: jax.Array, params: Params, views: Views) -> tuple[jax.Array, Metrics]:
        actions, log_prob = self.agent.policy(params, self.agent.features(params, views[0])).sample(key)
        values = self.agent.values(params, views[:1], actions)[0]
        return sac.actor_loss(values, log_prob, jnp.exp(params["log_temperature"])), {"entropy": -log_prob.mean()}

    def _temperature_loss(self, entropy: jax.Array, params: Params, views: Views) -> tuple[jax.Array, Metrics]:
        loss = sac.temperature_loss(params["log_temperature"], entropy, target_entropy=-self.agent.action_size)
        return loss, {"temperature": jnp.exp(params["log_temperature"])}

    def _auxiliary_loss(
        self, state: State, batch: Batch, key: jax.Array, params: Params, views: Views
    ) -> tuple[jax.Array, Metrics]:
        assert self.objective
        return self.objective.loss(params["auxiliary"], state.auxiliary, self._inputs(params, views, batch), key)

    def _inputs(self, params: Params, views: Views, batch: Batch) -> Inputs:
        agent = self.agent
        features = [agent.features(params, view) for view in views]
        return Inputs(
            features[0], batch, self._encoder(params), agent.encode_view, agent.tuning, features, self._sources
        )

    def _encoder(self, params: Params) -> Params:
        return _pick(params, self.agent.encoder_parts)


def _pick(params: Params, parts: list[str]) -> Params:
    return {part: params[part] for part in parts}


def _every(period: int, optimizer: optax.GradientTransformation) -> optax.GradientTransformation:
    return optimizer if period == 1 else optax.conditionally_mask(optimizer, lambda step: step % period == 0)


def _root_mean_square(tree: Tree) -> jax.Array:
    return optax.tree.norm(tree) / optax.tree.size(tree) ** 0.5
