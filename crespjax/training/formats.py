"""The run directory's format version, and reading what earlier versions wrote."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crespjax.errors import SettingError

FORMAT_VERSION = 2

# The settings that version 2 added, at the values under which a version 1 run was trained.
ADDED_SETTINGS: dict[str, dict[str, Any]] = {
    "env": {"time_limit": 10_000},
    "data": {"images": "", "dmcgb": "", "allow_partial": False},
    "eval": {"modes": ()},
    "augment": {"strong": "none", "overlay_weight": 0.5},
    "learner": {"updates_per_step": 1},
}
ADDED_TO_CRESP = {
    "squared_weight": 1.0,
    "output": "linear",
    "every_length": False,
    "summed": False,
    "gaussian": "standard",
}


def require_known_format(record: Mapping[str, Any], path: Path) -> None:
    if record["format_version"] > FORMAT_VERSION:
        raise SettingError(f"{path} has format version {record['format_version']}. Upgrade crespjax to open it.")


def migrate_config(stored: dict[str, Any]) -> dict[str, Any]:
    """The contents of config.json, with every setting that this version has."""
    spectral = stored["auxiliary"]["objective"] in ("cresp", "crespt")
    added = ADDED_SETTINGS | {"auxiliary": ADDED_TO_CRESP if spectral else {}}
    return stored | {group: settings | stored[group] for group, settings in added.items()}
