import os
import shutil
import sys
from pathlib import Path

import filelock
import hypothesis
import jax
import pytest
import runs
from helpers import random_palettes, write_frames, write_palettes, write_video

import crespjax.sweep  # noqa: F401 (Imported during a test, submitit would close the stream that pytest captures.)
from crespjax.datasets.backgrounds import davis_names

# Before dm_control is imported. Workers inherit it; test_workers.py checks the choice that they make alone.
os.environ.setdefault("MUJOCO_GL", "egl" if sys.platform == "linux" else "glfw")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# Each of these is set for this process and for the runs that it starts, which must agree bit for bit.
# The precision makes tolerances hold on accelerators too.
os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"
jax.config.update("jax_default_matmul_precision", "highest")
# Compiling takes most of a tiny run's time. Tests that compute much, or that check the faster forms, are `optimized`.
UNOPTIMIZED = os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1") == "1"
jax.config.update("jax_disable_most_optimizations", UNOPTIMIZED)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def optimized():
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", UNOPTIMIZED)


@pytest.fixture(scope="session")
def common_folder(tmp_path_factory):
    """One for all of pytest's processes."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(common_folder):
    """Shared by the tests and their subprocesses, and apart from the user's own."""
    os.environ["JAX_COMPILATION_CACHE_DIR"] = path = str(common_folder / "jax")
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    jax.config.update("jax_compilation_cache_dir", path)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


@pytest.fixture(scope="session", autouse=True)
def empty_data_cache(tmp_path_factory):
    os.environ["CRESPJAX_DATA"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """A stand-in for Places365."""
    folder = tmp_path_factory.mktemp("images") / "places"
    write_frames(folder, 0, 12, "{}.jpg")
    return folder


@pytest.fixture(scope="session")
def dmcgb(tmp_path_factory):
    """Made-up files in DMC-GB's layout, which count as a partial set."""
    root = tmp_path_factory.mktemp("dmcgb")
    for number, kind in enumerate(["easy", "hard"]):
        write_palettes(root / f"color_{kind}.pt", random_palettes(number))
        (root / f"video_{kind}").mkdir()
        for index in (0, 1, 2, 10):
            write_video(root / f"video_{kind}" / f"video{index}.mp4", index, 3)
    return root


@pytest.fixture(scope="session")
def reference_data():
    """Files that cannot ship with the project, in the folder that CRESPJAX_TEST_DATA names."""
    if "CRESPJAX_TEST_DATA" not in os.environ:
        pytest.skip("CRESPJAX_TEST_DATA is not set.")
    return Path(os.environ["CRESPJAX_TEST_DATA"])


@pytest.fixture(scope="session")
def davis(tmp_path_factory):
    """A folder in which DAVIS's archive seems to have been unzipped, masks included."""
    root = tmp_path_factory.mktemp("downloads")
    top = root / "DAVIS-2017-trainval-480p" / "DAVIS"
    for number, name in enumerate(davis_names().train + davis_names().test):
        write_frames(top / "JPEGImages" / "480p" / name, number, 5 + number % 3, "{:05d}.jpg")
        write_frames(top / "Annotations" / "480p" / name, 1000 + number, 1, "{:05d}.png")
    return root


@pytest.fixture(scope="session")
def uninterrupted(common_folder):
    """A finished run and what it printed. Tests copy it before they change it."""
    workdir, output = common_folder / "runs" / "a run", common_folder / "output.txt"
    with filelock.FileLock(common_folder / "run.lock"):
        if not output.exists():
            output.write_text(runs.finish(runs.flags(workdir)), encoding="utf-8")
    return workdir, output.read_text(encoding="utf-8")


@pytest.fixture
def reference_run(uninterrupted):
    return uninterrupted[0]


@pytest.fixture
def copied_run(reference_run, tmp_path):
    return shutil.copytree(reference_run, tmp_path / "copy")
