"""The run directory's format version, and reading what earlier versions wrote."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from crespjax.agent.defaults import objective_defaults, spell_out
from crespjax.auxiliary import SHIPPED, make_objective
from crespjax.errors import SettingError
from crespjax.settings import validation
from crespjax.settings.loading import complete

FORMAT_VERSION = 3


def require_known_format(record: Mapping[str, Any], path: Path) -> None:
    if record["format_version"] > FORMAT_VERSION:
        raise SettingError(f"{path} has format version {record['format_version']}. Upgrade crespjax to open it.")


def migrate_config(config: ConfigDict) -> None:
    """Gives a stored config the settings that came after it, as they were when it was trained, and checks it."""
    validation.validate(complete(config, older_run=True))
    if config.auxiliary.objective in SHIPPED:
        spell_out(config, objective_defaults(config.auxiliary.objective))
        make_objective(config.auxiliary.to_dict())  # Which checks its settings.
