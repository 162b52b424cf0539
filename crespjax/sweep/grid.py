"""Reading a grid, and expanding it into one config for each of its points."""

import copy
import itertools
import math
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import flax.traverse_util
from ml_collections import ConfigDict

from crespjax.errors import SettingError, unknown
from crespjax.runs import files
from crespjax.settings.loading import flatten, get_config, lookup, override, shipped_grids
from crespjax.settings.schema import SETTINGS

Axes = dict[str, list[Any]]  # The values of each dotted key. "config" names the methods.
MOST_POINTS = 10_000


class Point(NamedTuple):
    config: ConfigDict  # With all the point's seeds.
    changes: dict[str, Any]  # From its method's config.
    varied: dict[str, Any]  # The settings that have several values in its block.


def read_grid(name: str) -> list[Axes]:
    """The blocks of a shipped grid or of a TOML file. Keys at the top apply to every `[[block]]`."""
    shipped = shipped_grids()
    path = Path(shipped.get(name, name)).expanduser()
    if not path.is_file():
        raise unknown("grid", name, shipped)
    try:
        common = tomllib.loads(files.read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise SettingError(f"{path} is not valid TOML: {error}") from error
    blocks = common.pop("block", [{}])
    if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
        raise SettingError(f"{path}: start each block with [[block]].")
    blocks = [_as_axes(common) | _as_axes(block) for block in blocks]
    for block in blocks:  # A config file is found beside the grid, wherever the command runs.
        if "config" in block:
            block["config"] = [path.parent / each if str(each).endswith(".py") else each for each in block["config"]]
    return blocks


def _as_axes(table: Mapping[str, Any]) -> Axes:
    flat = flax.traverse_util.flatten_dict(dict(table), sep=".")
    return {key: value if isinstance(value, list) else [value] for key, value in flat.items()}


def points_of(blocks: Sequence[Axes]) -> list[Point]:
    def size(block: Axes) -> int:
        return math.prod(len(_values(key, block[key], key in SETTINGS and SETTINGS[key].default)) for key in block)

    if (count := sum(map(size, blocks))) > MOST_POINTS:
        raise SettingError(f"The grid has {count:,} combinations, seeds aside. A sweep takes at most {MOST_POINTS:,}.")
    return [point for block in blocks for point in expand(block)]


def expand(block: Axes) -> list[Point]:
    """Every combination of the block's values."""
    if not block.get("config"):
        raise SettingError('The sweep names no method. Give a grid with config = ["crespt", "drq"], or --methods.')
    points = []
    for method in block["config"]:
        start = get_config(str(method))
        base = dict(flatten(start))
        axes = {key: _values(key, values, base.get(key)) for key, values in block.items() if key != "config"}
        for values in itertools.product(*axes.values()):
            config, chosen = copy.deepcopy(start), dict(zip(axes, map(str, values), strict=True))
            try:
                override(config, chosen)
            except SettingError as error:
                raise SettingError(f"In the sweep, for {method}: {error}") from error
            now = {key: lookup(config, key) for key in chosen}
            changes = {key: value for key, value in now.items() if key not in base or value != base[key]}
            points.append(Point(config, changes, {key: now[key] for key in axes if len(axes[key]) > 1}))
    return points


def _values(key: str, values: list[Any], default: Any) -> list[Any]:
    """For a setting that is itself a list, such as `seeds`, a flat list is one value."""
    if not values:
        raise SettingError(f"In the sweep, {key} has no values.")
    is_one = isinstance(default, tuple) and not any(isinstance(value, list | tuple) for value in values)
    return [",".join(map(str, values))] if is_one else values
