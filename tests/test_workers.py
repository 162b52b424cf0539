import contextlib
import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import runs
from helpers import tiny

from crespjax.envs import opengl
from crespjax.envs.pool import Pool
from crespjax.envs.specs import Episode, Scene
from crespjax.envs.startup import VARIABLES, prepare_benchmark
from crespjax.errors import CrespError, RenderingError
from crespjax.system import installation

CONFIG = tiny()


@pytest.fixture(scope="module")
def benchmark():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MUJOCO_GL")
        return prepare_benchmark(CONFIG)


def test_environments_do_not_depend_on_their_worker_or_their_neighbours(benchmark):
    with contextlib.closing(Pool(benchmark, 3, 2, 120)) as pool:
        pool.run({slot: Episode(Scene(color=0.5), seed, seed) for slot, seed in enumerate([1, 1, 2])})
        first, twin, other = pool.run(dict.fromkeys(range(3), np.ones(1))).values()
    np.testing.assert_array_equal(first.frame, twin.frame)
    assert first.reward == twin.reward != other.reward


def test_a_hung_worker_gives_an_error_and_is_stopped(benchmark):
    with contextlib.closing(Pool(benchmark, 1, 1, 0.5)) as pool:
        process = pool._workers[0].process
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(CrespError, match=r"no answer in 0\.5 seconds"):
            pool.run({0: Episode(Scene(), 0, 0)})
    assert process.returncode == -signal.SIGKILL


def test_a_job_suspended_for_longer_than_the_timeout_goes_on():
    """As Slurm's gang scheduling and `docker pause` do it: every process stops."""
    script = (
        "import signal; from crespjax.envs.pool import Worker\n"
        "worker = Worker('disable', 120)\n"
        f"request = ('describe', {CONFIG.env.to_dict()}, {CONFIG.data.to_dict()}, ())\n"
        "worker.ask(*request); worker._timeout = 3; worker.process.send_signal(signal.SIGSTOP)\n"
        "print(flush=True); print(worker.ask(*request).action_size)\n"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as parent:
        parent.stdout.readline()
        family = [psutil.Process(parent.pid), *psutil.Process(parent.pid).children()]
        time.sleep(0.2)
        family[0].suspend()
        time.sleep(3.5)
        for process in family:
            process.resume()
            time.sleep(0.1)
        assert parent.stdout.read() == "1\n"


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere only a worker that still reads its socket notices.")
def test_even_a_hung_worker_dies_with_a_parent_that_has_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from crespjax.envs.pool import Worker\n"
        "worker = Worker('egl', 120)\n"
        f"worker.send('prepare', {CONFIG.env.to_dict()}, {CONFIG.data.to_dict()}, ())\n"
        "print(worker.receive().action_size, flush=True)\n"
        "input()\n"
    )
    with subprocess.Popen([sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as parent:
        assert parent.stdout.readline() == "1\n"
        (worker,) = psutil.Process(parent.pid).children()
        worker.suspend()
        parent.kill()
    runs.wait_until(lambda: runs.all_ended([worker]), seconds=10)


@pytest.mark.skipif(sys.platform != "linux", reason="It hides EGL's drivers.")
def test_missing_opengl_names_the_packages_and_respects_the_users_backend(monkeypatch, tmp_path):
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", str(tmp_path / "none.json"))
    monkeypatch.setenv("MUJOCO_GL", "egl")
    with pytest.raises(RenderingError, match=r"(?s)MUJOCO_GL is set to 'egl'.*apt-get install -y libegl1"):
        prepare_benchmark(CONFIG)


@pytest.mark.skipif(sys.platform != "linux", reason="These are Linux's backends.")
@pytest.mark.parametrize(
    "variables",
    [{"MUJOCO_GL": "egl", "PYOPENGL_PLATFORM": "osmesa"}, {"MUJOCO_EGL_DEVICE_ID": "33"}, {"MUJOCO_GL": "glfw"}],
    ids=lambda variables: list(variables)[-1],
)
def test_a_variable_that_breaks_opengl_is_named_without_advice_to_install(variables, monkeypatch):
    for name in (*VARIABLES, "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(RenderingError, match=f"{name} is set to '{value}'") as failure:
        prepare_benchmark(CONFIG)
    assert "apt-get" not in str(failure.value)


def test_only_dm_control_sees_the_index_of_the_gpu_in_egls_order(monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "egl")
    monkeypatch.delenv(opengl.DEVICE, raising=False)
    monkeypatch.setattr(opengl, "_cuda_device", lambda: 2)
    with opengl._on_cuda_device():
        assert os.environ[opengl.DEVICE] == "2"
    assert opengl.DEVICE not in os.environ


def test_where_threads_cannot_render_each_own_environment_gets_a_process(monkeypatch):
    monkeypatch.setattr("crespjax.envs.pool.THREADS_CAN_RENDER", False)
    own = prepare_benchmark(tiny(env__task="toy_environments:endless", env__distraction="none"))
    with contextlib.closing(Pool(own, 1, 1, 120)) as pool:
        assert list(pool.run(dict.fromkeys(range(2), Episode(Scene(), 0, 0)))) == [0, 1]
        assert len(pool._workers) == 2


def test_a_missing_suite_is_one_message_with_the_readmes_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "dm_control", None)
    with pytest.raises(CrespError, match=r"pip install --no-deps 'dm_control"):
        installation.require_suite()
    readme = (runs.ROOT / "README.md").read_text()
    assert all(requirement in readme for requirement in installation.SUITE)
