"""One simulator with its OpenGL context, which plays any episode of a task under any scene."""

import mujoco
import numpy as np
from distracting_control import camera, color, suite_utils
from dm_control.mujoco import Camera
from dm_control.rl.control import PhysicsError
from dm_env import TimeStep
from OpenGL import GL

from crespjax.datasets.dmcgb import Palette
from crespjax.envs.specs import Episode, Scene, Step, Task
from crespjax.envs.suite import tasks
from crespjax.envs.suite.appearance import GreenScreen, paint_textures
from crespjax.envs.suite.background import SKY_SIDE, Background, finest_side
from crespjax.envs.suite.floor import centre_texture
from crespjax.errors import SettingError


class Environment:
    """An episode depends on its `Episode` and its actions alone, never on the episodes played before it."""

    def __init__(self, task: Task) -> None:
        self._task, self._domain = task, tasks.domain_of(task.name)
        self.plain = self._distracted = tasks.load(task.name)
        self.physics = self.plain.physics
        if task.floor == "papers":
            for texture in range(self.physics.model.ntex):
                centre_texture(self.physics, texture)
        self._colors = self.physics.model.mat_rgba.copy()
        self._body = self.physics.model.name2id("self", "material")
        self._background: Background | None = None
        self._screen: GreenScreen | None = None
        self._palette: Palette | None = ()  # What the textures show. None: a clip.
        self._source = ""
        bounds = self.plain.action_spec()
        self._middle, self._half_range = (bounds.maximum + bounds.minimum) / 2, (bounds.maximum - bounds.minimum) / 2
        self.action_size = bounds.shape[0]

        visual = self.physics.model.vis
        visual.global_.offwidth = visual.global_.offheight = task.image_size
        if task.cheap_graphics:
            visual.quality.shadowsize, visual.quality.numslices, visual.quality.numstacks = 0, 8, 4
            visual.quality.numquads = 1
        self._camera_id = 2 if self._domain == "quadruped" else 0
        self._camera = Camera(self.physics, task.image_size, task.image_size, self._camera_id)
        if task.cheap_graphics:
            self._camera.scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
        # In software, making mipmaps takes longer than drawing. Other drivers round them in their own ways.
        self._sky_side = SKY_SIDE
        if "llvmpipe" in self.renderer():
            self._sky_side = finest_side(task.image_size, self.physics.model.cam_fovy[self._camera_id])

    def renderer(self) -> str:
        """What really draws the frames, such as a GPU's name or "llvmpipe"."""
        with self.physics.contexts.gl.make_current() as gl:
            return gl.call(GL.glGetString, GL.GL_RENDERER).decode()

    def reset(self, episode: Episode) -> Step:
        scene, seed, dynamic = episode.scene, episode.distraction_seed, self._task.dynamic
        self.plain.task.random.seed(episode.task_seed)
        self.physics.model.mat_rgba[:] = self._colors
        self._distracted = self.plain
        self._source = f"{scene.color or scene.camera:g}"
        self._close_clips()
        self._paint(scene, seed)
        if scene.footage:
            self._screen, self._source = GreenScreen(scene.footage), scene.footage.name
        if scene.clips:
            self._background = Background(self.physics, scene.clips, seed, dynamic, self._sky_side)
            self._source = self._background.path.name
            floor = suite_utils.get_background_kwargs(self._domain, None, dynamic, None)["ground_plane_alpha"]
            self.physics.named.model.mat_rgba["grid", "a"] = floor
        if scene.camera:
            if camera.CAMERA_MODES[self.physics.model.cam_mode[0]] not in ("fixed", "trackcom"):
                raise SettingError(
                    f"env.task={self._task.name!r} has a camera that follows a target, which the benchmark cannot "
                    "move. Use the color or background distraction."
                )
            settings = suite_utils.get_camera_kwargs(self._domain, scene.camera, dynamic)
            self._distracted = camera.DistractingCameraEnv(self._distracted, self._camera_id, seed=seed, **settings)
        if scene.color:
            settings = suite_utils.get_color_kwargs(scene.color, dynamic)
            self._distracted = color.DistractingColorEnv(self._distracted, seed=seed, **settings)
        return self._observe(self._distracted.reset())

    def step(self, action: np.ndarray) -> Step:
        """Repeats an action from [-1, 1], and renders once."""
        if not np.isfinite(action).all():
            return Step.failed(self._task, self._source, "the policy's action is not finite")
        control, reward = self._middle + self._half_range * action, 0.0
        for _ in range(self._task.action_repeat):
            try:
                result = self._distracted.step(control)
            except PhysicsError as error:
                return Step.failed(self._task, self._source, f"the physics diverged ({error})")
            reward += float(result.reward)
            if self._background:
                self._background.advance()
            if result.last():
                break
        return self._observe(result)._replace(reward=reward, last=result.last(), terminal=result.discount == 0)

    def close(self) -> None:
        self._close_clips()
        self.physics.free()

    def _paint(self, scene: Scene, seed: int) -> None:
        number = np.random.RandomState(seed).randint(len(scene.palettes)) if scene.palettes else None
        palette = () if number is None else scene.palettes[number]
        if palette != self._palette and not (scene.clips and self._palette is None):
            paint_textures(self.physics, palette, centred=self._task.floor == "papers")
        self._palette = None if scene.clips else palette
        if color := dict(palette).get("self_rgb"):
            self.physics.model.mat_rgba[self._body, :3] = color
            self._source = f"palette {number}"

    def _observe(self, result: TimeStep) -> Step:
        if self._background:
            self._background.show()
        frame = self._screen.key(self._camera.render()) if self._screen else self._camera.render().copy()
        state = np.concatenate([np.ravel(part) for part in result.observation.values()], dtype=np.float32)
        return Step(frame, self._source, state=state, color=self.physics.model.mat_rgba[self._body, :3].copy())

    def _close_clips(self) -> None:
        for clip in (self._background, self._screen):
            if clip:
                clip.close()
        self._background = self._screen = None
