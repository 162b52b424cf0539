"""The files of the DMControl Generalization Benchmark: colour palettes and videos."""

import codecs
import contextlib
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from crespjax.datasets.catalogue import DATA_SETS, locate
from crespjax.datasets.clips import open_clip, visible_entries
from crespjax.errors import SettingError

Palette = tuple[tuple[str, tuple[float, ...]], ...]  # (part of the scene, RGB from 0 to 1)
PALETTE_PARTS = ("grid_rgb1", "grid_rgb2", "self_rgb", "skybox_rgb")
_RECONSTRUCT = np.zeros(0).__reduce__()[0]
ARRAY_BUILDERS = {
    ("numpy.core.multiarray", "_reconstruct"): _RECONSTRUCT,
    ("numpy._core.multiarray", "_reconstruct"): _RECONSTRUCT,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("_codecs", "encode"): codecs.encode,
}


def mode_files(mode: str, folder: str, allow_partial: bool) -> tuple[list[Path], bool]:
    """A mode's palette file, or its videos in numeric order; and whether that is less than the benchmark's own set."""
    root = locate("data.dmcgb", folder, ["dmcgb"], f"The mode {mode} needs DMC-GB's files", "a copy of its repository")
    root = next((inner for inner in (root / "src/env/data", root / "env/data", root / "data") if inner.is_dir()), root)
    wanted = [file for file in DATA_SETS["dmcgb"].files if file.name.startswith(mode)]
    home = (root / wanted[0].name).parent
    present = {path.name.lower(): path for path in visible_entries(home)} if home.is_dir() else {}
    found = {file: present[Path(file.name).name] for file in wanted if Path(file.name).name in present}
    if not found:
        raise SettingError(f"data.dmcgb: {root} holds no {wanted[0].name}. Run `crespjax data fetch dmcgb`.")
    faults = [file.name for file in wanted if file not in found or not file.matches(found[file])]
    if faults and not allow_partial:
        raise SettingError(
            f"data.dmcgb: in {root}, {len(faults)} of the {len(wanted)} files of {mode} are missing or differ from the "
            f"benchmark's ({', '.join(faults[:3])}{', ...' * (len(faults) > 3)}). Run `crespjax data fetch dmcgb`, or "
            "set data.allow_partial=True for results that are labelled partial."
        )
    for path in found.values():
        if faults and mode.startswith("video"):
            with contextlib.closing(open_clip(path)) as clip:
                clip[0]
    return list(found.values()), bool(faults)


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in ARRAY_BUILDERS:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}")
        return ARRAY_BUILDERS[module, name]


def read_palettes(path: Path) -> tuple[Palette, ...]:
    """The file is in PyTorch's old format: five pickles in a row, of which the fourth is a list of dictionaries."""
    try:
        with path.open("rb") as file:
            *_, entries = (_ArraysOnly(file).load() for _ in range(4))
        colors = np.array([[entry[part] for part in PALETTE_PARTS] for entry in entries], float)
        if colors.shape[1:] != (len(PALETTE_PARTS), 3) or not np.isfinite(colors).all():
            raise ValueError("its colours are not RGB")
    except Exception as error:  # Unpickling fails in many ways.
        raise SettingError(f"{path} is not a list of DMC-GB palettes ({error}). Nothing in it was run.") from error
    return tuple(tuple(zip(PALETTE_PARTS, map(tuple, palette), strict=True)) for palette in colors.tolist())
