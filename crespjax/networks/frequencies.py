"""The distribution N that frequencies ω are drawn from (section B.3.1)."""

import dataclasses

import jax
import jax.numpy as jnp

from crespjax.types import Metrics, Tree


@dataclasses.dataclass(frozen=True)
class Gaussian:
    """N(0, I), which under "min" or "max" learns its mean and spread to minimise or maximise the loss."""

    length: int
    kind: str
    tied: bool = False  # One frequency for all T rewards, which makes the phase that of their sum.
    learns_spread: bool = True
    spread: float = 1.0  # The standard deviation, or where it starts.

    def initial_params(self) -> dict[str, Tree]:
        """Entries for the objective's parameters."""
        names = ["mean", "log_std"] if self.learns_spread else ["mean"]
        return {} if self.kind == "standard" else {"gaussian": {name: jnp.zeros(self._size) for name in names}}

    def noise(self, key: jax.Array, *counts: int) -> jax.Array:
        return self.spread * jax.random.normal(key, (*counts, self._size))

    def frequencies(self, params: Tree, noise: jax.Array) -> jax.Array:
        """[K, T], reparameterised."""
        own = params.get("gaussian", {})
        if self.kind == "max":  # The same values, with their gradients negated.
            own = jax.tree.map(lambda x: 2 * jax.lax.stop_gradient(x) - x, own)
        frequencies = own.get("mean", 0) + jnp.exp(own.get("log_std", 0.0)) * noise
        return jnp.broadcast_to(frequencies, (len(noise), self.length))

    def diagnostics(self, params: Tree) -> Metrics:
        return {f"frequency_{name}": values.mean() for name, values in params.get("gaussian", {}).items()}

    @property
    def _size(self) -> int:
        return 1 if self.tied else self.length
