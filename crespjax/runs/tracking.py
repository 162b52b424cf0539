"""A copy of the results in Weights & Biases: a run for each seed, grouped. The local files stay the record."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from crespjax.system.console import say


class Tracker:
    """With `wandb.mode` disabled, wandb is not even imported. Its failures are reported once and never raised."""

    def __init__(self, config: ConfigDict, run_id: str, folder: Path) -> None:
        self._runs: dict[int, Any] = {}
        self._warned = False
        if config.wandb.mode == "disabled":
            return
        with self._tolerated():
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

    def log(self, seed: int, env_step: int, values: Mapping[str, Any]) -> None:
        if seed in self._runs:
            with self._tolerated():
                self._runs[seed].log({"env_step": env_step, **{k: v for k, v in values.items() if v is not None}})

    def log_media(self, seed: int, env_step: int, folder: Path) -> None:
        if seed in self._runs:
            with self._tolerated():
                import wandb

                images = {path.stem: wandb.Image(str(path)) for path in folder.glob("*.png")}
                videos = {path.stem: wandb.Video(str(path), format="mp4") for path in folder.glob("*.mp4")}
                self.log(seed, env_step, images | videos)

    def close(self) -> None:
        for run in self._runs.values():
            with self._tolerated():
                run.finish()

    @contextlib.contextmanager
    def _tolerated(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._warned:
                say(f"wandb failed ({error}). Training goes on, and the run directory has every result.")
            self._warned = True
