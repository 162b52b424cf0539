"""Checks on a config that need neither the simulator nor a compiler."""

import copy

from ml_collections import ConfigDict

from crespjax.errors import SettingError, unknown
from crespjax.settings.extensions import is_own
from crespjax.settings.loading import complete, flatten, move, paths, tidy
from crespjax.settings.rules import Range, check
from crespjax.settings.schedule import Schedule
from crespjax.settings.schema import MODES, SETTINGS, extension_of


def checked(config: ConfigDict) -> ConfigDict:
    """A validated copy whose paths are absolute, since config.json must hold from any folder."""
    config = copy.deepcopy(config)
    validate(config)
    for key, path in paths(config).items():
        move(config, key, path.resolve())
    return config


def validate(config: ConfigDict) -> None:
    """Completes and tidies the config. Raises a `SettingError` for the first key that is unknown or out of range."""
    tidy(complete(config))
    values = dict(flatten(config))
    for key, value in values.items():
        if key not in SETTINGS and not extension_of(key):
            raise unknown("setting", key, SETTINGS)
        if key in SETTINGS and not (value is None and SETTINGS[key].default is None):
            check(key, value, SETTINGS[key].rule)

    seeds = config.seeds
    whole = isinstance(seeds, tuple | list) and all(seed in Range(0, 2**32 - 1) for seed in seeds)
    if not whole or not seeds or len(set(seeds)) < len(seeds):
        raise SettingError(f'seeds={seeds} must be different whole numbers from 0 to 2^32 - 1, such as "(0,1,2)".')
    bounds = config.network.log_std_bounds
    if len(bounds) != 2 or not all(bound in Range(-50.0, 50.0) for bound in bounds) or bounds[0] >= bounds[1]:
        raise SettingError(f'network.log_std_bounds={bounds} must be a low and a high, such as "(-5,2)".')
    check("augment.padding", config.augment.padding, Range(0, config.env.image_size // 2))
    if config.learner.auxiliary_share and not config.network.shared_projection:
        raise SettingError("learner.auxiliary_share joins two gradients at Φ: set network.shared_projection=True.")
    if config.train.init_at and not config.train.init_from:
        raise SettingError("train.init_at is a step of the run that train.init_from names. Give that too.")
    for mode in config.eval.modes:
        check("eval.modes", mode, MODES)
    if len(set(config.eval.modes)) < len(config.eval.modes):
        raise SettingError(f"eval.modes={config.eval.modes} names a mode twice.")
    if is_own(config.env.task) and (config.env.distraction != "none" or config.eval.modes):
        raise SettingError(
            "Distractions and modes apply to the dm_control suite only. For your own environment, set "
            "env.distraction=none and leave eval.modes empty."
        )


def validate_budget(config: ConfigDict, episode_length: int, window_length: int) -> None:
    """The checks that need the task's action repeat and episode length."""
    schedule = Schedule(config)
    if not schedule.updates(schedule.total):
        cause = "train.update_after" if config.train.update_after else "train.init_steps"
        raise SettingError(
            f"train.steps={config.train.steps} ends before the first update, which {cause} puts after "
            f"{schedule.env_step(schedule.first_update):,} environment steps. Raise one or lower the other."
        )
    check("auxiliary.length", window_length, Range(1, episode_length))
    check("replay.capacity", config.replay.capacity, Range(window_length))
