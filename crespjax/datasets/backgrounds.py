"""Finding background clips in a folder, and splitting them into training and test sets."""

import ast
import contextlib
import hashlib
import importlib.metadata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from crespjax.datasets.catalogue import locate
from crespjax.datasets.clips import IMAGE_SUFFIXES, VIDEO_SUFFIXES, FrameFolder, open_clip, visible_entries
from crespjax.errors import SettingError
from crespjax.system.installation import require_suite

DEPTH = 5  # Of folders searched: enough for downloads/DAVIS-2017-trainval-480p/DAVIS/JPEGImages/480p/bear.
MOST_FOLDERS = 20_000
TRAIN_FOLDERS, TEST_FOLDERS = ("train", "training"), ("test", "testing", "val", "validation")
ALTERNATIVE = "DAVIS 2017 or to a folder of your own video files or frame folders"


class Split(NamedTuple):
    dataset: str  # "davis", "davis_partial" or "custom".
    train: list[Path]
    test: list[Path]


def davis_names() -> Split:
    """The benchmark's two lists. Importing their module would start OpenGL, so they are read from its source."""
    require_suite()
    source = importlib.metadata.distribution("distracting-control").locate_file("distracting_control/background.py")
    statements = ast.parse(Path(str(source)).read_bytes()).body
    lists = {ast.unparse(each.targets[0]): each.value for each in statements if isinstance(each, ast.Assign)}
    names = (ast.literal_eval(lists[f"DAVIS17_{split}_VIDEOS"]) for split in ("TRAINING", "VALIDATION"))
    return Split("davis", *([Path(name) for name in each] for each in names))


def split_clips(folder: str, train_count: int | None, test_count: int | None, allow_partial: bool = False) -> Split:
    """The first `train_count` training clips and `test_count` test clips (None: all), checked readable and disjoint.

    Other clips than DAVIS's go by the user's own train and test folders, or else the last third are the test set.
    """
    root = locate("data.backgrounds", folder, ["davis"], "This distraction needs background clips", ALTERNATIVE)
    clips = list(_find(root, DEPTH, set()))
    if not clips:
        raise SettingError(f"data.backgrounds: {root} holds no video files and no folders of frames.")
    split = _as_davis(root, clips, train_count, test_count, allow_partial)
    split = split or _as_custom(root, clips, train_count, test_count)
    seen = {_fingerprint(path): path for path in split.train}
    for path in split.test:
        if twin := seen.get(_fingerprint(path)):
            raise SettingError(f"The test clip {path} is a copy of the training clip {twin}. Remove one of them.")
    return split


def _find(folder: Path, depth: int, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:  # Links may lead round in circles.
        return
    seen.add(folder.resolve())
    if len(seen) > MOST_FOLDERS:
        raise SettingError(f"data.backgrounds holds more than {MOST_FOLDERS:,} folders. Give one nearer to the clips.")
    if folder.name.startswith("Annotations") and (folder.parent / "JPEGImages").is_dir():
        return  # DAVIS's masks, under the same names as its clips.
    entries = visible_entries(folder)
    found = False
    for path in entries:
        suffix = path.suffix.lower()
        if suffix in VIDEO_SUFFIXES:
            inner = [path]
        else:
            descend = depth and suffix not in IMAGE_SUFFIXES and path.is_dir()
            inner = list(_find(path, depth - 1, seen)) if descend else []
        found |= bool(inner)
        yield from inner
    # Images beside other clips are thumbnails, not frames.
    if not found and any(path.suffix.lower() in IMAGE_SUFFIXES for path in entries):
        yield folder


def _as_davis(
    root: Path, clips: Sequence[Path], train_count: int | None, test_count: int | None, allow_partial: bool
) -> Split | None:
    davis = davis_names()
    names = {path.name for path in davis.train + davis.test}
    # Where both resolutions are present, the benchmark's comes last and wins.
    known = {clip.name: clip for clip in sorted(clips, key=lambda c: c.parent.name == "480p") if clip.name in names}
    layouts = {clip.parent.parent.name for clip in known.values()}
    if any(layout.startswith("Annotations") for layout in layouts):
        raise SettingError(f"data.backgrounds: {root} holds DAVIS's masks. Give the JPEGImages folder instead.")
    # Some of the names, such as "dog" and "train", are anyone's.
    if "JPEGImages" not in layouts and len(known) < len(davis.test):
        return None
    missing = [path.name for path in davis.train[:train_count] + davis.test[:test_count] if path.name not in known]
    train, test = ([known[path.name] for path in each if path.name in known] for each in (davis.train, davis.test))
    enough = len(train) >= (train_count or 1) and test
    if missing and not (allow_partial and enough):
        raise SettingError(
            f"data.backgrounds: {root} looks like DAVIS, but lacks {len(missing)} of the clips that this run needs "
            f"({', '.join(missing[:5])}{', ...' * (len(missing) > 5)}). Unzip all of DAVIS-2017-trainval-480p.zip"
            + (", or set data.allow_partial=True for results that are labelled partial." if enough else ".")
        )
    return Split("davis_partial" if missing else "davis", train[:train_count], test[:test_count])


def _as_custom(root: Path, clips: list[Path], train_count: int | None, test_count: int | None) -> Split:
    least_train, least_test = train_count or 1, test_count or 1
    tops = {clip: clip.relative_to(root).parts[0].lower() for clip in clips if root in clip.parent.parents}
    train, test = ([clip for clip in tops if tops[clip] in names] for names in (TRAIN_FOLDERS, TEST_FOLDERS))
    if train and test:
        if len(train) < least_train or len(test) < least_test:
            raise SettingError(
                f"data.backgrounds: {root} holds {len(train)} training and {len(test)} test clips, but this run needs "
                f"{least_train} and {least_test}. Add video files or frame folders."
            )
        return Split("custom", train[:train_count], test[:test_count])
    if len(clips) < least_train + least_test:
        raise SettingError(
            f"data.backgrounds: {root} holds {len(clips)} clip{'s' * (len(clips) > 1)}, but this run needs "
            f"{least_train + least_test}: {least_train} for training and {least_test} unseen. "
            "Add video files or frame folders."
        )
    boundary = max(len(clips) - max(len(clips) // 3, least_test), least_train)
    return Split("custom", clips[:boundary][:train_count], clips[boundary:][:test_count])


def _fingerprint(path: Path) -> bytes:
    with contextlib.closing(open_clip(path)) as clip:
        if isinstance(clip, FrameFolder):
            clip.check_headers()
        return hashlib.sha256(b"%d" % len(clip) + clip[0].tobytes() + clip[len(clip) - 1].tobytes()).digest()
