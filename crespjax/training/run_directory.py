"""The files of a run. docs/running.md gives their formats."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import filelock
from ml_collections import ConfigDict

from crespjax.envs.specs import task_label
from crespjax.errors import SettingError
from crespjax.training.formats import FORMAT_VERSION, migrate_config, require_known_format


def default_path(config: ConfigDict) -> Path:
    env = config.env
    seeds = "_".join(map(str, config.seeds)) if len(config.seeds) <= 8 else f"{config.seeds[0]}_to_{config.seeds[-1]}"
    name = f"{config.name}-{task_label(env.task)}-{env.distraction}{env.num_sources}-seeds_{seeds}"
    return Path("runs") / re.sub(r"[^\w.-]", "_", name)


class RunDirectory:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()
        self.media = self.path / "media"
        self.checkpoints = self.path / "checkpoints"
        self.replay = self.checkpoints / "replay"
        self._lock = filelock.FileLock(self.path / ".lock", timeout=0)

    @property
    def holds_run(self) -> bool:
        return (self.path / "run.json").is_file()

    def claim(self) -> None:
        """Creates the folder if need be, and keeps other processes out until `close` or this process's end."""
        if self.path.exists() and not self.holds_run and (not self.path.is_dir() or any(self.path.glob("[!.]*"))):
            raise SettingError(f"{self.path} is neither a run nor an empty folder. Give another --workdir.")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise SettingError(
                f"Another process is training in {self.path}. Stop it, or give another --workdir."
            ) from None

    def close(self) -> None:
        self._lock.release(force=True)

    def config(self) -> ConfigDict:
        def tuples(pairs: dict[str, Any]) -> dict[str, Any]:
            return {key: tuple(value) if isinstance(value, list) else value for key, value in pairs.items()}

        return ConfigDict(migrate_config(self._read_json("config.json", object_hook=tuples)))

    def record(self) -> dict[str, Any]:
        """The contents of run.json."""
        record = self._read_json("run.json")
        require_known_format(record, self.path)
        return record

    def update_record(self, **fields: Any) -> None:
        self.write_json(
            "run.json", (self.record() if self.holds_run else {}) | {"format_version": FORMAT_VERSION, **fields}
        )

    def write_json(self, name: str, value: Any) -> None:
        self.write_text(name, json.dumps(value, indent=2, ensure_ascii=False) + "\n")

    def write_text(self, name: str, text: str) -> None:
        """Replaces the file in one step, so that neither a reader nor a crash finds half of it."""
        partial = self.path / f".{name}.partial"
        with partial.open("w", newline="", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.path / name)

    def read_text(self, name: str) -> str:
        return (self.path / name).read_text(encoding="utf-8-sig")

    def append_rows(self, name: str, rows: Iterable[Mapping[str, Any]]) -> None:
        with (self.path / name).open("a", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, lineterminator="\n")
            for row in rows:
                if file.tell() == 0:
                    writer.writerow(row)
                writer.writerow(map(_as_cell, row.values()))

    def read_rows(self, name: str) -> list[dict[str, str]]:
        return list(csv.DictReader(io.StringIO(self.read_text(name))))

    def _read_json(self, name: str, **options: Any) -> Any:
        try:
            return json.loads(self.read_text(name), **options)
        except (OSError, ValueError) as error:
            raise SettingError(f"{self.path} is not a readable run directory: {name}: {error}") from error


def _as_cell(value: Any) -> Any:
    """A clip's name stays text in a spreadsheet, even if it starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
