"""Starting tiny runs, and comparing what they wrote."""

import contextlib
import csv
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
from helpers import tiny, tiny_flags

from crespjax import streams
from crespjax.envs import worker
from crespjax.envs.specs import Episode, Scene, Task
from crespjax.runs.storage import checkpoints

ROOT = Path(__file__).parent.parent
# Episodes last 20 agent steps. The ring wraps, and checkpoints fall inside episodes, log rows and evaluations.
SETTINGS = {
    "seeds": (5, 6),
    "train__steps": 12_000,
    "eval__every": 3_000,
    "replay__capacity": 30,
    "checkpoint__every": 1_100,
}


def config(**changes):
    return tiny(**SETTINGS | changes)


def flags(workdir, **changes):
    return [*tiny_flags(**SETTINGS | changes), f"--workdir={workdir}"]


@contextlib.contextmanager
def launched(arguments, **variables):
    command = [sys.executable, ROOT / "experiments" / "train.py", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | variables, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(arguments, **variables):
    with launched(arguments, **variables) as process:
        output, errors = process.communicate(timeout=280)
    assert (process.returncode, errors) == (0, ""), errors
    return output


def wait_until(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def wait_for_step(process, workdir, env_step):
    def reached():
        assert process.poll() is None, process.communicate()
        return any(int(row["env_step"] or 0) >= env_step for row in rows(workdir, "metrics.csv"))

    wait_until(reached)


def all_ended(processes):
    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(ended, processes))


def rows(workdir, name, seed=None):
    path = workdir / name
    table = csv.DictReader(path.read_text().splitlines() if path.exists() else [])
    return [row | {"seconds": None} for row in table if seed is None or row["seed"] == str(seed)]


def final_state(workdir):
    arrays = checkpoints.read(checkpoints.saved(workdir / "checkpoints")[0]).arrays
    return {name: array for name, array in arrays.items() if name.startswith("state.")}


def assert_same_run(actual, expected, tables=("metrics.csv", "eval.csv")):
    for name in tables:
        assert rows(actual, name) == rows(expected, name) != []
    np.testing.assert_equal(final_state(actual), final_state(expected))


def contents(workdir):
    return {path: path.read_bytes() for path in workdir.rglob("*") if path.is_file() and path.name != ".lock"}


def play(policy, purpose):
    """Plays the first test episode of an evaluation again in a plain loop, as a user would."""
    seeds = streams.words(policy.config.seeds[0], purpose, 1, policy.env_step, 0).tolist()
    task = Task("cartpole_swingup", 50, 16, cheap_graphics=True, floor=policy.config.env.floor)
    with contextlib.closing(worker.open_environment(task)) as environment:
        step = environment.reset(Episode(Scene(color=0.5), *seeds))
        frames, total = [step.frame] * 3, 0
        while not step.last:
            step = environment.step(policy(np.stack(frames[-3:])))
            frames.append(step.frame)
            total += step.reward
    return total
