"""The latest frames of several environments, as the policy reads them."""

import numpy as np
from ml_collections import ConfigDict


class FrameStacks:
    """`frames` is [environments, stack, H, W, 3], oldest first. An episode starts with its first frame repeated."""

    def __init__(self, count: int, env: ConfigDict) -> None:
        self._frames = np.zeros((count, env.frame_stack, env.image_size, env.image_size, 3), np.uint8)

    @property
    def frames(self) -> np.ndarray:
        return self._frames.copy()  # JAX may still be reading an argument when the next frame arrives.

    def begin(self, slot: int, frame: np.ndarray) -> None:
        self._frames[slot] = frame

    def push(self, slot: int, frame: np.ndarray) -> None:
        self._frames[slot] = np.concatenate([self._frames[slot, 1:], frame[None]])
