"""Checks on a config that need neither the simulator nor a compiler."""

from ml_collections import ConfigDict

from crespjax.config import flatten
from crespjax.envs.specs import DISTRACTIONS, MODES, is_factory
from crespjax.errors import SettingError, unknown
from crespjax.rules import COUNT, COUNT_OR_ZERO, POSITIVE, SHARE, Range, Rule, check

OPTIONAL = {"env.action_repeat", "workers.count"}

# Every key but those of the auxiliary objective, which checks its own.
RULES: dict[str, Rule] = {
    "name": str,
    "seeds": object,  # Checked below.
    "env.task": str,
    "env.action_repeat": COUNT,
    "env.distraction": DISTRACTIONS,
    "env.num_sources": Range(1, 1000),
    "env.dynamic": bool,
    "env.image_size": Range(8, 512),
    "env.frame_stack": COUNT,
    "env.cheap_graphics": bool,
    "env.time_limit": COUNT,
    "data.backgrounds": str,
    "data.images": str,
    "data.dmcgb": str,
    "data.allow_partial": bool,
    "train.steps": COUNT,
    "train.init_steps": COUNT,
    "train.log_every": COUNT,
    "eval.every": COUNT_OR_ZERO,
    "eval.episodes": COUNT,
    "eval.final_episodes": COUNT_OR_ZERO,
    "eval.modes": tuple,
    "eval.max_envs": COUNT,
    "checkpoint.every": COUNT_OR_ZERO,
    "wandb.mode": ("disabled", "offline", "online"),
    "wandb.project": str,
    "wandb.entity": str,
    "replay.capacity": COUNT,
    "replay.location": ("auto", "device", "host"),
    "network.convolutions": COUNT,
    "network.filters": COUNT,
    "network.features": Range(2),
    "network.hidden": COUNT,
    "network.hidden_layers": COUNT,
    "network.log_std_bounds": tuple,
    "network.shared_projection": bool,
    "network.dtype": ("float32", "bfloat16"),
    "augment.padding": COUNT_OR_ZERO,
    "augment.views": COUNT,
    "augment.share_pass": bool,
    "augment.strong": ("none", "overlay", "convolution"),
    "augment.overlay_weight": SHARE,
    "learner.batch_size": COUNT,
    "learner.updates_per_step": COUNT,
    "learner.discount": Range(0.0, 1.0, below=True),
    "learner.learning_rate": POSITIVE,
    "learner.temperature_learning_rate": POSITIVE,
    "learner.initial_temperature": POSITIVE,
    "learner.actor_every": COUNT,
    "learner.target_rate": SHARE,
    "learner.target_every": COUNT,
    "learner.target_convolutions": bool,
    "auxiliary.objective": str,
    "workers.count": COUNT,
    "workers.timeout": POSITIVE,
}


def validate(config: ConfigDict) -> None:
    """Raises a `SettingError` for the first key that is unknown, missing or out of range."""
    values = dict(flatten(config))
    for key in values:
        if key not in RULES and not key.startswith("auxiliary."):
            raise unknown("setting", key, RULES)
    for key, rule in RULES.items():
        if key not in values:
            raise SettingError(f"The config has no {key}. Start from a shipped one: crespjax.get_config('sac').")
        if not (values[key] is None and key in OPTIONAL):
            check(key, values[key], rule)

    seeds = config.seeds
    whole = isinstance(seeds, tuple | list) and all(seed in Range(0, 2**32 - 1) for seed in seeds)
    if not whole or not seeds or len(set(seeds)) < len(seeds):
        raise SettingError(f'seeds={seeds} must be different whole numbers from 0 to 2^32 - 1, such as "(0,1,2)".')
    bounds = config.network.log_std_bounds
    if len(bounds) != 2 or not all(bound in Range(-50.0, 50.0) for bound in bounds) or bounds[0] >= bounds[1]:
        raise SettingError(f'network.log_std_bounds={bounds} must be a low and a high, such as "(-5,2)".')
    size, layers = config.env.image_size, config.network.convolutions
    if size < 4 * layers - 1:
        raise SettingError(
            f"network.convolutions={layers} leaves nothing of env.image_size={size}: use at most {(size + 1) // 4}."
        )
    check("augment.padding", config.augment.padding, Range(0, size // 2))
    for mode in config.eval.modes:
        check("eval.modes", mode, MODES)
    if len(set(config.eval.modes)) < len(config.eval.modes):
        raise SettingError(f"eval.modes={config.eval.modes} names a mode twice.")
    if is_factory(config.env.task) and (config.env.distraction != "none" or config.eval.modes):
        raise SettingError(
            "Distractions and modes apply to the dm_control suite only. For your own environment, set "
            "env.distraction=none and leave eval.modes empty."
        )


def validate_budget(config: ConfigDict, episode_length: int, window_length: int) -> None:
    """The checks that need the task's action repeat and episode length."""
    warm_up = config.train.init_steps * config.env.action_repeat
    if config.train.steps <= warm_up:
        raise SettingError(
            f"train.steps={config.train.steps} ends before the first update: train.init_steps="
            f"{config.train.init_steps} agent steps are {warm_up} environment steps. Raise one or lower the other."
        )
    check("auxiliary.length", window_length, Range(1, episode_length))
    check("replay.capacity", config.replay.capacity, Range(window_length))
