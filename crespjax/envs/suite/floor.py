"""Drawing the floor's checker where the papers saw it.

Until 3.11, MuJoCo laid a plane's texture out from the plane's centre, half a tile off. It now starts at a corner, which
moves the checker by a distance that depends on the plane's size. Rolling the texture by that distance moves it back.
"""

import mujoco
import numpy as np
from dm_control.mujoco import Physics


def centre_texture(physics: Physics, texture: int) -> None:
    """Rolls a newly compiled texture in the model, if planes show it. In the suite they then all have one size."""
    model = physics.model
    materials = np.flatnonzero(model.mat_texid[:, mujoco.mjtTextureRole.mjTEXROLE_RGB] == texture)
    planes = np.flatnonzero((model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE) & np.isin(model.geom_matid, materials))
    if not len(planes):
        return
    shape = model.tex_height[texture], model.tex_width[texture], model.tex_nchannel[texture]
    across, down = (model.geom_size[planes[0], :2] * model.mat_texrepeat[model.geom_matid[planes[0]]] + 1) / 2
    pixels = model.tex_data[model.tex_adr[texture] :][: np.prod(shape)].reshape(shape)
    pixels[:] = np.roll(pixels, (round(down * shape[0]), round(across * shape[1])), axis=(0, 1))
