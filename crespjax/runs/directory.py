"""The files of a run. docs/running.md gives their formats."""

import json
import re
from pathlib import Path
from typing import Any

import filelock
from ml_collections import ConfigDict

from crespjax.errors import SettingError
from crespjax.runs import files
from crespjax.runs.formats import FORMAT_VERSION, migrate_config, require_known_format
from crespjax.settings.extensions import short_name
from crespjax.settings.loading import STORED_BY_ALL, flatten, from_json
from crespjax.types import Folder


def default_path(config: ConfigDict) -> Path:
    env = config.env
    seeds = "_".join(map(str, config.seeds)) if len(config.seeds) <= 8 else f"{config.seeds[0]}_to_{config.seeds[-1]}"
    name = f"{config.name}-{short_name(env.task)}-{env.distraction}{env.num_sources}-seeds_{seeds}"
    return Path("runs") / re.sub(r"[^\w.-]", "_", name)


class RunDirectory:
    def __init__(self, path: Folder) -> None:
        self.path = Path(path).expanduser().resolve()
        self.media = self.path / "media"
        self.checkpoints = self.path / "checkpoints"
        self.policies = self.path / "policies"
        self.periodic_policies = self.policies / "periodic"
        self.damaged = self.checkpoints / "damaged"
        self.replay = self.checkpoints / "replay"
        self._lock = filelock.FileLock(self.path / ".lock", timeout=1)  # `is_live` holds it for a moment.

    @property
    def holds_run(self) -> bool:
        return (self.path / "run.json").is_file()

    def claim(self) -> None:
        """Creates the folder if need be, and keeps other processes out until `close` or this process's end."""
        if self.path.exists() and not self.holds_run and (not self.path.is_dir() or any(self.path.glob("[!.]*"))):
            raise SettingError(f"{self.path} is neither a run nor an empty folder. Give another --workdir.")
        if self.holds_run:
            self.record()  # Which refuses another program's run.json.
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise SettingError(
                f"Another process is training in {self.path}. Stop it, or give another --workdir."
            ) from None

    def close(self) -> None:
        self._lock.release(force=True)

    def is_live(self) -> bool:
        """Whether some process is training here."""
        if not self.path.is_dir():
            return False
        try:
            with self._lock.acquire(timeout=0):
                return False
        except filelock.Timeout:
            return True

    def config(self) -> ConfigDict:
        """The contents of config.json, with every setting that this version has."""
        stored, written = self._read_json("config.json"), self.record().get("config_keys", "").split()
        try:
            config = from_json(json.dumps(stored))
            present = {*stored, *dict(flatten(config))}
            # A setting that is absent must have come after the run, and not have been deleted.
            if missing := [key for key in (*STORED_BY_ALL, *written) if key not in present]:
                raise SettingError(f"it has no {missing[0]!r}.")
            migrate_config(config)
            if config.env.action_repeat is None:
                raise SettingError("it has no env.action_repeat.")
            return config
        except ValueError as error:
            raise SettingError(f"{self.path / 'config.json'} is not a run's config: {error}") from error

    def record(self) -> dict[str, Any]:
        """The contents of run.json."""
        record = self._read_json("run.json")
        if isinstance(record.get("format_version"), int):
            require_known_format(record, self.path)
            if {"status", "scenes"} <= record.keys():
                return record
        raise SettingError(f"{self.path / 'run.json'} was not written by crespjax, so that folder holds no run.")

    def update_record(self, **fields: Any) -> None:
        record = self.record() if self.holds_run else {}
        files.write_json(self.path / "run.json", record | {"format_version": FORMAT_VERSION, **fields})

    def write_config(self, config: ConfigDict) -> None:
        files.write_json(self.path / "config.json", config.to_dict())
        self.update_record(config_keys=" ".join(key for key, _ in flatten(config)))

    def _read_json(self, name: str) -> dict[str, Any]:
        try:
            return files.read_json(self.path / name)
        except OSError as error:
            raise SettingError(f"{self.path} is not a readable run directory: {name}: {error.strerror}.") from error
