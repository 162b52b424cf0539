"""The files of a run. docs/running.md gives their formats."""

import csv
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from crespjax.errors import SettingError

FORMAT_VERSION = 1


def default_path(config: ConfigDict) -> Path:
    env = config.env
    seeds = "_".join(map(str, config.seeds)) if len(config.seeds) <= 8 else f"{config.seeds[0]}_to_{config.seeds[-1]}"
    name = f"{config.name}-{env.task}-{env.distraction}{env.num_sources}-seeds_{seeds}"
    return Path("runs") / re.sub(r"[^\w.-]", "_", name)


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.media = self.path / "media"

    def check_unused(self) -> None:
        if self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
            raise SettingError(f"{self.path} is not an empty folder. Give another --workdir.")

    def create(self) -> None:
        self.media.mkdir(parents=True, exist_ok=True)

    def write_json(self, name: str, value: Any) -> None:
        """Replaces the file in one step, so that a reader never sees half of it."""
        partial = self.path / f".{name}.partial"
        partial.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
        partial.replace(self.path / name)

    def append_rows(self, name: str, rows: Iterable[Mapping[str, Any]]) -> None:
        with (self.path / name).open("a", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, lineterminator="\n")
            for row in rows:
                if file.tell() == 0:
                    writer.writerow(row)
                writer.writerow(map(_as_cell, row.values()))

    def read_rows(self, name: str) -> list[dict[str, str]]:
        if not (self.path / name).exists():
            return []
        with (self.path / name).open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))


def _as_cell(value: Any) -> Any:
    """A clip's name stays text in a spreadsheet, even if it starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
