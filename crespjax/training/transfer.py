"""Starting from another run's weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
from ml_collections import ConfigDict

from crespjax.agent.wiring import policy_projection
from crespjax.errors import SettingError
from crespjax.runs.directory import RunDirectory
from crespjax.runs.identity import settings_of
from crespjax.runs.storage import checkpoints, policies
from crespjax.types import Params

ENCODER = ("network.encoder", "network.features", "env.image_size", "env.frame_stack")  # Prefixes of keys.
ANY_WEIGHTS = ("network.dtype", "network.freeze_encoder")


class Inheritance(NamedTuple):
    """What a run takes from `train.init_from`."""

    params: Sequence[Params] = ()  # For each seed.
    description: dict[str, Any] | None = None  # For run.json.

    @property
    def scenes(self) -> dict[str, Any]:
        return {"source": self.description} if self.description else {}

    @property
    def has_policy(self) -> bool:
        return bool(self.description and "actor" in self.description["parts"])

    def require_fit(self, template: Params) -> None:
        """Raises unless each part has the shapes of those parameters."""
        for part, own in self.params[0].items() if self.params else ():
            if jax.tree.map(lambda x: x.shape, own) != jax.tree.map(lambda x: x.shape, template[part]):
                raise SettingError(
                    f"train.init_from has weights of other shapes for the {part} than this config needs."
                )


def inherit(config: ConfigDict, action_size: int) -> Inheritance:
    """Also makes `train.init_at` explicit. A seed takes its namesake's weights, or else those that its number picks."""
    if not config.train.init_from:
        return Inheritance()
    try:
        source = RunDirectory(config.train.init_from)
        trained, theirs = policies.read(source, config.train.init_at), source.config()
    except SettingError as error:
        raise SettingError(f"train.init_from: {error}") from error
    if not (rows := {seed: row for row, seed in enumerate(theirs.seeds) if str(seed) not in trained.failed}):
        raise SettingError(f"train.init_from: every seed of {source.path} has failed.")
    same_actions = source.record()["scenes"]["action_size"] == action_size
    names = _parts(config, theirs, same_actions, trained.params)
    parts = {ours: trained.params[name] for ours, name in names.items() if name in trained.params}

    def for_seed(seed: int) -> Params:
        row = rows.get(seed, list(rows.values())[seed % len(rows)])
        return jax.tree.map(lambda x: x[row], parts)

    config.train.init_at = trained.env_step
    description = {"parts": sorted(parts), "contents": [checkpoints.digest_of(parts)]}
    return Inheritance([for_seed(seed) for seed in config.seeds], description)


def _parts(config: ConfigDict, theirs: ConfigDict, same_actions: bool, present: Params) -> dict[str, str]:
    """The source's name for each part to take: Φ, and the rest where it was made for the same networks and actions."""
    old, new = settings_of(theirs), settings_of(config)
    differing = sorted(key for key in old.keys() & new.keys() if old[key] != new[key] and key not in ANY_WEIGHTS)
    if key := next((key for key in differing if key.startswith(ENCODER)), None):
        raise SettingError(f"train.init_from has another encoder: its {key} is {old[key]!r}, and not {new[key]!r}.")
    if not same_actions or any(key.startswith("network.") for key in differing):
        return {"convolutions": "convolutions", policy_projection(config): policy_projection(theirs)}
    made_for = {"auxiliary": ("auxiliary.",), "dynamics": ("learner.dynamics_share", "learner.n_step")}
    return {part: part for part in present if not any(key.startswith(made_for.get(part, ())) for key in differing)}
