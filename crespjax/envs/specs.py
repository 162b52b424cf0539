"""The plain data that passes between the training process and its workers."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import numpy as np

DISTRACTIONS = ("none", "color", "background", "camera", "easy", "medium", "hard")


@dataclasses.dataclass(frozen=True)
class Task:
    """What is the same in every environment of a run."""

    name: str
    action_repeat: int
    image_size: int = 84
    dynamic: bool = True
    cheap_graphics: bool = False


@dataclasses.dataclass(frozen=True)
class Scene:
    """One environment's distractions."""

    color: float = 0.0  # β
    camera: float = 0.0  # The benchmark's scale.
    clips: tuple[Path, ...] = ()  # Each episode draws one.


@dataclasses.dataclass(frozen=True)
class Benchmark:
    """A run's environments, checked and ready to start."""

    task: Task
    train: tuple[Scene, ...]
    test: Scene
    dataset: str | None  # Where the clips come from: "davis" or "custom".
    action_size: int
    episode_length: int  # In agent steps.
    renderer: str
    gl_backend: str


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
