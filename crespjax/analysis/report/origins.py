"""Labelling results by the code and the images behind them, so that only like is pooled with like."""

from collections.abc import Callable, Sequence

from crespjax.analysis.report.results import Result, group
from crespjax.datasets.contents import digest
from crespjax.runs.code import summary
from crespjax.settings.extensions import is_own, short_name
from crespjax.settings.schema import EXTENSIONS

SHOWN = ("crespjax", "mujoco", "dm_control", "jax")  # Versions that may differ within a pool, with a note.


def label_origins(results: Sequence[Result], method_of: Callable[[Result], object]) -> None:
    """Replaces the paths in each result's settings with labels that are equal where the contents are."""
    for result in results:
        result.settings = result.settings | {"data.images": _images(result), "train.init_from": _source(result)}
        if is_own(result.settings["env.task"]):
            result.settings["env.floor"] = "papers"  # It has no effect there.
    for key in EXTENSIONS:
        own = group((each for each in results if is_own(each.settings[key])), lambda each, key=key: _code(each, key))  # type: ignore[misc]
        names = {code: min(short_name(each.settings[key]) for each in same) for code, same in own.items()}
        for code, same in own.items():
            for result in same:
                result.settings[key] = names[code] + f" #{code[:6]}" * (list(names.values()).count(names[code]) > 1)
    # One version with two codes has been edited. Between versions, a difference is an upgrade.
    for same in group(results, lambda each: repr((each.settings["env.task"], method_of(each)))).values():
        codes = [_package_codes(each) for each in same]
        if len(pairs := {pair for each in codes for pair in each}) > len(dict(pairs)):
            for result, own_codes in zip(same, codes, strict=True):
                result.settings["code"] = f"#{digest(own_codes)[:6]}"


def differences(pool: Sequence[Result]) -> list[str]:
    """What else differs among seeds that are pooled."""
    starts = [start for each in pool for start in each.record.get("starts", [])]
    values = {name: {start["versions"].get(name) for start in starts} for name in SHOWN}
    values |= {name: {start[name] for start in starts} for name in ("renderer", "products")}
    return [f"{name} {' and '.join(sorted(map(str, each)))}" for name, each in values.items() if len(each) > 1]


def _source(result: Result) -> str:
    return f"#{result.scenes['source']['contents'][0][:6]}" if "source" in result.scenes else ""


def _images(result: Result) -> str:
    if images := result.scenes.get("images"):
        return f"{images['count']:,} images #{images['contents'][0][:6]}"
    older = [start["images"] for start in result.record.get("starts", []) if start.get("images")]
    return f"{older[0]['count']:,} images" if older else ""


def _code(result: Result, key: str) -> str:
    """Of all that the run trained with. Where a start did not record its code, the path stands in."""
    name = result.settings[key]
    codes = (start.get("code", {}).get(key) for start in result.record.get("starts", [{}]))
    return digest([name.rpartition(":")[2], *dict.fromkeys(summary(each) if each else name for each in codes)])


def _package_codes(result: Result) -> list[tuple[str, str]]:
    starts = (start for start in result.record.get("starts", []) if "code" in start)
    return list(dict.fromkeys((each["versions"]["crespjax"], summary(each["code"]["crespjax"])) for each in starts))
