"""DMC-GB's changes to a scene: palettes, and the green screen with its videos.

DMC-GB recompiles the model, and so makes a new OpenGL context, at each reset. This compiles only the two textures, and
copies them into the running model.
"""

from pathlib import Path
from xml.etree import ElementTree

import cv2
import mujoco
import numpy as np
from dm_control.mujoco import Physics
from dm_control.suite import common

from crespjax.datasets.clips import open_clip
from crespjax.datasets.dmcgb import Palette
from crespjax.envs.suite.background import upload_texture
from crespjax.envs.suite.floor import centre_texture

TEXTURE_FILES = {"grid": "./common/materials.xml", "skybox": "./common/skybox.xml"}


def paint_textures(physics: Physics, palette: Palette, centred: bool) -> None:
    """The suite's floor and sky in a palette's colours. An empty palette restores them."""
    assets = ElementTree.Element("asset")
    for name, file in TEXTURE_FILES.items():
        (texture,) = ElementTree.fromstring(common.ASSETS[file]).iter("texture")
        for part, color in palette:
            attribute = part.removeprefix(f"{name}_")
            if attribute != part:
                texture.set("rgb1" if attribute == "rgb" else attribute, " ".join(map(str, color)))
        assets.append(texture)
    painted = mujoco.MjModel.from_xml_string(f"<mujoco>{ElementTree.tostring(assets, 'unicode')}</mujoco>")
    model = physics.model
    for name, pixels in zip(TEXTURE_FILES, np.split(painted.tex_data, painted.tex_adr[1:]), strict=True):
        index = model.name2id(name, "texture")
        # A clip on the sky changes its size.
        model.tex_height[index], model.tex_width[index] = (
            painted.texture(name).height[0],
            painted.texture(name).width[0],
        )
        model.tex_data[model.tex_adr[index] :][: len(pixels)] = pixels
        if centred:
            centre_texture(physics, index)
        upload_texture(physics, index)


def is_green(frame: np.ndarray) -> np.ndarray:
    """Hue from 100° to 185°, saturation at least 80/255 and value at least 70/255, in exact integer arithmetic."""
    red, green, blue = np.moveaxis(frame.astype(np.int32), -1, 0)
    value = np.maximum(np.maximum(red, green), blue)
    chroma = value - np.minimum(np.minimum(red, green), blue)
    # Where green is largest the hue is 120° + 60°·(b - r)/chroma, and where blue is, 240° + 60°·(r - g)/chroma.
    hue = np.where(green == value, 3 * (blue - red) >= -chroma, (blue == value) & (12 * (red - green) <= -11 * chroma))
    return hue & (255 * chroma >= 80 * value) & (value >= 70)


class GreenScreen:
    """One episode's video, from its first frame and one frame further each time, wrapping."""

    def __init__(self, path: Path) -> None:
        self._clip, self._shown = open_clip(path), 0

    def key(self, frame: np.ndarray) -> np.ndarray:
        footage = self._clip[self._shown % len(self._clip)]
        self._shown += 1
        footage = cv2.resize(footage, frame.shape[1::-1], interpolation=cv2.INTER_LINEAR)
        return np.where(is_green(frame)[..., None], footage, frame)

    def close(self) -> None:
        self._clip.close()
