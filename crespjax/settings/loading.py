"""Loading a config by name or path, and changing it from text."""

import ast
import functools
import json
import operator
import os
import re
import runpy
import traceback
from collections.abc import Callable, Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict, FieldReference

from crespjax.errors import SettingError, unknown
from crespjax.settings.extensions import file_of, is_own
from crespjax.settings.rules import Range
from crespjax.settings.schema import EXTENSIONS, FOLDERS, SETTINGS, extension_of

STORED_BY_ALL = ("name", "seeds", "env", "train", "eval", "replay", "network", "augment", "learner", "auxiliary")


def shipped_configs() -> dict[str, Path]:
    return {path.stem: path for path in Path(str(resources.files("crespjax.configs"))).glob("[!_.]*.py")}


def shipped_grids() -> dict[str, Path]:
    return {path.stem: path for path in Path(str(resources.files("crespjax.configs"))).glob("grids/*.toml")}


def get_config(name: str | os.PathLike[str]) -> ConfigDict:
    """A shipped config by name, a Python file's `get_config()`, or a run's config.json. New keys are locked out."""
    shipped = shipped_configs()
    path = Path(shipped.get(str(name), name)).expanduser()
    if not path.is_file():
        if path.suffix not in (".py", ".json"):
            raise unknown("config", str(name), shipped)
        raise unknown("config file", str(name), [*map(str, path.parent.glob(f"[!_]*{path.suffix}"))] or shipped)
    if path.suffix == ".json":
        return _stored_config(path).lock()
    try:
        factory = runpy.run_path(str(path)).get("get_config")
        config = factory() if callable(factory) else None
    except Exception as error:  # It is the user's code, and most often a misspelt key.
        lines = [
            f", line {frame.lineno}"
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == str(path)
        ]
        raise SettingError(f"{path}{''.join(lines[-1:])}: {type(error).__name__}: {error}") from error
    if not isinstance(config, ConfigDict):
        raise SettingError(f"{path} must define get_config(), which returns an ml_collections.ConfigDict.")
    return complete(config).lock()


def _stored_config(path: Path) -> ConfigDict:
    try:
        config = from_json(path.read_text(encoding="utf-8-sig"))
    except (TypeError, ValueError) as error:
        raise SettingError(f"{path} is not a run's config: {error}.") from error
    if missing := [key for key in STORED_BY_ALL if key not in config]:
        raise SettingError(f"{path} is not a run's config: it has no {missing[0]!r}.")
    return complete(config, older_run=True)


def default_config() -> ConfigDict:
    return complete(ConfigDict(type_safe=False))


def complete(config: ConfigDict, older_run: bool = False) -> ConfigDict:
    """Adds the settings that the config lacks: at their defaults, or as they were before they existed."""
    present = dict(flatten(config))
    for key, setting in SETTINGS.items():
        if key not in present:
            assign(config, key, setting.in_older_runs if older_run else setting.default)
    for group in filter(None, EXTENSIONS.values()):
        _group(config, group.split("."))
    return config


def from_json(text: str) -> ConfigDict:
    def tuples(pairs: dict[str, Any]) -> dict[str, Any]:
        return {key: tuple(value) if isinstance(value, list) else value for key, value in pairs.items()}

    return ConfigDict(json.loads(text, object_hook=tuples), type_safe=False)


