"""A copy of the results in Weights & Biases or TensorBoard. The tables stay the record."""

import collections
import contextlib
import importlib.util
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from crespjax.errors import SettingError
from crespjax.runs.directory import RunDirectory
from crespjax.runs.returns import episodes_so_far, logged_metrics
from crespjax.runs.tables import Row
from crespjax.system.console import say


class Point(NamedTuple):
    seed: int
    env_step: int
    values: Mapping[str, Any]


def points_of(metrics: Iterable[Row] = (), episodes: Iterable[Row] = ()) -> list[Point]:
    """What a tracker shows of rows of metrics.csv and of eval.csv."""
    points = []
    for row in metrics:
        values = {name: value for name, value in row.items() if name not in ("seed", "env_step") and value is not None}
        points.append(Point(row["seed"], row["env_step"], values))
    returns = collections.defaultdict(list)
    for row in episodes:
        returns[row["seed"], row["env_step"], f"{row['kind']}/{row['env']}_return"].append(row["return"])
    return points + [Point(seed, step, {name: fmean(each)}) for (seed, step, name), each in returns.items()]


def require_trackers(config: ConfigDict) -> None:
    if config.tensorboard.enabled and not importlib.util.find_spec("tensorboard"):
        raise SettingError('tensorboard.enabled needs its library: pip install "crespjax[tensorboard]"')


class Tracker:
    """A tracker that is off is not even imported. Failures are reported once and never raised."""

    def __init__(self, config: ConfigDict, directory: RunDirectory) -> None:
        self._config, self._directory = config, directory
        self._runs: dict[int, Any] = {}  # wandb's, by seed.
        self._writers: dict[int, Any] = {}  # TensorBoard's, by seed.
        self._sent: set[tuple[int, int, str]] = set()  # To wandb, before this start.
        self._warned: set[str] = set()
        if config.wandb.mode != "disabled":
            with contextlib.suppress(SettingError):  # An edited table is set aside later.
                self._sent = {(seed, step, name) for seed, step, values in self._history() for name in values}
            self._start_wandb(directory.record()["id"], directory.path)

    def rewind(self) -> None:
        """Makes TensorBoard's files equal the tables, which a resume has cut back to the checkpoint."""
        if not self._config.tensorboard.enabled:
            return
        with self._tolerated("TensorBoard"):
            from tensorboard.summary.writer.event_file_writer import EventFileWriter

            for seed in self._config.seeds:
                folder = self._directory.path / "tensorboard" / f"seed_{seed}"
                for path in folder.glob("events.out.tfevents.*"):
                    path.unlink()
                self._writers[seed] = EventFileWriter(str(folder), flush_secs=10)
            for point in sorted(self._history(), key=lambda point: point.env_step):
                self._write_event(point)

    def log(self, points: Iterable[Point]) -> None:
        for point in points:
            seed, env_step, values = point
            if seed in self._writers:
                with self._tolerated("TensorBoard"):
                    self._write_event(point)
            new = {name: value for name, value in values.items() if (seed, env_step, name) not in self._sent}
            if seed in self._runs and new:
                with self._tolerated("wandb"):
                    self._runs[seed].log({"env_step": env_step, **new})

    def log_media(self, seed: int, env_step: int) -> None:
        if seed in self._runs:
            with self._tolerated("wandb"):
                import wandb

                folder = self._directory.media
                images = {path.stem: wandb.Image(str(path)) for path in folder.glob("*.png")}
                videos = {path.stem: wandb.Video(str(path), format="mp4") for path in folder.glob("*.mp4")}
                self._runs[seed].log({"env_step": env_step, **images, **videos})

    def close(self) -> None:
        for run in self._runs.values():
            with self._tolerated("wandb"):
                run.finish()
        for writer in self._writers.values():
            with self._tolerated("TensorBoard"):
                writer.close()

    def _history(self) -> list[Point]:
        return points_of(logged_metrics(self._directory), episodes_so_far(self._directory))

    def _write_event(self, point: Point) -> None:
        from tensorboard.compat.proto.event_pb2 import Event

        event = Event(wall_time=time.time(), step=point.env_step)
        for name, value in point.values.items():
            event.summary.value.add(tag=name, simple_value=value)
        self._writers[point.seed].add_event(event)

    def _start_wandb(self, run_id: str, folder: Path) -> None:
        config = self._config
        with self._tolerated("wandb"):
            os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # It would call home even when offline.
            import wandb

            for seed in config.seeds:
                self._runs[seed] = run = wandb.init(
                    project=config.wandb.project,
                    entity=config.wandb.entity or None,
                    group=f"{folder.name}-{run_id}",
                    name=f"{folder.name}-seed{seed}",
                    id=f"{run_id}-{seed}",
                    resume="allow",  # Offline too, or syncing a later start would erase the earlier one.
                    config={**config.to_dict(), "seed": seed},
                    mode=config.wandb.mode,
                    dir=folder,
                    reinit="create_new",
                    settings=wandb.Settings(silent=True, console="off", init_timeout=30, finish_timeout=30),
                )
                # wandb drops points whose own step goes back, as it would after a resume.
                run.define_metric("*", step_metric="env_step")
                if config.wandb.mode == "online":
                    say(f"Seed {seed} on wandb: {run.url}")

    @contextlib.contextmanager
    def _tolerated(self, tracker: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if tracker not in self._warned:
                say(f"{tracker} failed ({error}). Training goes on, and the run directory has every result.")
            self._warned.add(tracker)
