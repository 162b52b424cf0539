import colorsys
import contextlib
import itertools
import json
import os
import re
import shutil

import av
import numpy as np
import pytest
import runs
from dm_control import suite
from dm_control.suite import common
from helpers import random_palettes, tiny_flags, write_palettes
from scipy import ndimage

import crespjax
from crespjax import cli
from crespjax.datasets.dmcgb import mode_files, read_palettes
from crespjax.envs.specs import Episode, Scene, Task
from crespjax.envs.suite import tasks
from crespjax.envs.suite.appearance import is_green
from crespjax.envs.suite.background import upload_texture
from crespjax.envs.suite.floor import centre_texture
from crespjax.envs.suite.scenes import load_mode
from crespjax.envs.suite.simulator import Environment
from crespjax.errors import SettingError
from crespjax.settings.schema import MODES

# Where each of a palette's colours stands in the suite's own files.
PLACES = {
    "grid_rgb1": 'rgb1=".1 .2 .3"',
    "grid_rgb2": 'rgb2=".2 .3 .4"',
    "grid_markrgb": 'markrgb=".2 .3 .4"',
    "self_rgb": 'name="self" rgba=".7 .5 .3 1"',
    "skybox_rgb": 'rgb1=".4 .6 .8"',
    "skybox_rgb2": 'rgb2="0 0 0"',
    "skybox_markrgb": 'markrgb="1 1 1"',
}


def plain_green(pixels):
    """Whether colorsys puts each pixel in the key's range, and whether it lies on a bound, where rounding decides."""
    hsv = np.array([colorsys.rgb_to_hsv(*pixel) for pixel in (pixels.reshape(-1, 3) / 255).tolist()]) * [360, 255, 255]
    margins = np.column_stack([hsv - [100, 80, 70], 185 - hsv[:, 0]]).min(1).reshape(pixels.shape[:-1])
    return margins >= 0, abs(margins) < 1e-9


def recompiled_frame(task, palette):
    """As DMC-GB does it: the model is compiled again from edited files."""
    assets = common.ASSETS
    for part, color in palette:
        text = " ".join(map(str, color)) + " 1" * (part == "self_rgb")
        edited = re.sub(r'"[^"]*"$', f'"{text}"', PLACES[part])
        assets = {name: content.replace(PLACES[part].encode(), edited.encode()) for name, content in assets.items()}
    environment = suite.load(*tasks.TASKS[task], task_kwargs={"random": 0})
    physics = environment.physics
    physics.reload_from_xml_string(getattr(suite, tasks.domain_of(task)).get_model_and_assets()[0], assets)
    centre_texture(physics, physics.model.name2id("grid", "texture"))
    upload_texture(physics, physics.model.name2id("grid", "texture"))
    environment.reset()
    frame = physics.render(84, 84, 0).copy()
    physics.free()
    return frame


def bilinear(frame, size=84):
    rows, columns = ((np.arange(size) + 0.5) * length / size - 0.5 for length in frame.shape[:2])
    grid = np.meshgrid(rows, columns, range(3), indexing="ij")
    return ndimage.map_coordinates(frame.astype(float), grid, order=1, mode="nearest")


def test_keying_equals_colorsys_and_includes_its_bounds():
    pixels = np.random.default_rng(0).integers(0, 256, (200_000, 3), np.uint8)
    expected, tie = plain_green(pixels)
    np.testing.assert_array_equal(is_green(pixels), expected | tie)
    assert tie.any() and 0.15 < expected.mean() < 0.25


@pytest.mark.parametrize("task", ["walker_walk", "finger_spin"])
@pytest.mark.parametrize("files", ["dmcgb", "reference_data"])
def test_each_modes_frames_equal_a_recompiled_and_keyed_scene(task, files, request):
    folder = request.getfixturevalue(files) / ("dmcgb" if files == "reference_data" else "")
    with contextlib.closing(Environment(Task(task, 2))) as environment:
        for name in MODES:
            scene = load_mode(name, str(folder), allow_partial=True).scenes[0]
            step = environment.reset(Episode(scene, 0, 3))
            palette = scene.palettes[0 if scene.footage else int(step.source.removeprefix("palette "))]
            if not scene.footage:
                expected = recompiled_frame(task, palette)
                np.testing.assert_array_equal(step.frame, expected)
                continue
            with av.open(scene.footage) as video:
                footage = [frame.to_ndarray(format="rgb24") for frame in itertools.islice(video.decode(video=0), 5)]
            for t in range(1, 5):
                step = environment.step(np.ones(environment.action_size))
                if t in (1, 4):  # The made-up clips have wrapped by then.
                    drawn = environment._camera.render()
                    green, tie = plain_green(drawn)
                    expected = np.where(green[..., None], bilinear(footage[t % len(footage)]), drawn)
                    assert abs(step.frame - expected)[~tie].max() <= 1
                    assert green.mean() > (0.7 if name == "video_hard" else 0.05)
            environment.reset(Episode(scene, 0, 3))
            expected = recompiled_frame(task, palette)
            np.testing.assert_array_equal(environment._camera.render(), expected)