def flatten(config: ConfigDict, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every (dotted key, value)."""
    for key, value in config.items():
        if isinstance(value, ConfigDict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def lookup(config: ConfigDict, key: str) -> Any:
    return functools.reduce(operator.getitem, key.split("."), config)


def assign(config: ConfigDict, key: str, value: Any) -> None:
    """Sets a dotted key, whether or not it exists and whatever its type was."""
    *groups, name = key.split(".")
    group = _group(config, groups)
    with group.unlocked(), group.ignore_type():
        group[name] = None  # A float there would turn a new whole number into one.
        group[name] = value


def _group(config: ConfigDict, names: list[str]) -> ConfigDict:
    for name in names:
        if name not in config:
            with config.unlocked():
                config[name] = ConfigDict(type_safe=False)  # The rules judge types, and take 5e5 for a count.
        config = config[name]
        if not isinstance(config, ConfigDict):
            raise SettingError(f"{'.'.join(names)} is a group of settings, and cannot be {config!r}.")
    return config


def override(config: ConfigDict, texts: Mapping[str, str]) -> None:
    """Sets dotted keys from their text on the command line. `validation` judges the values later."""
    current = dict(flatten(config))
    for key, text in texts.items():
        # Which keys an encoder, an augmentation or the user's own objective takes is known once it is imported.
        owner = extension_of(key)
        is_open = owner and (owner != "auxiliary.objective" or is_own(texts.get(owner, current[owner])))
        if key not in current and not is_open:
            raise unknown("setting", key, current)
        like = SETTINGS[key].default if key in SETTINGS else current.get(key)
        assign(config, key, as_meant(key, _literal(text, like), like))


def _literal(text: str, like: Any) -> Any:
    if text.lower() == "none":
        return None if not isinstance(like, str) or text == "None" else text
    if isinstance(like, str):
        return text
    if number := re.fullmatch(r"([\d.]+)([kKM])", text):
        text = f"{number[1]}e{6 if number[2] == 'M' else 3}"
    if not isinstance(like, tuple) and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text) and not isinstance(like, float):
        text = text.replace(",", "")
    try:
        value = ast.literal_eval(text.capitalize() if text.lower() in ("true", "false") else text)
    except (ValueError, SyntaxError):
        names = text.strip("()[] ").split(",")  # The shell has eaten the quotes of ("color_hard","video_hard").
        return tuple(name.strip() for name in names if name.strip()) if isinstance(like, tuple) else text
    if like is None and re.fullmatch(r"[\d.]+e\d+", text) and value.is_integer():
        return int(value)
    return value


def as_meant(key: str, value: Any, like: Any) -> Any:
    """A value in the type of `like`, where nothing is lost: 5e5 steps, a list of seeds, a path, or None to clear."""
    setting = SETTINGS.get(key)
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | range):
        value = tuple(value)
    if setting and value is None:
        if setting.cleared is not ...:
            return setting.cleared
        can_be = isinstance(setting.rule, tuple) and "none" in setting.rule
        return "none" if can_be else like if like in ("", ()) else None
    if isinstance(like, tuple):
        return tuple(
            as_meant("", each, like[0] if like else None) for each in (value if isinstance(value, tuple) else (value,))
        )
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    kind = type(setting.rule.low if setting and isinstance(setting.rule, Range) else like)
    if kind is int and isinstance(value, float) and value.is_integer():
        return int(value)
    return float(value) if kind is float and type(value) is int else value


def tidy(config: ConfigDict) -> None:
    """Gives every declared setting its type, however it was written."""
    for key, value in list(flatten(config)):
        if key in SETTINGS and repr(meant := as_meant(key, value, SETTINGS[key].default)) != repr(value):
            assign(config, key, meant)


def paths(config: ConfigDict) -> dict[str, Path]:
    """The folders and files that settings name."""
    folders = {key: Path(folder).expanduser() for key in FOLDERS if (folder := lookup(config, key))}
    return folders | {key: file for key in EXTENSIONS if (file := file_of(lookup(config, key)))}


def move(config: ConfigDict, key: str, path: Path) -> None:
    """Makes one of those settings name another path."""
    assign(config, key, str(path) if key in FOLDERS else f"{path}:{lookup(config, key).rpartition(':')[2]}")


class Derived(FieldReference):
    """A value that is `function` of another setting, such as `config.env.get_ref("task")`, unless it is set itself."""

    def __init__(self, function: Callable[[Any], Any], source: FieldReference) -> None:
        super().__init__(None, field_type=object)
        self._function, self._source = function, source

    def get(self) -> Any:
        own = super().get()
        return self._function(self._source.get()) if own is None else own

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)  # The base class would restore only its own fields in a copy.
