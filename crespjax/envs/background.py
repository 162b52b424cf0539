"""The benchmark's video background, with the pixels of `distracting_control`'s wrapper.

That wrapper decodes a whole clip at each reset and uploads the sky at each control step. This decodes and uploads only
the frames that are rendered.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import mujoco
import numpy as np
from dm_control.mujoco import Physics

from crespjax.datasets.clips import open_clip


def sky_texture(physics: Physics) -> int:
    return int(np.flatnonzero(physics.model.tex_type == mujoco.mjtTexture.mjTEXTURE_SKYBOX)[0])


def upload_texture(physics: Physics, index: int) -> None:
    with physics.contexts.gl.make_current() as gl:
        gl.call(mujoco.mjr_uploadTexture, physics.model.ptr, physics.contexts.mujoco.ptr, index)


class Background:
    """One episode's clip, played to and fro from a random frame. It makes the library's draws in the same order."""

    def __init__(self, physics: Physics, clips: Sequence[Path], seed: int, dynamic: bool) -> None:
        self._physics, self._sky = physics, sky_texture(physics)
        random = np.random.RandomState(seed)
        self.path = clips[random.choice(len(clips))]
        self._clip = open_clip(self.path)
        self._index = int(random.choice(len(self._clip)))
        self._direction = int(random.choice([-1, 1])) if dynamic else 0
        self._shown: int | None = None

    def advance(self) -> None:
        """One control step. As in the library, the last frame shows twice at a turn and the first once."""
        self._index += self._direction
        if self._index <= 0:
            self._index, self._direction = 0, abs(self._direction)
        if self._index >= len(self._clip):
            self._index, self._direction = len(self._clip) - 1, -abs(self._direction)

    def show(self) -> None:
        """Puts the current frame on all six faces of the sky."""
        if self._index == self._shown:
            return
        model = self._physics.model
        side, start = int(model.tex_width[self._sky]), model.tex_adr[self._sky]
        model.tex_height[self._sky] = side  # A square sky is repeated on each face.
        face = model.tex_data[start : start + side * side * 3].reshape(side, side, 3)
        cv2.resize(self._clip[self._index], (side, side), dst=face, interpolation=cv2.INTER_LINEAR)
        upload_texture(self._physics, self._sky)
        self._shown = self._index

    def close(self) -> None:
        self._clip.close()
