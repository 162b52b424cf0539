"""The folders that `evaluate` writes: each holds one policy's episodes under one condition."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from crespjax.errors import SettingError
from crespjax.runs import files, returns, tables

NAME = "scene.json"  # Written last, so a folder that has it is whole.


class Evaluation(NamedTuple):
    path: Path
    scene: dict[str, Any]  # Its scene.json.
    env_step: int
    episodes: int  # Of each seed.
    scores: dict[int, float]  # Mean return, by seed.

    @property
    def strength(self) -> float | None:
        return self.scene["strength"]


def read(folder: Path) -> Evaluation:
    scene, rows = files.read_json(folder / NAME), tables.read_rows(folder / "eval.csv", returns.EPISODE_COLUMNS)
    if "distraction" not in scene:  # Before version 0.4.0, only the folder's name told.
        if not (named := re.fullmatch(r"\d+-([a-z_]+?)(_[\d.e-]+)?(_partial)?", folder.name)):
            raise SettingError(f"{folder} has been renamed, so its distraction is unknown. Evaluate the run again.")
        strength = scene.get("color") or scene.get("camera") or None
        scene |= {"distraction": named[1], "strength": strength, "partial": bool(named[3])}
    scores = returns.seed_means(rows, "env_step", "return")
    seeds = scene.get("seeds") or list(dict.fromkeys(row["seed"] for row in rows))
    episodes = scene.get("episodes") or len(rows) // max(len(seeds), 1)
    played = sorted((row["seed"], row["episode"]) for row in rows)
    if len(scores) != 1 or played != [(seed, number) for seed in sorted(seeds) for number in range(episodes)]:
        raise SettingError(f"{folder / 'eval.csv'} is cut short or edited: it should have {episodes} episodes a seed.")
    if not files.read_text(folder / "eval.csv").endswith("\n") and rows[-1]["return"] != scene.get("last_return"):
        raise SettingError(f"{folder / 'eval.csv'} ends in mid-line, so it may be cut short.")
    ((env_step, means),) = scores.items()
    return Evaluation(folder, scene, env_step, episodes, means)


def new_folder(parent: Path, label: str) -> Path:
    numbers = (re.match(r"\d+", path.name) for path in parent.glob("*"))
    folder = parent / f"{max((int(each[0]) for each in numbers if each), default=0) + 1:03d}-{label}"
    folder.mkdir(parents=True)
    return folder
