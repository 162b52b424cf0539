"""One seed's learner as pure functions: SAC with DrQ's views, plus an auxiliary objective (Algorithm 1)."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from ml_collections import ConfigDict

from crespjax.agent.augmentations import Augmentation
from crespjax.agent.optimizers import make_optimizers
from crespjax.agent.wiring import Agent
from crespjax.auxiliary import Inputs, make_objective
from crespjax.errors import SettingError
from crespjax.fast.shared_pass import evaluated_once
from crespjax.fast.tuning import Tuning
from crespjax.losses import sac
from crespjax.losses.balance import balanced_copies
from crespjax.losses.dynamics import dynamics_loss
from crespjax.networks.layers import MLP
from crespjax.types import Batch, Lookahead, Metrics, Params, Tree

Views = list[jax.Array]  # The encoder's output for each view of a batch.
Loss = Callable[[Params, Views], tuple[jax.Array, Metrics]]

Sample = Callable[[Params], tuple[jax.Array, jax.Array]]  # The policy's actions, and their log-probabilities.
LOSSES = ("critic_loss", "actor_loss", "temperature_loss", "auxiliary_loss", "dynamics_loss")
TAKEN_NAMES = {*LOSSES, "q_value", "entropy", "temperature", "feature_spread", "saturated_share", "train_return"}
TAKEN_NAMES |= {"seed", "env_step", "updates", "seconds", "critic_step_size", "auxiliary_step_size"}


class State(NamedTuple):
    """Everything that an update reads and writes."""

    params: Params
    target: Params  # Slow copies of the parts that compute the critic's target.
    optimizers: dict[str, optax.OptState]  # By loss.
    auxiliary: Tree  # The objective's own state.
    key: jax.Array  # Constant: each update folds its number in.
    updates: jax.Array


class Target(NamedTuple):
    """What the slow networks make of the observation n steps on."""

    value: jax.Array  # [B], with the rewards on the way.
    features: jax.Array  # [B, D].


class Learner:
    """`init` and `update`, ready for `jax.jit` and `jax.vmap`."""

    def __init__(self, config: ConfigDict, action_size: int, tuning: Tuning) -> None:
        self.settings = settings = config.learner
        self.agent = agent = Agent(config, action_size, tuning)
        self.augmentation, self._in_place = Augmentation(config.augment.to_dict()), config.augment.in_place
        self.objective = make_objective(config.auxiliary.to_dict())
        self._sources, self._shift_target = config.env.num_sources, config.augment.shift_target
        self.target_parts = ["critic_projection", "critics"] + ["convolutions"] * settings.target_convolutions
        # Each loss has its own optimiser and moves only its own parts.
        self.parts = {
            "critic": ["convolutions", "critic_projection", "critics"],
            "actor": ["actor"] if config.network.shared_projection else ["actor", "actor_projection"],
            "temperature": ["log_temperature"],
        }
        self.optimizers = make_optimizers(settings)
        self._dynamics = MLP(config.network.hidden, 1, config.network.features) if settings.dynamics_share else None
        self.parts["critic"] += ["dynamics"] * bool(self._dynamics)
        # Under one Adam the critic drowns the auxiliary loss, unless their gradients are balanced.
        self._joined = bool(self.objective and settings.auxiliary_share)
        if self._joined:
            self.parts["critic"].append("auxiliary")
        elif self.objective:
            self.parts["auxiliary"] = [*agent.encoder_parts, "auxiliary"]
            self.optimizers["auxiliary"] = self.objective.optimizer()
        frozen = agent.encoder_parts if config.network.freeze_encoder else []
        self.parts = {name: [part for part in parts if part not in frozen] for name, parts in self.parts.items()}

    def init(self, parameter_key: jax.Array, update_key: jax.Array, batch: Batch, given: Params | None = None) -> State:
        """A fresh state, in which the parts `given` replace random ones. Only the shapes of `batch` matter."""
        agent_key, auxiliary_key = jax.random.split(parameter_key)
        params = self.agent.init(agent_key, batch.observation[:1])
        params["log_temperature"] = jnp.log(jnp.float32(self.settings.initial_temperature))
        if self.objective:
            inputs = self._clean_inputs(params, batch, auxiliary_key)
            params["auxiliary"] = self.objective.initial_params(auxiliary_key, inputs)
        if self._dynamics:
            features = self.agent.encode(params, batch.observation)
            params["dynamics"] = self._dynamics.init(jax.random.fold_in(agent_key, 1), _with_actions(features, batch))
        params |= given or {}
        auxiliary = self.objective.initial_state(self._encoder(params)) if self.objective else ()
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
        """Each loss's gradient for its own parts, all at the same parameters and on the same views."""
        view_key, target_key, actor_key, auxiliary_key = jax.random.split(
            jax.random.fold_in(state.key, state.updates), 4
        )
        views = evaluated_once(functools.partial(self._views, batch, view_key), state.params["convolutions"])
        first_view = views(state.params["convolutions"])[0]
        sample = evaluated_once(functools.partial(self._sample, actor_key, first_view), state.params)
        target = self._target(state, batch, target_key)
        auxiliary_loss = functools.partial(self._auxiliary_loss, state, batch, auxiliary_key)
        losses: dict[str, Loss] = {
            "critic": functools.partial(self._critic_loss, batch, target, view_key, auxiliary_loss),
            "actor": functools.partial(self._actor_loss, sample),
            "temperature": functools.partial(self._temperature_loss, sample),
            "auxiliary": lambda params, views: auxiliary_loss(params, self._features(params, views)),
        }

        def loss(own: Params, name: str) -> tuple[jax.Array, Metrics]:
            params = state.params | own
            return losses[name](params, views(params["convolutions"]))

        gradients = {}
        metrics: Metrics = {}
        for name, parts in self.parts.items():
            gradients[name], scalars = jax.grad(loss, has_aux=True)(_pick(state.params, parts), name)
            metrics |= scalars
        return gradients, metrics

    def diagnostics(self, state: State, batch: Batch) -> Metrics:
        """Signs of a collapsed encoder or a dead auxiliary task."""
        view_key, key = jax.random.split(jax.random.fold_in(state.key, ~state.updates))
        inputs = self._clean_inputs(state.params, batch, view_key)
        metrics = {
            "feature_spread": inputs.features.std(axis=0).mean(),
            "saturated_share": (jnp.abs(inputs.features) > 0.99).mean(),
        }
        if self.objective:
            metrics |= _own_names(self.objective.diagnostics(state.params["auxiliary"], state.auxiliary, inputs, key))
        return metrics

    def _views(self, batch: Batch, key: jax.Array, weights: Tree) -> Views:
        """What every loss reads: shifted views, in which the strong augmentation may replace the first samples."""
        params = {"convolutions": weights}
        if not (self.augmentation and self._in_place):
            return self.agent.views(params, batch.observation, key)
        count = max(round(self._in_place * len(batch.observation)), 1)
        views = self.agent.shift.images(batch.observation, key)
        halves = zip(self._augmented(views, batch, key, count), views, strict=True)
        return [self.agent.maps(params, jnp.concatenate([strong, clean[count:]])) for strong, clean in halves]

    def _augmented(self, views: Views, batch: Batch, key: jax.Array, count: int | None = None) -> list[jax.Array]:
        """The first `count` images of each shifted view, after the strong augmentation."""
        keys = (jax.random.fold_in(key, 2 + number) for number in range(len(views)))
        return [self.augmentation(own, view[:count], batch.overlay) for own, view in zip(keys, views, strict=True)]

    def _target(self, state: State, batch: Batch, key: jax.Array) -> Target:
        view_key, action_key = jax.random.split(key)
        agent, online, slow, ahead = self.agent, state.params, state.params | state.target, _lookahead(batch)

        def encoded(params: Params) -> Views:
            if self._shift_target:
                return agent.views(params, ahead.observation, view_key)
            return [agent.maps(params, ahead.observation)]

        acting = slow if self.settings.target_acts else online
        views = encoded(acting)
        actions, log_prob = agent.policy(online, jnp.stack(self._features(acting, views))).sample(action_key)
        if "convolutions" in state.target and acting is online:
            views = encoded(slow)
        features = agent.critic_features(slow, views)
        values, temperature = agent.values(slow, features, actions), jnp.exp(online["log_temperature"])
        reward, discount = sac.n_step_return(ahead.rewards, ahead.steps, ahead.terminal, self.settings.discount)
        return Target(sac.soft_target(reward, discount, values, log_prob, temperature), features[0])

    def _critic_loss(
        self, batch: Batch, target: Target, view_key: jax.Array, auxiliary_loss: Loss, params: Params, views: Views
    ) -> tuple[jax.Array, Metrics]:
        """With the losses whose gradients join the critic's at its features."""
        strong = []
        if self.augmentation and not self._in_place:  # They regress on the same target, which is SVEA's F + R.
            shifted = self.agent.shift.images(batch.observation, view_key)
            strong = [self.agent.maps(params, images) for images in self._augmented(shifted, batch, view_key)]
        joined: list[tuple[float, Loss]] = [(self.settings.auxiliary_share, auxiliary_loss)] * self._joined
        if self._dynamics:
            joined.append((self.settings.dynamics_share, functools.partial(self._dynamics_loss, batch, target)))
        features, *copies = balanced_copies(
            self.agent.critic_features(params, views + strong), tuple(share for share, _ in joined)
        )
        values = self.agent.values(params, features, batch.actions[:, 0])
        total = sac.critic_loss(values, target.value, self.settings.huber_delta)
        metrics = {"critic_loss": total, "q_value": values.mean()}
        for (_, other_loss), copy in zip(joined, copies, strict=True):
            loss, scalars = other_loss(params, list(copy[: len(views)]))
            total, metrics = total + loss, metrics | scalars
        return total, metrics

    def _dynamics_loss(
        self, batch: Batch, target: Target, params: Params, features: list[jax.Array]
    ) -> tuple[jax.Array, Metrics]:
        assert self._dynamics
        prediction: Any = self._dynamics.apply(params["dynamics"], _with_actions(features[0], batch))
        loss = dynamics_loss(prediction, target.features)
        return loss, {"dynamics_loss": loss}

    def _actor_loss(self, sample: Sample, params: Params, views: Views) -> tuple[jax.Array, Metrics]:
        actions, log_prob = sample(params)
        (values,) = self.agent.values(params, self.agent.critic_features(params, views[:1]), actions)
        temperature = jnp.exp(params["log_temperature"])
        loss = sac.actor_loss(values, log_prob, temperature, pessimistic=self.settings.actor_value == "min")
        return loss, {"actor_loss": loss}

    def _temperature_loss(self, sample: Sample, params: Params, views: Views) -> tuple[jax.Array, Metrics]:
        entropy = -sample(params)[1].mean()
        loss = sac.temperature_loss(params["log_temperature"], entropy, target_entropy=-self.agent.action_size)
        return loss, {"temperature_loss": loss, "temperature": jnp.exp(params["log_temperature"]), "entropy": entropy}

    def _auxiliary_loss(
        self, state: State, batch: Batch, key: jax.Array, params: Params, features: list[jax.Array]
    ) -> tuple[jax.Array, Metrics]:
        assert self.objective
        inputs = self._inputs(params, features, batch)
        loss, metrics = self.objective.loss(params["auxiliary"], state.auxiliary, inputs, key)
        return loss, {"auxiliary_loss": loss, **_own_names(metrics)}

    def _sample(self, key: jax.Array, view: jax.Array, params: Params) -> tuple[jax.Array, jax.Array]:
        return self.agent.policy(params, self.agent.features(params, view)).sample(key)

    def _features(self, params: Params, views: Views) -> list[jax.Array]:
        return [self.agent.features(params, view) for view in views]

    def _clean_inputs(self, params: Params, batch: Batch, key: jax.Array) -> Inputs:
        return self._inputs(params, self._features(params, self.agent.views(params, batch.observation, key)), batch)

    def _inputs(self, params: Params, features: list[jax.Array], batch: Batch) -> Inputs:
        agent = self.agent
        return Inputs(
            features[0], batch, self._encoder(params), agent.encode_view, agent.tuning, features, self._sources
        )

    def _encoder(self, params: Params) -> Params:
        return _pick(params, self.agent.encoder_parts)


def _lookahead(batch: Batch) -> Lookahead:
    steps = jnp.ones_like(batch.source)
    return batch.lookahead or Lookahead(
        batch.rewards[:, :1], steps, batch.terminal, batch.next_observation, batch.actions[:, :1]
    )


def _with_actions(features: jax.Array, batch: Batch) -> jax.Array:
    actions = _lookahead(batch).actions
    assert actions is not None
    return jnp.concatenate([features, actions.reshape(len(features), -1)], axis=1)


def _own_names(metrics: Metrics) -> Metrics:
    """An objective's metric must not take the place of another column."""
    if taken := sorted(metrics.keys() & TAKEN_NAMES):
        raise SettingError(f"The objective logs {taken[0]!r}, which metrics.csv has already. Give it another name.")
    return metrics


def _pick(params: Params, parts: list[str]) -> Params:
    return {part: params[part] for part in parts}


def _root_mean_square(tree: Tree) -> jax.Array:
    return optax.tree.norm(tree) / max(optax.tree.size(tree), 1) ** 0.5
