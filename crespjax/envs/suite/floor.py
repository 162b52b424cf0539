"""Drawing the floor: its checker where the papers saw it, and no shadow of its own.

Until 3.11, MuJoCo laid a plane's texture out from the plane's centre, half a tile off. It now starts at a corner, which
moves the checker by a distance that depends on the plane's size. Rolling the texture by that distance moves it back.
"""

import mujoco
import numpy as np
from dm_control.mujoco import Physics

# Nothing can be seen under their floors, from any camera. In other domains, such as reacher, walls reach below it.
NOTHING_BENEATH = ("ball_in_cup", "cartpole", "cheetah", "finger", "walker")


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


def cast_no_shadow(physics: Physics, scene: mujoco.MjvScene) -> None:
    """Leaves an opaque floor out of the shadow map, as decoration is. That saves up to a third of a frame's time."""
    floor = scene.geoms[0]
    if floor.type == mujoco.mjtGeom.mjGEOM_PLANE and floor.rgba[3] == 1:
        floor.category = mujoco.mjtCatBit.mjCAT_DECOR
