"""A run's trained parameters: those of its newest checkpoint, and those kept from each budget that it finished."""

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
    params: Params  # With a row for each seed.
    failed: dict[str, str]  # The reason, by seed.


def keep(directory: RunDirectory, checkpoint: Checkpoint) -> None:
    directory.policies.mkdir(exist_ok=True)
    arrays = {name: array for name, array in checkpoint.arrays.items() if name.startswith(f"{PREFIX}.")}
    arrays["failed_seeds"] = np.array(list(directory.record().get("failed_seeds", {})), np.int64)
    with files.replacing(directory.policies / f"{checkpoint.progress['env_step']}.npz") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read(directory: RunDirectory, step: int | None = None) -> Trained:
    """By default the newest."""
    failed = directory.record().get("failed_seeds", {})
    kept = {int(path.stem): path for path in directory.policies.glob("*.npz") if path.stem.isdigit()}
    if step not in kept:
        repeat = directory.config().env.action_repeat
        saved = {int(path.name) * repeat: path for path in checkpoints.saved(directory.checkpoints)}
        if not (saved or kept):
            raise SettingError(f"{directory.path} has no checkpoint yet.")
        if step is not None and step not in saved:
            raise SettingError(f"{directory.path} has no policy at step {step}. It has {sorted({*kept, *saved})}.")
        if saved:
            checkpoint = checkpoints.read_newest(directory.checkpoints, checkpoints.read, only=saved.get(step or -1))
            assert checkpoint
            return Trained(checkpoint.progress["env_step"], checkpoint.subtree(PREFIX), failed)
    step = step or max(kept)
    try:
        with checkpoints.reading(kept[step]), np.load(kept[step], allow_pickle=False) as archive:
            arrays = dict(archive)
    except checkpoints.Damaged as damage:
        raise CrespError(f"{kept[step]} is damaged ({damage}).") from damage
    failed = {str(seed): failed.get(str(seed), "it failed") for seed in arrays["failed_seeds"]}
    return Trained(step, Checkpoint({}, arrays).subtree(PREFIX), failed)
