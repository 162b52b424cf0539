"""DMC-GB's four test modes."""

from crespjax.datasets.dmcgb import mode_files, read_palettes
from crespjax.envs.specs import Mode, Scene

GREEN = (0.2, 0.8, 0.2)
SKY, FLOOR = ("skybox_rgb", "skybox_rgb2", "skybox_markrgb"), ("grid_rgb1", "grid_rgb2", "grid_markrgb")
GREEN_PARTS = {"video_easy": SKY, "video_hard": SKY + FLOOR}


def load_mode(name: str, folder: str, allow_partial: bool) -> Mode:
    files, partial = mode_files(name, folder, allow_partial)
    if name not in GREEN_PARTS:
        return Mode(name, (Scene(palettes=read_palettes(files[0])),), partial)
    screen = tuple((part, GREEN) for part in GREEN_PARTS[name])
    # DMC-GB moves on to the next clip before it plays one, so video0 comes last.
    files.sort(key=lambda path: path.stem.lower() == "video0")
    return Mode(name, tuple(Scene(palettes=(screen,), footage=path) for path in files), partial)
