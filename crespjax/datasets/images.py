"""A folder of any number of images, such as Places365, and random crops of them for the overlay."""

import bisect
import hashlib
import itertools
import math
import os
from pathlib import Path

import numpy as np
from PIL import Image

from crespjax.datasets import contents
from crespjax.datasets.catalogue import locate
from crespjax.datasets.clips import IMAGE_SUFFIXES, check_image, is_visible, read_image
from crespjax.errors import SettingError

CHECKED = 50_000  # In a folder with more images than this, only a sample is read before training.
SAMPLED = 2_000


class ImageFolder:
    """Every image below a folder, in an order that is the same on any machine. It keeps about 12 bytes for each."""

    def __init__(self, folder: str) -> None:
        names = ["places365_full", "places365"]
        self.root = locate("data.images", folder, names, "The overlay needs images", "any folder of them")
        self._folders: list[tuple[Path, np.ndarray]] = []
        seen = set()
        for parent, children, files in os.walk(self.root, followlinks=True):
            if (real := os.path.realpath(parent)) in seen:  # A link back to a folder above would never end.
                children.clear()
                continue
            seen.add(real)
            children[:] = sorted(filter(is_visible, children), key=_natural)
            images = [name for name in files if is_visible(name) and name[name.rfind(".") :].lower() in IMAGE_SUFFIXES]
            if images:
                self._folders.append((Path(parent), np.array(list(map(os.fsencode, sorted(images, key=_natural))))))
        self._starts = [0, *itertools.accumulate(len(names) for _, names in self._folders)]
        if not len(self):
            raise SettingError(f"data.images: {self.root} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}).")

    def __len__(self) -> int:
        return self._starts[-1]

    def path(self, index: int) -> Path:
        position = bisect.bisect_right(self._starts, index) - 1
        folder, names = self._folders[position]
        return folder / os.fsdecode(names[index - self._starts[position]])

    def check_headers(self) -> None:
        for index in range(len(self)):
            check_image(self.path(index))

    def digest(self) -> str:
        """Of the images' content, which must be readable. A large folder gives every file's size, and a sample."""
        step = 1 if len(self) <= CHECKED else len(self) // SAMPLED
        files = [self.path(index) for index in range(0, len(self), step)]

        def compute() -> str:
            for file in files:
                check_image(file)
            return contents.digest(sorted(map(contents.file_digest, files)))

        try:
            return contents.digest([contents.remembered("images", files, compute), self._sizes_digest()])
        except OSError as error:
            raise SettingError(f"Cannot read {error.filename}: {error.strerror}. Replace or remove it.") from error

    def _sizes_digest(self) -> str:
        sizes = []
        for folder, names in self._folders:
            descriptor = os.open(folder, os.O_RDONLY)  # Spares each of a million look-ups the whole path.
            try:
                sizes.append(np.array([os.stat(name, dir_fd=descriptor).st_size for name in names.tolist()], "<i8"))
            finally:
                os.close(descriptor)
        return hashlib.sha256(np.sort(np.concatenate(sizes)).tobytes()).hexdigest()

    def random_crop(self, random: np.random.Generator, size: int) -> np.ndarray:
        """A random image after a random resized crop and a random flip: [size, size, 3] bytes."""
        image = read_image(self.path(int(random.integers(len(self)))), least=4 * size)
        crop = np.asarray(image.resize((size, size), Image.Resampling.BILINEAR, _random_box(random, *image.size)))
        return crop[:, ::-1] if random.random() < 0.5 else crop


def _natural(name: str) -> tuple[int, str, str]:
    """2 before 10, whatever the suffix or the case. natsort would take half a minute over Places365."""
    stem = (name.rpartition(".")[0] or name).lower()
    return len(stem), stem, name


def _random_box(random: np.random.Generator, width: int, height: int) -> tuple[float, float, float, float]:
    """8% to 100% of the area, with sides between 3:4 and 4:3, as DMC-GB draws it. Failing that, the centre."""
    for _ in range(10):
        area, ratio = width * height * random.uniform(0.08, 1), (4 / 3) ** random.uniform(-1, 1)
        across, down = math.sqrt(area * ratio), math.sqrt(area / ratio)
        if across <= width and down <= height:
            left, top = random.uniform(0, width - across), random.uniform(0, height - down)
            break
    else:
        across, down = min(width, height * 4 / 3), min(height, width * 4 / 3)
        left, top = (width - across) / 2, (height - down) / 2
    return left, top, min(left + across, width), min(top + down, height)
