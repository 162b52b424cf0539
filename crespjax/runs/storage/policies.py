"""A run's trained parameters: in its checkpoints, kept from each finished budget, and from periodic evaluations."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crespjax.errors import CrespError, SettingError
from crespjax.runs import files
from crespjax.runs.directory import RunDirectory
from crespjax.runs.storage import checkpoints
from crespjax.runs.storage.checkpoints import Checkpoint
from crespjax.types import Params

PREFIX = "state.params"


class Trained(NamedTuple):
    env_step: int
    params: Params  # With a row for each seed. From a periodic evaluation, only the parts that act.
    failed: dict[str, str]  # The reason, by seed.


def keep(directory: RunDirectory, checkpoint: Checkpoint) -> None:
    arrays = {name: array for name, array in checkpoint.arrays.items() if name.startswith(f"{PREFIX}.")}
    failed = directory.record().get("failed_seeds", {})
    _write(directory.policies / f"{checkpoint.progress['env_step']}.npz", arrays, failed)


def keep_periodic(directory: RunDirectory, env_step: int, policy: Params, failed: Iterable[int], limit: int) -> None:
    """Beyond `limit` bytes, earlier ones go where they lie closest together, so that the rest still span the run."""
    arrays = checkpoints.flatten({"state": {"params": policy}})
    if sum(array.nbytes for array in arrays.values()) > limit:
        return
    _write(directory.periodic_policies / f"{env_step}.npz", arrays, failed)
    kept = in_folder(directory.periodic_policies)
    while kept and sum(path.stat().st_size for path in kept.values()) > limit:
        steps = [0, *kept]
        gaps = {step: after - before for before, step, after in zip(steps, steps[1:], steps[2:], strict=False)}
        kept.pop(min(gaps, key=gaps.__getitem__, default=env_step)).unlink()


def in_folder(folder: Path) -> dict[int, Path]:
    """By step, in order."""
    return dict(sorted((int(path.stem), path) for path in folder.glob("*.npz") if path.stem.isdigit()))


def read(directory: RunDirectory, step: int | None = None) -> Trained:
    """By default the newest."""
    failed, repeat = directory.record().get("failed_seeds", {}), directory.config().env.action_repeat
    finished, periodic = in_folder(directory.policies), in_folder(directory.periodic_policies)
    saved = {int(path.name) * repeat: path for path in checkpoints.saved(directory.checkpoints)}
    if not (steps := sorted({*finished, *periodic, *saved})):
        raise SettingError(f"{directory.path} has no checkpoint yet.")
    if step is not None and step not in steps:
        lacks = "" if periodic else " It kept none from its periodic evaluations."
        raise SettingError(f"{directory.path} has no policy at step {step}. It has {steps}.{lacks}")
    if (step is None and saved) or (step in saved and step not in finished):
        checkpoint = checkpoints.read_newest(directory.checkpoints, checkpoints.read, only=saved.get(step or -1))
        assert checkpoint
        return Trained(checkpoint.progress["env_step"], checkpoint.subtree(PREFIX), failed)
    step = step or steps[-1]
    path = (periodic | finished)[step]
    try:
        with checkpoints.reading(path), np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
    except checkpoints.Damaged as damage:
        raise CrespError(f"{path} is damaged ({damage}).") from damage
    failed = {str(seed): failed.get(str(seed), "it failed") for seed in arrays["failed_seeds"]}
    return Trained(step, Checkpoint({}, arrays).subtree(PREFIX), failed)


def _write(path: Path, arrays: Mapping[str, np.ndarray], failed: Iterable[int | str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with files.replacing(path) as file:
        np.savez(file, allow_pickle=False, failed_seeds=np.array(list(failed), np.int64), **arrays)
