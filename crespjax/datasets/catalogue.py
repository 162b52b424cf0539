"""The data sets that can be fetched: their addresses, checksums and terms, and where they are kept."""

import hashlib
import os
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import platformdirs

from crespjax.errors import SettingError


class Download(NamedTuple):
    name: str  # Its path below the data set's address.
    checksum: str  # SHA-256, or with 40 digits a git object name.

    def matches(self, path: Path) -> bool:
        by_git = len(self.checksum) == 40
        digest = hashlib.sha1(b"blob %d\0" % path.stat().st_size) if by_git else hashlib.sha256()
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: digest).hexdigest() == self.checksum


class DataSet(NamedTuple):
    address: str
    files: list[Download]  # One archive, or loose files.
    size: str
    terms: str


def _dmcgb_files() -> list[Download]:
    lines = resources.files("crespjax.datasets").joinpath("dmcgb_checksums.txt").read_text().splitlines()
    return [Download(*line.split()) for line in lines if not line.startswith("#")]


PLACES = "http://data.csail.mit.edu/places/places365/"
PLACES_TERMS = "For non-commercial research and education. Do not distribute the images. http://places2.csail.mit.edu"
DATA_SETS = {
    "davis": DataSet(
        "https://data.vision.ee.ethz.ch/csergi/share/davis/",
        [Download("DAVIS-2017-trainval-480p.zip", "e3d0b5b77c3d031b000a19e0e25e3e2cac65d183755601bc2cf066df1a2aa492")],
        "0.83 GB",
        "For non-commercial use. Cite the 2017 DAVIS challenge. https://davischallenge.org",
    ),
    "places365": DataSet(
        PLACES,
        [Download("val_256.tar", "24b4e639ef12a0012af525bc4cb443e4ab4aaea8369a1fb009b70e4a4aad5d48")],
        "0.53 GB",
        PLACES_TERMS,
    ),
    "places365_full": DataSet(
        PLACES,
        [
            Download(
                "train_256_places365standard.tar", "0ade5d7d38c682aa0203014a2b99ad3bf608bf1de0f151dc0d80efba54660a0a"
            )
        ],
        "26 GB",
        PLACES_TERMS,
    ),
    "dmcgb": DataSet(
        "https://raw.githubusercontent.com/nicklashansen/dmcontrol-generalization-benchmark/"
        "ff9c0aa8d47685ed972414c67f1b7225e37ff85e/src/env/data/",
        _dmcgb_files(),
        "112 files",
        "Hansen and Wang's code is under the MIT licence. The footage has no stated licence: do not distribute it. "
        "https://github.com/nicklashansen/dmcontrol-generalization-benchmark",
    ),
}


def cached(name: str) -> Path:
    """Where a fetched data set is kept. The folder exists only once all of it is there."""
    root = os.environ.get("CRESPJAX_DATA") or platformdirs.user_cache_path("crespjax") / "data"
    return Path(root).expanduser().resolve() / name


def locate(key: str, folder: str, names: list[str], need: str, alternative: str) -> Path:
    """The folder that a setting names, or else the first of these data sets that has been fetched."""
    advice = f"Set {key} to {alternative}, or run `crespjax data fetch {names[-1]}`."
    if not folder:
        for path in map(cached, names):
            if path.is_dir():
                return path
        raise SettingError(f"{need}. {advice}")
    path = Path(folder).expanduser().resolve()
    if not path.is_dir():
        raise SettingError(f"{key}: {path} {'is not a folder' if path.exists() else 'is missing'}. {advice}")
    return path
