"""`data fetch`: downloading a data set, or unpacking a local copy of it, into the cache."""

import shutil
import tarfile
import zipfile
from pathlib import Path

import filelock
import pooch
from tqdm import tqdm

from crespjax.datasets.catalogue import DATA_SETS, DataSet, Download, cached
from crespjax.errors import CrespError, SettingError
from crespjax.settings import rules


def fetch(names: list[str], archive: str | None = None) -> None:
    """Does nothing for a data set that is already there. `archive` stands in for the download of a single one."""
    for name in names:
        rules.check("data set", name, tuple(DATA_SETS))
    local = Path(archive).expanduser() if archive else None
    if local and len(names) > 1:
        raise SettingError("--archive stands for one data set. Fetch them one at a time.")
    if local and not local.is_file():
        raise SettingError(f"--archive: {local} is not a file. To use a folder, name it in the config's data settings.")
    for name in names:
        target = cached(name)
        print(f"{name} ({DATA_SETS[name].size}). Terms of use: {DATA_SETS[name].terms}", flush=True)
        with filelock.FileLock(target.with_name(f".{name}.lock")):
            if not target.exists():
                _fetch(DATA_SETS[name], target, local)
        print(f"{name} is in {target}, where training finds it.")


def _fetch(data_set: DataSet, target: Path, local: Path | None) -> None:
    # Verified downloads outlast an interruption. What is half unpacked does not.
    downloads, unpacked = (target.with_name(f".{target.name}.{stage}") for stage in ("downloads", "unpacked"))
    shutil.rmtree(unpacked, ignore_errors=True)
    files = data_set.files
    try:
        if len(files) == 1:
            archive = local or _download(data_set.address, files[0], downloads, progress=True)
            if local and not files[0].matches(local):
                raise SettingError(f"{local} is not {files[0].name}, or is damaged: its checksum differs.")
            _unpack(archive, unpacked)
            unpacked.rename(target)
            shutil.rmtree(downloads, ignore_errors=True)
            return
        if local:
            _unpack(local, unpacked)
        for file in tqdm(files, unit=" files", disable=None):
            if local:
                _take(file, unpacked, downloads, local)
            else:
                _download(data_set.address, file, downloads, progress=False)
        downloads.rename(target)
    finally:
        shutil.rmtree(unpacked, ignore_errors=True)


def _download(address: str, file: Download, folder: Path, progress: bool) -> Path:
    path = folder / file.name
    if path.exists() and file.matches(path):
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    advice = "Try again, or download it yourself and give it as --archive."
    try:
        pooch.HTTPDownloader(progressbar=progress, chunk_size=2**20)(address + file.name, path, None)
    except OSError as error:  # Which includes the errors of requests.
        raise CrespError(f"Cannot download {address}{file.name}: {error}. {advice}") from error
    if not file.matches(path):
        path.unlink()
        raise CrespError(f"{address}{file.name} arrived with the wrong checksum. {advice}")
    return path


def _take(file: Download, unpacked: Path, folder: Path, archive: Path) -> None:
    found = next((path for path in unpacked.rglob(file.name) if file.matches(path)), None)
    if found is None:
        raise SettingError(f"{archive} holds no {file.name} with the benchmark's checksum.")
    (folder / file.name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(found, folder / file.name)


def _unpack(archive: Path, folder: Path) -> None:
    """Neither form writes outside the folder: zipfile drops `..` from names, and tarfile's filter refuses them."""
    print(f"Unpacking {archive.name}.", flush=True)
    try:
        if tarfile.is_tarfile(archive):
            with tarfile.open(archive) as tar:
                tar.extractall(folder, filter="data")
        else:
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(folder)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise SettingError(f"Cannot unpack {archive}: {error}.") from error
