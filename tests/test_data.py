"""`crespjax data`, against a server on loopback that offers made-up data sets."""

import functools
import hashlib
import http.server
import io
import shutil
import tarfile
import threading
from pathlib import Path

import pytest

from crespjax import cli
from crespjax.datasets import checking
from crespjax.datasets.backgrounds import split_clips
from crespjax.datasets.catalogue import DATA_SETS, Download
from crespjax.datasets.dmcgb import mode_files
from crespjax.datasets.images import ImageFolder


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CRESPJAX_DATA", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def site(tmp_path, monkeypatch, cache, davis, images, dmcgb):
    """The served folder, and the paths requested. Every data set's address points at it."""
    folder, requests = shutil.copytree(dmcgb, tmp_path / "site"), []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

        def log_error(self, *_):
            pass

    def blob(path):
        return hashlib.sha1(b"blob %d\0" % path.stat().st_size + path.read_bytes()).hexdigest()

    def archive(name, kind, source):
        path = Path(shutil.make_archive(folder / name, kind, source))
        return [Download(path.name, hashlib.sha256(path.read_bytes()).hexdigest())]

    files = {"dmcgb": [Download(str(path.relative_to(folder)), blob(path)) for path in sorted(folder.rglob("*.*"))]}
    files |= {"davis": archive("davis", "zip", davis), "places365": archive("places", "tar", images.parent)}
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setitem(checking.PLACES_IMAGES, "places365", 12)
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        for name, data_set in list(DATA_SETS.items()):
            local = data_set._replace(address=f"http://127.0.0.1:{server.server_port}/", files=files.get(name, []))
            monkeypatch.setitem(DATA_SETS, name, local)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield folder, requests
        server.shutdown()


def visible(cache):
    return sorted(path.name for path in cache.glob("[!.]*"))


def test_fetched_sets_are_found_by_training_and_pass_the_check(site, cache, capsys):
    assert cli.main(["data", "check", "davis"]) == 2
    assert cli.main(["data", "fetch", "davis", "places365", "dmcgb"]) == 0
    assert capsys.readouterr().out.count("Terms of use") == 3
    assert split_clips("", 2, None).dataset == "davis"
    assert len(ImageFolder("")) == 12
    assert mode_files("video_hard", "", allow_partial=False)[1] is False
    assert {path.name for path in cache.iterdir() if path.is_dir()} == {"davis", "places365", "dmcgb"}
    count = len(site[1])
    assert cli.main(["data", "fetch", "davis"]) == cli.main(["data", "check"]) == 0
    assert len(site[1]) == count

    (cache / "dmcgb" / "video_easy" / "video2.mp4").write_bytes(b"damaged")
    next((cache / "places365").rglob("3.jpg")).unlink()
    assert cli.main(["data", "check"]) == 2
    output, errors = capsys.readouterr()
    assert "video_easy/video2.mp4" in output and "11 images instead of 12" in output
    assert "Not usable: places365, dmcgb." in errors


def test_a_failed_download_leaves_no_data_set_and_the_next_one_goes_on_from_there(site, cache, capsys):
    folder, requests = site
    video = folder / "video_hard" / "video1.mp4"
    content = video.read_bytes()
    video.write_bytes(content[:-1])
    (folder / "davis.zip").unlink()
    assert cli.main(["data", "fetch", "dmcgb"]) == cli.main(["data", "fetch", "davis"]) == 1
    errors = capsys.readouterr().err
    assert "video_hard/video1.mp4 arrived with the wrong checksum" in errors and "404" in errors
    assert visible(cache) == []
    video.write_bytes(content)
    assert cli.main(["data", "fetch", "dmcgb"]) == 0
    assert (requests.count("/color_easy.pt"), requests.count("/video_hard/video1.mp4")) == (1, 2)


def test_local_archives_stand_in_for_downloads(site, cache, dmcgb, tmp_path, capsys):
    folder, requests = site
    shutil.copytree(dmcgb, tmp_path / "repository" / "benchmark-main" / "src" / "env" / "data")
    repository = shutil.make_archive(tmp_path / "dépôt (1)", "zip", tmp_path / "repository")
    assert cli.main(["data", "fetch", "davis", "--archive", repository]) == 2
    assert "its checksum differs" in capsys.readouterr().err
    assert cli.main(["data", "fetch", "dmcgb", "--archive", str(folder / "davis.zip")]) == 2
    assert cli.main(["data", "fetch", "dmcgb", "--archive", repository]) == 0
    assert cli.main(["data", "fetch", "davis", "--archive", str(folder / "davis.zip")]) == 0
    assert cli.main(["data", "check"]) == 0
    assert (visible(cache), requests, (folder / "davis.zip").exists()) == (["davis", "dmcgb"], [], True)


def test_an_archive_cannot_write_outside_its_folder(cache, tmp_path, capsys):
    with tarfile.open(tmp_path / "bad.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("../../escaped"), io.BytesIO())
    assert cli.main(["data", "fetch", "dmcgb", "--archive", str(tmp_path / "bad.tar")]) == 2
    assert "outside the destination" in capsys.readouterr().err
    assert (visible(cache), (tmp_path / "escaped").exists()) == ([], False)
