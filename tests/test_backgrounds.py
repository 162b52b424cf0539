import contextlib
import gc
import shutil
import weakref

import av
import numpy as np
import pytest
from helpers import clip_frames, write_frames, write_video
from PIL import Image

from crespjax.datasets import clips
from crespjax.datasets.backgrounds import davis_names, split_clips
from crespjax.errors import SettingError

TOP = "DAVIS-2017-trainval-480p"


def names(paths):
    return [path.name for path in paths]


def frames_of(path, order=None):
    with contextlib.closing(clips.open_clip(path)) as clip:
        return np.array([clip[index] for index in (range(len(clip)) if order is None else order)])


@pytest.mark.parametrize("level", ["", TOP, f"{TOP}/DAVIS", f"{TOP}/DAVIS/JPEGImages", f"{TOP}/DAVIS/JPEGImages/480p"])
def test_davis_is_found_from_any_level(level, davis):
    split = split_clips(str(davis / level), 2, None)
    assert (split.dataset, names(split.train), len(split.test)) == ("davis", ["bear", "bmx-bumps"], 30)
    assert {path.parent.parent.name for path in split.train + split.test} == {"JPEGImages"}


def test_davis_with_a_missing_clip_or_only_masks_is_refused(davis, tmp_path):
    shutil.copytree(davis / TOP, tmp_path / TOP, ignore=shutil.ignore_patterns("judo"))
    with pytest.raises(SettingError, match=r"lacks 1 .*judo"):
        split_clips(str(tmp_path), 2, None)
    for level in ("Annotations", "Annotations/480p"):
        with pytest.raises(SettingError, match="DAVIS"):
            split_clips(str(davis / TOP / "DAVIS" / level), 2, None)


def test_own_clips_split_in_natural_order_whatever_lies_beside_them(tmp_path):
    root = tmp_path / "mes vidéos"
    for number, name in enumerate(["clip 1", "dog", "clip 10"]):
        write_frames(root / name, number, 3)
    for number, name in enumerate(["clip 2.MP4", "Clip 3.mov", "train.mkv"]):
        write_video(root / name, 10 + number, 3)
    write_frames(root / "__MACOSX" / "clip 1", 20, 2)
    clip_frames(0, 1)[0].save(root / "cover.jpg")
    for junk in (".DS_Store", "._clip 2.MP4", "notes.txt", "clip 1/._0.png", "clip 1/Thumbs.db"):
        (root / junk).write_bytes(b"junk")
    for count in (1, 2, 3):
        split = split_clips(str(root), count, None)
        assert names(split.train) == ["clip 1", "clip 2.MP4", "Clip 3.mov"][:count]
        assert (split.dataset, names(split.test)) == ("custom", ["dog", "train.mkv"])
    assert names(split_clips(str(root), 5, None).test) == ["train.mkv"]


def test_a_users_own_split_is_respected(tmp_path):
    for number, name in enumerate(["test/a", "test/b", "Train/c", "Train/d"]):
        write_frames(tmp_path / name, number, 2)
    split = split_clips(str(tmp_path), 2, None)
    assert (names(split.train), names(split.test)) == (["c", "d"], ["a", "b"])
    with pytest.raises(SettingError, match="holds 2 training and 2 test clips, but this run needs 3 and 1"):
        split_clips(str(tmp_path), 3, None)


def test_a_copy_in_both_sets_is_refused(tmp_path):
    write_video(tmp_path / "a.mp4", 0, 3)
    shutil.copy(tmp_path / "a.mp4", tmp_path / "b.mp4")
    with pytest.raises(SettingError, match=r"b\.mp4 is a copy of .*a\.mp4"):
        split_clips(str(tmp_path), 1, None)


@pytest.mark.parametrize("broken", ["a/1.png", "z.mp4"])
def test_an_unreadable_file_is_named(broken, tmp_path):
    write_frames(tmp_path / "a", 0, 3)
    write_frames(tmp_path / "b", 1, 3)
    (tmp_path / broken).write_bytes(b"not a picture")
    with pytest.raises(SettingError, match=broken):
        split_clips(str(tmp_path), 1, None)


