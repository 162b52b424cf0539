"""The benchmark's video background, with the pixels of `distracting_control`'s wrapper.

That wrapper decodes a whole clip at each reset and uploads the sky at each control step. This decodes and uploads only
the frames that are rendered, and can leave out the mipmap levels that are too fine for the camera to sample.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import mujoco
import numpy as np
from dm_control.mujoco import Physics

from crespjax.datasets.clips import open_clip

SKY_SIDE = 800  # Pixels, in every model of the suite.


def sky_texture(physics: Physics) -> int:
    return int(np.flatnonzero(physics.model.tex_type == mujoco.mjtTexture.mjTEXTURE_SKYBOX)[0])


def finest_side(image_size: int, field_of_view: float) -> int:
    """The side of the finest mipmap level of the sky that a camera can sample. The angle is in degrees."""
    # A face spans 2 in tangents. Texels look largest where a face's middle lies in the picture's corner: at most
    # 1 + 2·tan² times as large as in the picture's middle.
    tangent, side = math.tan(math.radians(field_of_view) / 2), SKY_SIDE
    while side % 2 == 0 and side / 2 * tangent >= image_size * (1 + 2 * tangent**2):
        side //= 2
    return side


def _next_level(face: np.ndarray) -> np.ndarray:
    """Half the size, as llvmpipe makes it: the means of columns and then of rows, each rounded up."""
    halved = cv2.resize(face, None, fx=0.5, fy=1, interpolation=cv2.INTER_LINEAR_EXACT)
    return cv2.resize(halved, None, fx=1, fy=0.5, interpolation=cv2.INTER_LINEAR_EXACT)


def upload_texture(physics: Physics, index: int) -> None:
    with physics.contexts.gl.make_current() as gl:
        gl.call(mujoco.mjr_uploadTexture, physics.model.ptr, physics.contexts.mujoco.ptr, index)


class Background:
    """One episode's clip, played to and fro from a random frame. It makes the library's draws in the same order."""

    def __init__(self, physics: Physics, clips: Sequence[Path], seed: int, dynamic: bool, side: int) -> None:
        self._physics, self._sky, self._side = physics, sky_texture(physics), side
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
        face = cv2.resize(self._clip[self._index], (SKY_SIDE, SKY_SIDE), interpolation=cv2.INTER_LINEAR)
        while len(face) > self._side:
            face = _next_level(face)
        model.tex_height[self._sky] = model.tex_width[self._sky] = self._side  # A square sky is repeated on each face.
        model.tex_data[model.tex_adr[self._sky] :][: face.size] = face.ravel()
        upload_texture(self._physics, self._sky)
        self._shown = self._index

    def close(self) -> None:
        self._clip.close()
