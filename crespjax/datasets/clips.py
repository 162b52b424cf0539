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

from crespjax.errors import SettingError

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"}
VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".gif"}
RECENT_BYTES = 48 * 2**20  # Of decoded frames that a video keeps for playing backwards.


class Clip(Protocol):
    """RGB frames [H, W, 3] by index."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> np.ndarray: ...
    def close(self) -> None: ...


def open_clip(path: Path) -> Clip:
    return FrameFolder(path) if path.is_dir() else Video(path)


def visible_entries(folder: Path) -> list[Path]:
    """A folder's entries in natural order (2 before 10), without what archivers and file browsers leave behind."""
    with _reading(folder):
        entries = [path for path in folder.iterdir() if not path.name.startswith(".") and path.name != "__MACOSX"]
    return natsort.natsorted(entries, key=lambda path: (path.stem.lower(), path.name))


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, av.FFmpegError) as error:
        reason = getattr(error, "strerror", None) or error
        raise SettingError(f"Cannot read {path}: {reason}. Replace or remove it.") from error


class FrameFolder:
    """A clip stored as one image a frame."""

    def __init__(self, path: Path) -> None:
        self.files = [file for file in visible_entries(path) if file.suffix.lower() in IMAGE_SUFFIXES]

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> np.ndarray:
        with _reading(self.files[index]), Image.open(self.files[index]) as image:
            return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))

    def check_headers(self) -> None:
        """Finds an empty or foreign file now, instead of hours into a run."""
        for file in self.files:
            with _reading(file):
                Image.open(file).close()

    def close(self) -> None:
        """Nothing stays open."""


class Video:
    """A clip stored as a video file. Frames are found by timestamp, so a variable frame rate is no problem."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with _reading(path):
            self._container = av.open(path, metadata_errors="ignore")
            streams = self._container.streams.video[:1]
            packets = [
                (packet.pts, packet.is_keyframe, packet.is_discard)
                for packet in (self._container.demux(streams) if streams else ())
                if packet.size
            ]
        if not packets or any(time is None for time, _, _ in packets):
            raise SettingError(f"{path} holds no timed video frames. Convert it to MP4, or remove it.")
        self._stream = streams[0]
        self._times = sorted(time for time, _, discard in packets if time is not None and not discard)
        self._key_times = sorted(time for time, key, _ in packets if time is not None and key)
        self._decoded: Iterator[av.VideoFrame] = iter(())
        self._recent: dict[int | None, av.VideoFrame] = {}

    def __len__(self) -> int:
        return len(self._times)

    def __getitem__(self, index: int) -> np.ndarray:
        time = self._times[index]
        with _reading(self._path):
            frame = self._recent.get(time) or self._decode(time)
            return np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90)

    def _decode(self, time: int) -> av.VideoFrame:
        key = bisect.bisect_right(self._key_times, time) - 1
        position = next(reversed(self._recent), None)
        if position is not None and self._key_times[max(key, 0)] <= position < time and self._advance(time):
            return self._recent[time]
        # Some containers land after the key frame asked for, so fall back through the earlier ones.
        for key_time in itertools.chain(reversed(self._key_times[: key + 1]), [0]):
            self._container.seek(key_time, stream=self._stream)
            self._decoded, self._recent = self._container.decode(self._stream), {}
            if self._advance(time):
                return self._recent[time]
        raise SettingError(f"Cannot decode every frame of {self._path}. Replace or remove it.")

    def _advance(self, time: int) -> bool:
        for frame in self._decoded:
            self._recent[frame.pts] = frame
            if len(self._recent) > max(RECENT_BYTES // sum(plane.buffer_size for plane in frame.planes), 1):
                del self._recent[next(iter(self._recent))]
            if frame.pts is None or frame.pts >= time:
                break
        return time in self._recent

    def close(self) -> None:
        self._container.close()
