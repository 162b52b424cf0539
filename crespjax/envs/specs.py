"""The plain data that passes between the training process and its workers."""

import dataclasses
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

# Each of a user's environments has a thread of its own, for its OpenGL context. On macOS it takes a process instead.
THREADS_CAN_RENDER = sys.platform != "darwin"


@dataclasses.dataclass(frozen=True)
class Task:
    """What is the same in every environment of a run."""

    name: str
    action_repeat: int
    image_size: int = 84
    dynamic: bool = True
    cheap_graphics: bool = False
    time_limit: int = 0  # Of a user's own environment.
    floor: str = "papers"


@dataclasses.dataclass(frozen=True)
class Scene:
    """One environment's distractions."""

    color: float = 0.0  # β
    camera: float = 0.0  # The benchmark's scale.
    clips: tuple[Path, ...] = ()  # Each episode draws one.
    palettes: tuple[tuple[tuple[str, tuple[float, ...]], ...], ...] = ()  # Likewise.
    footage: Path | None = None  # The video that replaces green pixels.
    split: str = "train"  # With `source`, what a user's own factory is told.
    source: int = 0


class Mode(NamedTuple):
    """One of DMC-GB's test environments. Its episodes take the scenes in turn."""

    name: str
    scenes: tuple[Scene, ...]
    partial: bool  # It lacks some of the benchmark's files.


@dataclasses.dataclass(frozen=True)
class Benchmark:
    """A run's environments, checked and ready to start."""

    task: Task
    train: tuple[Scene, ...]
    test: Scene
    dataset: str | None  # Where the clips come from: "davis", "davis_partial" or "custom".
    action_size: int
    episode_length: int  # The longest, in agent steps.
    shortest_episode: int
    renderer: str
    gl_backend: str
    modes: tuple[Mode, ...] = ()

    @property
    def splits(self) -> dict[str, tuple[Scene, ...]]:
        """The scenes that each environment's episodes take in turn."""
        return {"train": self.train, "test": (self.test,), **{mode.name: mode.scenes for mode in self.modes}}

    @property
    def renders_in_software(self) -> bool:
        return any(name in self.renderer for name in ("llvmpipe", "softpipe"))


class Episode(NamedTuple):
    """The command to reset. With the actions, it determines every frame and reward."""

    scene: Scene
    task_seed: int
    distraction_seed: int


class Step(NamedTuple):
    """The answer to a reset or an action."""

    frame: np.ndarray  # [H, W, 3] bytes.
    source: str  # The episode's clip or strength.
    reward: float = 0.0  # Summed over the action repeat.
    last: bool = False
    terminal: bool = False  # The episode ended for a reason other than its time limit.
    failure: str = ""  # Why the episode cannot go on. The other fields then mean nothing.
    state: np.ndarray | None = None  # The suite task's own low-dimensional observation, for probes.
    color: np.ndarray | None = None  # The RGB of the agent's body, likewise.

    @classmethod
    def failed(cls, task: Task, source: str, reason: str) -> "Step":
        return cls(np.zeros((task.image_size, task.image_size, 3), np.uint8), source, last=True, failure=reason)
