"""`data check`: whether each data set is there, whole and readable."""

from collections.abc import Callable

from crespjax.datasets.backgrounds import split_clips
from crespjax.datasets.catalogue import DATA_SETS, cached
from crespjax.datasets.clips import clip_digest
from crespjax.datasets.dmcgb import mode_files
from crespjax.datasets.images import ImageFolder
from crespjax.errors import SettingError
from crespjax.settings import rules
from crespjax.settings.schema import MODES

PLACES_IMAGES = {"places365": 36_500, "places365_full": 1_803_460}


def check(names: list[str], folder: str | None = None) -> None:
    """Checks the named data sets, by default all that have been fetched. `folder` replaces a single one's cache."""
    for name in names:
        rules.check("data set", name, tuple(DATA_SETS))
    if folder and len(names) != 1:
        raise SettingError("--folder stands for one data set. Name it, as in `crespjax data check davis --folder DIR`.")
    checks: dict[str, Callable[[str, str, bool], str]] = {"davis": _davis, "dmcgb": _dmcgb}
    faulty = []
    for name in names or DATA_SETS:
        if not folder and not cached(name).is_dir():
            print(f"{name}: not fetched. Run `crespjax data fetch {name}`.")
            faulty += [name] * bool(names)
            continue
        try:
            print(f"{name}: {checks.get(name, _places)(name, folder or str(cached(name)), bool(folder))}")
        except SettingError as error:
            print(f"{name}: {error}" + f" To fetch it again, first delete {cached(name)}." * (not folder))
            faulty.append(name)
    if faulty:
        raise SettingError(f"Not usable: {', '.join(faulty)}.")


def _davis(name: str, folder: str, own: bool) -> str:
    split = split_clips(folder, None, None)
    for clip in split.train + split.test:
        clip_digest(clip)
    return f"{len(split.train)} training and {len(split.test)} test clips ({split.dataset}) in {folder}"


def _dmcgb(name: str, folder: str, own: bool) -> str:
    count = sum(len(mode_files(mode, folder, allow_partial=False)[0]) for mode in MODES)
    return f"all {count} files in {folder} match their checksums"


def _places(name: str, folder: str, own: bool) -> str:
    images = ImageFolder(folder)
    images.check_headers()
    if not own and len(images) != PLACES_IMAGES[name]:
        raise SettingError(f"{folder} holds {len(images):,} images instead of {PLACES_IMAGES[name]:,}.")
    return f"{len(images):,} readable images in {folder}"