@pytest.mark.parametrize("task", ["cartpole_swingup", "fish_swim"])
def test_modes_and_distractions_leave_nothing_behind(task, dmcgb):
    clip = dmcgb / "video_easy" / "video0.mp4"
    scenes = [Scene(), Scene(0.3, 0.3, (clip,)), *(load_mode(name, str(dmcgb), True).scenes[0] for name in MODES[1::2])]
    with contextlib.closing(Environment(Task(task, 2, 32))) as environment:
        order = [0, 1, 0, 2, 0, 3, 0, 1, 1, 2, 1, 3, 1, 2, 3, 2]
        frames = [environment.reset(Episode(scenes[index], 0, 0)).frame.tobytes() for index in order]
    assert len(set(zip(order, frames, strict=True))) == len(set(frames)) == 4


def test_clips_play_in_numeric_order_from_the_second_whatever_lies_beside_them(dmcgb, tmp_path):
    root = shutil.copytree(dmcgb, tmp_path / "mes données" / "src" / "env" / "data")
    (root / "video_hard" / "video2.mp4").rename(root / "video_hard" / "video2.MP4")
    for junk in (".DS_Store", "._video1.mp4"):
        (root / "video_hard" / junk).write_bytes(b"junk")
    mode = load_mode("video_hard", str(tmp_path / "mes données"), allow_partial=True)
    assert [scene.footage.stem for scene in mode.scenes] == ["video1", "video2", "video10", "video0"]
    (root / "video_hard" / "video3.mp4").write_bytes(b"junk")
    with pytest.raises(SettingError, match=r"video3\.mp4"):
        load_mode("video_hard", str(root), allow_partial=True)


@pytest.mark.parametrize("mode", ["color_easy", "video_hard"])
def test_files_that_are_not_all_the_benchmarks_are_refused_unless_asked_for(mode, dmcgb):
    with pytest.raises(SettingError, match=rf"files of {mode} are missing or differ.*data\.allow_partial=True"):
        mode_files(mode, str(dmcgb), allow_partial=False)


def test_the_real_palettes_are_whole(reference_data):
    for name in MODES[:2]:
        mode = load_mode(name, str(reference_data / "dmcgb"), allow_partial=False)
        assert (mode.partial, len(set(mode.scenes[0].palettes))) == (False, 100)


def test_a_palette_file_that_holds_anything_but_arrays_is_refused_without_running_it(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    palettes = random_palettes(0)
    write_palettes(tmp_path / "good.pt", palettes)
    assert dict(read_palettes(tmp_path / "good.pt")[2])["self_rgb"] == tuple(palettes[2]["self_rgb"])
    for content in ([palettes[0] | {"self_rgb": Trap()}], [palettes[0] | {"self_rgb": "red"}], [], "text"):
        write_palettes(tmp_path / "bad.pt", content)
        with pytest.raises(SettingError, match=r"bad\.pt is not a list of DMC-GB palettes"):
            read_palettes(tmp_path / "bad.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.exhaustive
def test_a_run_reports_each_mode_and_labels_partial_data(dmcgb, tmp_path, capsys):
    data = {"data__dmcgb": dmcgb, "data__allow_partial": True, "eval__modes": "color_hard,video_easy"}
    flags = tiny_flags("sac", env__distraction="none", env__action_repeat=100, train__init_steps=30, **data)
    assert cli.main(["train", *flags, f"--workdir={tmp_path}"]) == 0
    assert "(partial data: color_hard, video_easy)" in capsys.readouterr().out
    assert json.loads((tmp_path / "run.json").read_text())["scenes"]["modes"]["video_easy"]["partial"]
    rows = runs.rows(tmp_path, "eval.csv")
    tests = ["test", "color_hard", "video_easy"]
    assert [row["env"] for row in rows[::2]] == [*tests, *tests, "train", *tests]
    assert [row["source"] for row in rows[-2:]] == ["video1.mp4", "video2.mp4"]
    returns = crespjax.evaluate(tmp_path, distraction="video_easy", episodes=2)
    assert returns[0] == pytest.approx(np.mean([float(row["return"]) for row in rows[-2:]]), 1e-3)
    assert (tmp_path / "evaluations" / "001-video_easy_partial" / "scenes.png").exists()
