"""One seed's learner, compiled for a group of seeds."""

import functools
import itertools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from crespjax import streams
from crespjax.agent.learner import Learner, State
from crespjax.fast import groups
from crespjax.fast.tuning import Tuning, tuning_for
from crespjax.replay.experience import Ring, Sample, sample_shapes
from crespjax.replay.index import Span
from crespjax.system import host
from crespjax.system.placement import Placement
from crespjax.training.actors import Actors
from crespjax.types import Batch, Metrics, Params


def usual_tuning(config: ConfigDict, placement: Placement) -> Tuning:
    batch_pixels = config.learner.batch_size * config.env.image_size**2
    return tuning_for(placement.platform, config.network.dtype, placement.per_device, batch_pixels)


def span_of(learner: Learner) -> Span:
    """What the learner's batches must hold."""
    objective, n_step = learner.objective, learner.settings.n_step
    return Span(objective.length, objective.reads_last_observation, n_step) if objective else Span(n_step=n_step)


class Group:
    """Every argument and result has a row per seed. Results are device arrays, which are ready when they are read."""

    def __init__(
        self, config: ConfigDict, action_size: int, placement: Placement, tuning: Tuning | None = None
    ) -> None:
        tuning = tuning or usual_tuning(config, placement)
        self.learner = Learner(config, action_size, tuning)
        self.actors = Actors(self.learner.agent, config.seeds, placement)
        self.placement, self.span, self._config = placement, span_of(self.learner), config
        self._batch = functools.partial(Sample.batch, image_size=config.env.image_size, stack=config.env.frame_stack)
        over_seeds = groups.loop_in_place if tuning.update_in_turn else jax.vmap

        def update(state: State, sample: Sample) -> tuple[State, Metrics]:
            return over_seeds(self.learner.update)(state, jax.vmap(self._batch)(sample))

        def diagnostics(state: State, sample: Sample) -> tuple[Metrics, jax.Array]:
            """Also whether each seed's state is finite."""
            metrics = jax.lax.map(lambda pair: self.learner.diagnostics(*pair), (state, jax.vmap(self._batch)(sample)))
            finite = [jnp.isfinite(x).reshape(len(x), -1).all(axis=1) for x in jax.tree.leaves(state)]
            return metrics, jnp.stack(finite).all(axis=0)

        self._functions = placement.compile(update, donate=(0,)), placement.compile(diagnostics)
        self.update, self.diagnostics = self._functions
        self.columns: list[str] = []  # The names of the metrics, once it is compiled.

    def init(self, given: Sequence[Params] = ()) -> State:
        """`given` holds the parts that each seed starts from, if any."""
        pairs = itertools.zip_longest(self._config.seeds, given)
        # Not vmapped: the orthogonal initialiser's batched QR deadlocks XLA's CPU thread pool in JAX 0.10.
        states = [jax.device_get(self._initializer(*self._keys(seed), parts)) for seed, parts in pairs]
        return self.placement.put(jax.tree.map(lambda *rows: np.stack(rows), *states))

    @functools.cached_property
    def template(self) -> State:
        """The shapes of one seed's state."""
        return jax.eval_shape(self._initializer, *self._keys(0), None)

    @functools.cached_property
    def batch_shapes(self) -> Batch:
        """Of one seed."""
        return jax.eval_shape(self._batch, self.sample_shapes(Ring(1, 1, on_device=False)))

    def sample_shapes(self, ring: Ring) -> Sample:
        action_size, with_images = self.learner.agent.action_size, self.learner.augmentation.needs_images
        return sample_shapes(self._config, action_size, self.span, ring, with_images)

    def compile(self, ring: Ring) -> int:
        """Compiles before replay and evaluation take their memory. Returns the bytes that each device will hold."""
        arguments, compiled = self.placement.abstract((self.template, self.sample_shapes(ring))), []
        for function in self._functions:
            host.release_freed_memory()
            compiled.append(function.lower(*arguments).compile())
        host.release_freed_memory()
        self.update, self.diagnostics = compiled
        self.columns = [*self.update.out_info[1], *self.diagnostics.out_info[0]]
        uses = [each.memory_analysis() for each in compiled]
        return max(use.argument_size_in_bytes + use.temp_size_in_bytes for use in uses)

    def policy(self, state: State) -> Params:
        """The parameters that acting needs. The next update overwrites them."""
        return {part: state.params[part] for part in self.learner.agent.policy_parts}

    @functools.cached_property
    def _initializer(self) -> Callable[..., State]:
        shapes = self.batch_shapes
        zeros = functools.partial(jax.tree.map, lambda x: jnp.zeros(x.shape, x.dtype), shapes)
        return jax.jit(
            lambda parameter_key, update_key, given: self.learner.init(parameter_key, update_key, zeros(), given)
        )

    @staticmethod
    def _keys(seed: int) -> list[np.ndarray]:
        return [streams.words(seed, purpose) for purpose in (streams.Purpose.PARAMETERS, streams.Purpose.UPDATES)]
