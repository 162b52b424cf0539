"""A sweep's jobs: their directories, their seeds, and how far each has come."""

import copy
import dataclasses
import hashlib
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from crespjax.datasets.contents import digest
from crespjax.errors import SettingError
from crespjax.runs import manifest, resuming
from crespjax.runs.directory import RunDirectory, default_path
from crespjax.settings import validation
from crespjax.settings.loading import flatten
from crespjax.settings.schema import FOLDERS, is_free
from crespjax.sweep.grid import Point

DONE = ("finished", "extended")
SEEDS_PER_JOB = 6  # The paper's number of seeds.
IN_NAME = ("seeds", "env.task", "env.distraction", "env.num_sources")
Identify = Callable[
    [ConfigDict], list[str] | None
]  # Digests of the settings and own code, and of the data, if it is there.


@dataclasses.dataclass
class Job:
    config: ConfigDict
    path: Path
    point: str  # What the jobs of one point, which differ in their seeds alone, have in common.
    varied: dict[str, Any]
    identity: list[str] | None = None
    slurm_id: str | None = None
    discard_replay: bool = False  # Once it has finished.
    allow_changed_code: bool = False

    @property
    def log(self) -> Path:
        return self.path.parent / "logs" / f"{self.path.name}.log"

    def state(self) -> str:
        """One of "finished", "extended" (beyond the sweep's budget), "running", "stopped" and "not started"."""
        directory, steps = RunDirectory(self.path), self.config.train.steps
        started = resuming.has_started(directory)
        if started and resuming.has_passed(directory, steps):
            return "extended"
        if directory.is_live():
            return "running"
        if not started:
            return "stopped" if self.log.exists() else "not started"
        return "finished" if resuming.has_finished(directory, steps) else "stopped"

    def failed_seeds(self) -> list[str]:
        directory = RunDirectory(self.path)
        return list(directory.record().get("failed_seeds", {})) if directory.holds_run else []


def write_manifest(folder: Path, jobs: Sequence[Job]) -> None:
    """Jobs of an earlier grid stay listed if they were ever submitted."""
    entries = _submitted(folder)
    for job in jobs:
        identity = job.identity or entries.get(job.path.name, {}).get("identity")
        entry = {"point": job.point, "seeds": job.config.seeds, "slurm_id": job.slurm_id, "identity": identity}
        entries[job.path.name] = entry
    manifest.write(folder, entries)


def _submitted(folder: Path) -> manifest.Manifest:
    entries = manifest.read(folder).items()
    return {name: entry for name, entry in entries if (folder / name).exists() or entry["slurm_id"] is not None}


def plan_jobs(
    points: Sequence[Point], folder: Path, seeds_per_job: int, identify: Identify = lambda _: None
) -> list[Job]:
    """Seeds that a job already holds stay in it, so a grid may grow or be packed anew without repeating any."""
    earlier = _submitted(folder)
    jobs, taken = [], {name.lower() for name in earlier}  # Some file systems ignore case.
    for name, (point, identity) in _named(points, earlier, identify).items():
        seeds = point.config.seeds
        held = [
            entry | {"folder": own}
            for own, entry in earlier.items()
            if entry["point"] == name and set(entry["seeds"]) & set(seeds)
        ]
        new = [seed for seed in seeds if not any(seed in entry["seeds"] for entry in held)]
        packed: list[dict[str, Any]] = [
            {"seeds": new[start : start + seeds_per_job]} for start in range(0, len(new), seeds_per_job)
        ]
        for entry in held + packed:
            config = copy.deepcopy(point.config)
            config.seeds = tuple(entry["seeds"])
            varied = {key: value for key, value in point.varied.items() if key not in IN_NAME}
            own = entry.get("folder") or _folder_name(config, name, varied, folder, taken)
            taken.add(own.lower())
            jobs.append(Job(config, folder / own, name, varied, identity, entry.get("slurm_id")))
    return jobs


def _folder_name(config: ConfigDict, point: str, varied: dict[str, Any], folder: Path, taken: set[str]) -> str:
    """It spells out what varies, where that is short and tells the job apart. Otherwise it has the point's digest."""
    start, _, seeds = default_path(config).name.rpartition("-seeds_")
    ends = [key.rpartition(".")[2] for key in varied]
    words = "-".join(
        f"{end if ends.count(end) == 1 else key}={varied[key]}" for end, key in zip(ends, varied, strict=True)
    )
    plain, readable = f"{point}-seeds_{seeds}", f"{start}-{words}-seeds_{seeds}"
    is_usable = re.fullmatch(r"[\w.=+-]{1,48}", words, re.ASCII) and readable.lower() not in taken
    return readable if is_usable and not (folder / plain).exists() else plain


def _named(
    points: Sequence[Point], earlier: manifest.Manifest, identify: Identify
) -> dict[str, tuple[Point, list[str] | None]]:
    """The points and their identities by name. Those that differ in their seeds alone become one."""
    names = {tuple(entry["identity"]): entry["point"] for entry in earlier.values() if entry.get("identity")}
    data_of = {name: identity[-1] for identity, name in names.items()}
    merged: dict[str, tuple[Point, list[str] | None]] = {}
    for point in points:
        name, point = _point_name(point), point._replace(config=validation.checked(point.config))
        if identity := identify(point.config):
            free = sorted((key, value) for key, value in point.varied.items() if is_free(key) and key not in FOLDERS)
            identity, data = [digest([point.config.name, *free]), *identity], identity[-1]
            if tuple(identity) in names:  # It keeps its jobs when its files have moved.
                name = names[tuple(identity)]
            elif data_of.get(name, data) != data:  # Other data gets jobs of its own.
                name += f"-{data[:8]}"
            names[tuple(identity)], data_of[name] = name, data
        first, known = merged.setdefault(name, (point, identity))
        if (known or _without_seeds(first)) != (identity or _without_seeds(point)):
            raise SettingError(f"Two different points would share {name}. Give one another name.")
        budgets = sorted({first.config.train.steps, point.config.train.steps})
        if len(budgets) > 1:  # A job's name and identity leave the budget out, so that a sweep can be extended.
            raise SettingError(
                f"The grid's blocks give {name} both {budgets[0]:,} and {budgets[1]:,} steps. "
                "Choose one with --config.train.steps, or give one block another name."
            )
        first.config.seeds = tuple(dict.fromkeys([*first.config.seeds, *point.config.seeds]))
    return merged


def _without_seeds(point: Point) -> dict[str, Any]:
    return dict(flatten(point.config), seeds=())


def _point_name(point: Point) -> str:
    """The default directory's name, and a digest of the other settings. Those that a resume may change are left out."""
    validation.validate(point.config)
    settings = {key: value for key, value in point.changes.items() if key in point.varied or not is_free(key)}
    others = sorted((key, value) for key, value in settings.items() if key not in (*IN_NAME, "name"))
    suffix = hashlib.sha256(json.dumps(others).encode()).hexdigest()[:8]
    return default_path(point.config).name.rpartition("-seeds_")[0] + f"-{suffix}" * bool(others)
