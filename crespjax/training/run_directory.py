"""The files of a run. docs/running.md gives their formats."""

import csv
import io
import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock
from ml_collections import ConfigDict

from crespjax.config import from_json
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
        self._lock = filelock.FileLock(self.path / ".lock", timeout=1)  # `is_live` holds it for a moment.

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
        return from_json(json.dumps(migrate_config(self.read_json("config.json"))))

    def record(self) -> dict[str, Any]:
        """The contents of run.json."""
        record = self.read_json("run.json")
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

    def append_rows(self, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
        with (self.path / name).open("a", newline="", encoding="utf-8") as file:
            file.write(csv_text(rows, header=file.tell() == 0))

    def read_rows(self, name: str) -> list[dict[str, str]]:
        return list(csv.DictReader(io.StringIO(self.read_text(name))))

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(self.read_text(name))
        except (OSError, ValueError) as error:
            raise SettingError(f"{self.path} is not a readable run directory: {name}: {error}") from error


def csv_text(rows: Sequence[Mapping[str, Any]], header: bool = True) -> str:
    text = io.StringIO()
    lines = [*(rows[:1] if header else []), *(map(_as_cell, row.values()) for row in rows)]
    csv.writer(text, lineterminator="\n").writerows(lines)
    return text.getvalue()


def _as_cell(value: Any) -> Any:
    """A name stays text in a spreadsheet, even if it starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