def test_frames_as_people_save_them_equal_clean_ones(tmp_path):
    frames = [frame.convert("L").convert("RGB") for frame in clip_frames(0, 12)]
    turned = Image.Exif()
    turned[0x0112] = 3  # The orientation tag: upside down.
    for index, frame in enumerate(frames):
        stored = frame.convert(["RGBA", "L", "RGB"][index % 3]).rotate(180 * (index % 2))
        stored.save(tmp_path / f"frame{index + 1}.PNG", exif=turned if index % 2 else b"")
    np.testing.assert_array_equal(frames_of(tmp_path), frames)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {"g": "9", "bf": "3", "sc_threshold": "0"}),
        ("a.mkv", "libx264", {"g": "9", "sc_threshold": "0"}),
        ("a.webm", "libvpx-vp9", {"g": "9", "deadline": "realtime"}),
        ("a.avi", "mpeg4", {"bf": "2"}),
        ("b.avi", "libx264", {"g": "9", "bf": "3", "sc_threshold": "0"}),
        ("a.wmv", "wmv2", {}),
    ],
)
def test_a_videos_frames_are_the_same_in_any_order(name, codec, options, tmp_path, monkeypatch):
    monkeypatch.setattr(clips, "RECENT_BYTES", 12_000)
    write_video(tmp_path / name, 0, 40, codec, options=options)
    with av.open(tmp_path / name) as container:
        expected = np.array([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
    np.testing.assert_array_equal(frames_of(tmp_path / name), expected)
    order = [*range(39, -1, -1), *np.random.default_rng(0).permutation(40)]
    np.testing.assert_array_equal(frames_of(tmp_path / name, order), expected[order])


def test_a_closed_video_is_freed_without_the_garbage_collector(tmp_path):
    write_video(tmp_path / "a.mp4", 0, 10)
    gc.disable()
    try:
        with contextlib.closing(clips.open_clip(tmp_path / "a.mp4")) as video:
            assert video[3].shape == (32, 48, 3)
        alive = weakref.ref(video)
        del video
        assert alive() is None
    finally:
        gc.enable()


def test_part_of_davis_is_used_only_when_asked_for_and_is_labelled(davis, tmp_path):
    shutil.copytree(davis / TOP, tmp_path / TOP, ignore=shutil.ignore_patterns("judo", "bear"))
    with pytest.raises(SettingError, match=r"data\.allow_partial=True"):
        split_clips(str(tmp_path), 2, None)
    split = split_clips(str(tmp_path), 2, None, allow_partial=True)
    assert (split.dataset, names(split.train), len(split.test)) == ("davis_partial", ["bmx-bumps", "boat"], 29)
    assert split_clips(str(davis), 2, None, allow_partial=True).dataset == "davis"


def test_the_lists_of_clips_are_the_librarys():
    from distracting_control import background

    lists = davis_names()
    assert names(lists.train) == background.DAVIS17_TRAINING_VIDEOS
    assert names(lists.test) == background.DAVIS17_VALIDATION_VIDEOS


def test_sixteen_bit_grey_equals_eight_bit(tmp_path):
    grey = np.asarray(clip_frames(0, 1)[0].convert("L"))
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "1.png")
    np.testing.assert_array_equal(frames_of(tmp_path)[0], np.dstack([grey] * 3))


def test_damage_in_the_middle_of_a_clip_is_found_before_it_is_played(tmp_path):
    write_video(tmp_path / "a.mp4", 0, 40, options={"g": "10"})
    write_frames(tmp_path / "b", 0, 3, "{}.jpg")
    assert clips.clip_digest(tmp_path / "a.mp4") != clips.clip_digest(tmp_path / "b")
    with av.open(tmp_path / "a.mp4") as video:
        start, size = [(packet.pos, packet.size) for packet in video.demux(video=0)][23]
    with (tmp_path / "a.mp4").open("r+b") as file:
        file.seek(start)
        file.write(bytes(size))
    (tmp_path / "b" / "1.jpg").write_bytes((tmp_path / "b" / "1.jpg").read_bytes()[:-100])
    for name in ("a.mp4", "b"):
        with pytest.raises(SettingError, match=name):
            clips.clip_digest(tmp_path / name)


def test_links_in_circles_are_followed_once_and_a_vast_folder_is_refused(tmp_path, monkeypatch):
    for number in range(30):
        (tmp_path / f"loop {number}").symlink_to(tmp_path)
    for number in range(2):
        write_frames(tmp_path / str(number), number, 2)
    split = split_clips(str(tmp_path), 1, None)
    assert names(split.train + split.test) == ["0", "1"]
    monkeypatch.setattr("crespjax.datasets.backgrounds.MOST_FOLDERS", 2)
    with pytest.raises(SettingError, match="more than 2 folders"):
        split_clips(str(tmp_path), 1, None)
