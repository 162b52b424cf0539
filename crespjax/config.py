"""Loading a config by name or path, and changing it from text."""

import ast
import functools
import json
import os
import runpy
import traceback
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from crespjax.errors import SettingError, unknown


def shipped_configs() -> dict[str, Path]:
    return {path.stem: path for path in Path(str(resources.files("crespjax.configs"))).glob("[!_.]*.py")}


def get_config(name: str | os.PathLike[str]) -> ConfigDict:
    """A shipped config by name, or the result of `get_config()` in a Python file. New keys are locked out."""
    shipped = shipped_configs()
    path = Path(shipped.get(str(name), name)).expanduser()
    if not path.is_file():
        if path.suffix != ".py":
            raise unknown("config", str(name), shipped)
        raise unknown("config file", str(name), [*map(str, path.parent.glob("[!_]*.py"))] or shipped)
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
    return config.lock()


def from_json(text: str) -> ConfigDict:
    def tuples(pairs: dict[str, Any]) -> dict[str, Any]:
        return {key: tuple(value) if isinstance(value, list) else value for key, value in pairs.items()}

    return ConfigDict(json.loads(text, object_hook=tuples))


def flatten(config: ConfigDict, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every (dotted key, value)."""
    for key, value in config.items():
        if isinstance(value, ConfigDict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def override(config: ConfigDict, key: str, text: str) -> None:
    """Sets a dotted key from its text on the command line. `validation` judges the value later."""
    current = dict(flatten(config))
    if key not in current:
        raise unknown("setting", key, current)
    *groups, name = key.split(".")
    with config.ignore_type():
        functools.reduce(getattr, groups, config)[name] = (
            text if isinstance(current[key], str) else _literal(text, current[key])
        )


def _literal(text: str, current: Any) -> Any:
    try:
        value = ast.literal_eval(text.capitalize() if text.lower() in ("true", "false", "none") else text)
    except (ValueError, SyntaxError):
        names = text.strip("()[] ").split(",")  # The shell has eaten the quotes of ("color_hard","video_hard").
        return tuple(name.strip() for name in names if name.strip()) if isinstance(current, tuple) else text
    if isinstance(current, tuple):
        return tuple(value) if isinstance(value, list | tuple) else (value,)
    if isinstance(value, float) and value.is_integer() and not isinstance(current, float):
        return int(value)  # 5e5 steps
    return value
