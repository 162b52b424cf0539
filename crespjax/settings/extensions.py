"""Naming an environment, encoder, augmentation or objective: a shipped name, `file.py:Name` or `module:Name`."""

import functools
import hashlib
import pkgutil
import sys
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crespjax.errors import SettingError, unknown

GYM = "gym:"  # Before a Gymnasium id in `env.task`.


def is_own(name: str) -> bool:
    """Whether the name is of the user's own code."""
    return ":" in name


def short_name(name: str) -> str:
    """The name without a file's folder."""
    return name if name.startswith(GYM) else Path(name).name


def file_of(name: str) -> Path | None:
    """The file in `file.py:Name`."""
    place = name.rpartition(":")[0]
    return Path(place).expanduser() if place.endswith(".py") else None


def load(key: str, name: str, shipped: Mapping[str, str]) -> Any:
    """What the setting `key` names. `shipped` maps the short names to `module:Name`."""
    if not is_own(name) and name not in shipped:
        raise unknown(key, name, shipped)
    try:
        if file := file_of(name):
            return getattr(_run_file(file.resolve(), file.read_bytes()), name.rpartition(":")[2])
        return pkgutil.resolve_name(shipped.get(name, name))
    except Exception as error:  # It is the user's code.
        raise SettingError(f"{key}={name!r} cannot be imported ({type(error).__name__}: {error}).") from error


@functools.cache
def _run_file(path: Path, source: bytes) -> types.ModuleType:
    """Runs once for each content, so a notebook gets the file as it is now."""
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))  # For the file's own imports, as when it is run.
    # Dataclasses, and so Flax, look a class's module up by name. This one cannot shadow an installed module.
    name = f"{path.stem.replace('.', '_')}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    sys.modules[name] = module = types.ModuleType(name)
    module.__file__ = str(path)
    exec(compile(source, path, "exec"), module.__dict__)
    return module
