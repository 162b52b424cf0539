"""One seed's pure functions, compiled for a group of seeds."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from crespjax import replay, streams
from crespjax.agent import Params
from crespjax.learner import Learner, State
from crespjax.networks import batching
from crespjax.networks.actor import SquashedGaussian
from crespjax.networks.batching import Metrics
from crespjax.networks.tuning import Tuning, tuning_for
from crespjax.training.experience import Sample
from crespjax.training.placement import Placement


class Group:
    """Every argument and result has a row per seed. Results are device arrays, which are ready when they are read."""

    def __init__(
        self, config: ConfigDict, action_size: int, placement: Placement, tuning: Tuning | None = None
    ) -> None:
        tuning = tuning or tuning_for(placement.platform, config.network.dtype)
        self.learner = Learner(config, action_size, tuning)
        self.placement = placement
        self._seeds: Sequence[int] = config.seeds
        self._policy_keys = placement.put(np.stack([streams.words(s, streams.Purpose.POLICY) for s in self._seeds]))
        self._batches = jax.vmap(lambda sample: sample.batch(config.env.image_size, config.env.frame_stack))
        over_seeds = batching.loop_in_place if tuning.update_in_turn else jax.vmap

        def update(state: State, sample: Sample) -> tuple[State, Metrics]:
            return over_seeds(self.learner.update)(state, self._batches(sample))

        def diagnostics(state: State, sample: Sample) -> Metrics:
            return jax.lax.map(lambda pair: self.learner.diagnostics(*pair), (state, self._batches(sample)))

        self.update = placement.compile(update, donate=(0,))
        self.diagnostics = placement.compile(diagnostics)
        self._sample_action = placement.compile(jax.vmap(self._explore))
        self._mean_actions = placement.compile(jax.vmap(lambda policy, frames: self._policy(policy, frames).mode()))

    def init(self, sample: Sample) -> State:
        """The initial state, for samples shaped like this one."""
        shapes = jax.eval_shape(self._batches, sample)

        @jax.jit
        def one(*keys: jax.Array) -> State:
            return self.learner.init(*keys, jax.tree.map(lambda x: jnp.zeros(x.shape[1:], x.dtype), shapes))

        # Not vmapped: the orthogonal initialiser's batched QR deadlocks XLA's CPU thread pool in JAX 0.10.
        purposes = streams.Purpose.PARAMETERS, streams.Purpose.UPDATES
        states = [jax.device_get(one(*(streams.words(seed, p) for p in purposes))) for seed in self._seeds]
        return self.placement.put(jax.tree.map(lambda *rows: np.stack(rows), *states))

    def metric_names(self, state: State, sample: Sample) -> list[str]:
        return [*self.update.eval_shape(state, sample)[1], *self.diagnostics.eval_shape(state, sample)]

    def policy(self, state: State) -> Params:
        """The parameters that acting needs. The next update overwrites them."""
        return {part: state.params[part] for part in self.learner.agent.policy_parts}

    def sample_actions(self, policy: Params, frames: np.ndarray, step: int) -> jax.Array:
        """Frames [S, stack, H, W, 3] -> exploring actions [S, A]."""
        steps = np.full(self.placement.rows, step, np.uint32)
        return self._sample_action(policy, self.placement.pad(frames), self._policy_keys, steps)

    def mean_actions(self, policy: Params, frames: np.ndarray) -> jax.Array:
        """Frames [S, N, stack, H, W, 3] -> mean actions [S, N, A]."""
        return self._mean_actions(policy, self.placement.pad(frames))

    def _policy(self, policy: Params, frames: jax.Array) -> SquashedGaussian:
        agent = self.learner.agent
        return agent.policy(policy, agent.encode(policy, replay.stack_frames(frames)))

    def _explore(self, policy: Params, frames: jax.Array, key: jax.Array, step: jax.Array) -> jax.Array:
        return self._policy(policy, frames[None]).sample(jax.random.fold_in(key, step))[0][0]
