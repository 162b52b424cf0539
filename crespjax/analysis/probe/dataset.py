"""The probes' dataset: random actions under unseen distractions, with the simulator's state beside each frame."""

import contextlib
import errno
import hashlib
import math
import shutil
from collections.abc import Sequence
from pathlib import Path

import filelock
import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from crespjax import streams
from crespjax.datasets.catalogue import cached
from crespjax.envs.pool import Pool
from crespjax.envs.specs import Benchmark, Episode, Scene
from crespjax.envs.startup import prepare_environments
from crespjax.errors import CrespError, SettingError
from crespjax.runs.directory import RunDirectory
from crespjax.runs.identity import describe_scenes, located_config, require_unseen
from crespjax.settings.extensions import is_own
from crespjax.settings.rules import check
from crespjax.system.console import say

FOLDS = 5  # The last fifth of the episodes is held out.
COLOR_EPISODES = 10  # The fewest in a fold.
TWINS = 10  # The last episodes, which are played again under another distraction.
LANES = 8


class Dataset:
    """E episodes of T transitions, on disk. Frames, states and colours have T + 1 entries."""

    def __init__(self, path: Path, stack: int) -> None:
        self.path, self.stack = path, stack
        self.frames, self.twins = (np.load(path / f"{name}.npy", mmap_mode="r") for name in ("frames", "twins"))
        with np.load(path / "facts.npz") as facts:
            self.states, self.colors, self.labels = facts["states"], facts["colors"], facts["labels"]
            self.actions, self.rewards = facts["actions"], facts["rewards"]
        self.classes = int(self.labels.max()) + 1  # 1 under colours.
        self.held_out = len(self.frames) // FOLDS * (FOLDS - 1)  # The first episode that no probe trains on.

    def observations(self, episode: np.ndarray) -> np.ndarray:
        """One episode's frames [T + 1, H, W, 3] -> stacks [T + 1, H, W, 3·stack], as the agent sees them."""
        times = np.arange(len(episode))
        return np.concatenate([episode[np.maximum(times - age, 0)] for age in reversed(range(self.stack))], axis=-1)

    def describe(self) -> str:
        under = f"{self.classes} unseen backgrounds" if self.classes > 1 else "unseen colours"
        return f"{self.rewards.size:,} transitions in {len(self.frames)} episodes under {under}"


def open_dataset(
    runs: Sequence[RunDirectory], distraction: str | None, backgrounds: str | None, transitions: int, environments: int
) -> Dataset:
    """It depends on the environment alone, so every run on the same task and clips gets the same one."""
    config = located_config(runs[0])
    if is_own(config.env.task):
        raise SettingError("The probes need the state and the distractions of a dm_control suite task.")
    config.env.distraction = distraction or ("background" if runs[0].record()["scenes"]["dataset"] else "color")
    check("--distraction", config.env.distraction, ("color", "background"))
    config.data.backgrounds, config.eval.modes = backgrounds or config.data.backgrounds, ()
    config, benchmark = prepare_environments(config)
    unseen = describe_scenes(benchmark)
    for run in runs:
        require_unseen(run.record()["scenes"], unseen)
    scenes = [Scene(clips=(clip,)) for clip in benchmark.test.clips[:environments]] or [benchmark.test]
    if len(benchmark.test.clips) == 1:
        raise SettingError("Telling backgrounds apart takes at least two unseen clips. Add some to the folder.")

    # Every fold has every scene equally often. A small dataset has short episodes, and not few.
    multiple = FOLDS * (len(scenes) if benchmark.test.clips else COLOR_EPISODES)
    episodes = multiple * math.ceil(transitions / benchmark.episode_length / multiple)
    length = math.ceil(transitions / episodes)
    clips = unseen["test"]["contents"][:environments]
    digest = hashlib.sha256(repr((benchmark.task, clips, episodes, length)).encode()).hexdigest()[:12]
    path = cached("probes") / f"{benchmark.task.name}-{config.env.distraction}-{digest}"
    with filelock.FileLock(path.with_name(f".{path.name}.lock")):
        if not path.exists():
            partial = path.with_name(f".{path.name}.partial")
            partial.mkdir(exist_ok=True)
            say(f"Collecting {episodes * length:,} transitions in {path}")
            _collect(config, benchmark, scenes, episodes, length, partial)
            partial.rename(path)
    return Dataset(path, config.env.frame_stack)


def _collect(
    config: ConfigDict, benchmark: Benchmark, scenes: list[Scene], episodes: int, length: int, path: Path
) -> None:
    labels = np.arange(episodes) % len(scenes)
    plays = [
        Episode(scenes[label], *streams.words(0, streams.Purpose.PROBE, 0, n).tolist())
        for n, label in enumerate(labels)
    ]
    actions = streams.generator(0, streams.Purpose.PROBE, 1).uniform(-1, 1, (episodes, length, benchmark.action_size))
    # A twin has its episode's start and actions, and the next episode's distraction.
    twins = range(episodes - TWINS, episodes)
    plays += [plays[(n + 1) % episodes]._replace(task_seed=plays[n].task_seed) for n in twins]
    moves = np.concatenate([actions, actions[twins]]).astype(np.float32)

    shape = (length + 1, config.env.image_size, config.env.image_size, 3)
    if shutil.disk_usage(path).free < (
        needed := len(plays) * math.prod(shape)
    ):  # A full disk kills a memory map's process.
        raise OSError(
            errno.ENOSPC, f"The dataset needs {needed / 1e9:.1f} GB. Set CRESPJAX_DATA to a larger disk", str(path)
        )
    files = [
        np.lib.format.open_memmap(path / f"{name}.npy", "w+", np.uint8, (count, *shape))
        for name, count in (("frames", episodes), ("twins", TWINS))
    ]
    films = [*files[0], *files[1]]
    facts: list[list[tuple[np.ndarray | None, np.ndarray | None, float]]] = [[] for _ in plays]
    with contextlib.closing(Pool(benchmark, LANES, **config.workers)) as pool:
        for start in tqdm(range(0, len(plays), LANES), unit=" rounds", disable=None):
            numbers = dict(enumerate(range(len(plays))[start : start + LANES]))
            for t in range(length + 1):
                steps = pool.run({slot: moves[n, t - 1] if t else plays[n] for slot, n in numbers.items()})
                for slot, step in steps.items():
                    if step.failure:
                        raise CrespError(f"While collecting the probes' dataset, {step.failure}.")
                    films[numbers[slot]][t] = step.frame
                    facts[numbers[slot]].append((step.state, step.color, step.reward))
    for file in files:
        file.flush()
    states, colors, rewards = (
        np.array([[step[k] for step in each] for each in facts[:episodes]], np.float32) for k in range(3)
    )
    np.savez(
        path / "facts.npz",
        states=states,
        colors=colors,
        rewards=rewards[:, 1:],
        labels=labels,
        actions=moves[:episodes],
    )
