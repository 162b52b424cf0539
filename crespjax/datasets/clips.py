"""Reading any frame of a video file, or of a folder of images, in bounded memory."""

import bisect
import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import av
import natsort
import numpy as np
from PIL import Image, ImageOps

from crespjax.datasets import contents
from crespjax.errors import SettingError

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"}
VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".gif"}
RECENT_BYTES = 24 * 2**20  # Of decoded frames that a video keeps for playing backwards.


class Clip(Protocol):
    """RGB frames [H, W, 3] by index."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> np.ndarray: ...
    def check(self) -> None: ...
    def close(self) -> None: ...


def open_clip(path: Path) -> Clip:
    return FrameFolder(path) if path.is_dir() else Video(path)


def clip_digest(path: Path, check: bool = True) -> str:
    """Of a clip's content. With `check`, every frame is decoded, so that damage is found before training."""
    files = FrameFolder(path).files if path.is_dir() else [path]

    def compute() -> str:
        if check:
            with contextlib.closing(open_clip(path)) as clip:
                clip.check()
        return contents.digest(map(contents.file_digest, files))

    with _reading(path):
        return contents.remembered("checked_clip" if check else "clip", files, compute)


def is_visible(name: str) -> bool:
    """False for what archivers and file browsers leave behind."""
    return not name.startswith(".") and name != "__MACOSX"


def visible_entries(folder: Path) -> list[Path]:
    """In natural order: 2 before 10."""
    with _reading(folder):
        entries = [path for path in folder.iterdir() if is_visible(path.name)]
    return natsort.natsorted(entries, key=lambda path: (path.stem.lower(), path.name))


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError, av.FFmpegError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or error
        raise SettingError(f"Cannot read {path}: {reason}. Replace or remove it.") from error


def read_image(path: Path, least: int | None = None) -> Image.Image:
    """Upright and RGB. A large JPEG is decoded at a smaller scale if that leaves `least` pixels a side."""
    with _reading(path), Image.open(path) as image:
        if least:
            image.draft(None, (least, least))
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I"):  # Pillow would clip 16-bit grey to white.
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        return upright.convert("RGB")


def check_image(path: Path) -> None:
    """Finds an empty or foreign file now, instead of hours into a run."""
    with _reading(path):
        Image.open(path).close()


class FrameFolder:
    """A clip stored as one image a frame."""

    def __init__(self, path: Path) -> None:
        self.files = [file for file in visible_entries(path) if file.suffix.lower() in IMAGE_SUFFIXES]

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> np.ndarray:
        return np.asarray(read_image(self.files[index]))

    def check_headers(self) -> None:
        for file in self.files:
            check_image(file)

    def check(self) -> None:
        for file in self.files:
            read_image(file, least=1)

    def close(self) -> None:
        """Nothing stays open."""


class Video:
    """A clip stored as a video file. Seeks go by the real timestamps, so a variable frame rate is no problem."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with _reading(path):
            self._container = av.open(path)
            self._streams = self._container.streams.video[:1]
            packets = [
                (packet.pts, packet.is_keyframe, packet.is_discard)
                for packet in (self._container.demux(self._streams) if self._streams else ())
                if packet.size
            ]
        self._length = sum(not discard for _, _, discard in packets)
        self._times = sorted(time for time, _, discard in packets if time is not None and not discard)
        self._key_times = sorted(time for time, key, _ in packets if time is not None and key)
        if not self._key_times:
            raise SettingError(f"{path} holds no video. Replace or remove it.")
        self._decoded: Iterator[tuple[int, av.VideoFrame]] = iter(())
        self._recent: dict[int, av.VideoFrame] = {}

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> np.ndarray:
        with _reading(self._path):
            frame = self._recent.get(index) or self._decode(index)
            return np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90)

    def check(self) -> None:
        with _reading(self._path):
            whole = sum(not frame.is_corrupt for _, frame in self._frames_from(self._key_times[0]))
        self._decoded, self._recent = iter(()), {}
        if whole < len(self):
            raise SettingError(f"Only {whole} of the {len(self)} frames of {self._path} decode. Replace or remove it.")

    def _decode(self, index: int) -> av.VideoFrame:
        keys = self._key_times[: bisect.bisect_right(self._key_times, index, key=self._index_at)]
        position = next(reversed(self._recent), index)
        if self._index_at(max(keys, default=0)) <= position + 1 <= index and self._advance(index):
            return self._recent[index]
        # Some containers land after the key frame asked for, so fall back through the earlier ones.
        for time in [*reversed(keys), 0]:
            self._decoded, self._recent = self._frames_from(time), {}
            if self._advance(index):
                return self._recent[index]
        raise SettingError(f"Cannot decode frame {index} of {self._path}. Replace or remove it.")

    def _index_at(self, time: int) -> int:
        return bisect.bisect_left(self._times, time)

    def _frames_from(self, time: int) -> Iterator[tuple[int, av.VideoFrame]]:
        """Frames are counted from the first, because AVI stamps the others in the order stored, not the order shown."""
        self._container.seek(time, stream=self._streams[0])
        frames = self._container.decode(self._streams[0])
        for first in frames:
            yield from enumerate(itertools.chain([first], frames), self._index_at(first.pts or 0))

    def _advance(self, index: int) -> bool:
        for position, frame in self._decoded:
            self._recent[position] = frame
            if len(self._recent) > max(RECENT_BYTES // sum(plane.buffer_size for plane in frame.planes), 1):
                del self._recent[next(iter(self._recent))]
            if position >= index:
                break
        return index in self._recent

    def close(self) -> None:
        # The generator refers back to this object, and the collector cannot see how much the frames weigh.
        self._decoded, self._recent = iter(()), {}
        self._container.close()
