"""Run directories with made-up returns, on which `report` is timed and tested."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import crespjax
from crespjax.analysis.report.paper import REPEATS
from crespjax.runs.tables import csv_text
from crespjax.settings.loading import override


def write_run(
    path: Path,
    method: str,
    task: str,
    scores: Mapping[int, float],
    *,
    gap: float = 100,
    points: int = 2,
    status: str = "finished",
    failed: Sequence[int] = (),
    clips: Sequence[str] = (),
    **changes: Any,
) -> None:
    """`scores` maps each seed to its mean final test return. In `changes` to the settings, `__` stands for a dot."""
    config = crespjax.get_config(method)
    settings = {"env__task": task, "env__action_repeat": REPEATS.get(task, 4), "seeds": tuple(scores), **changes}
    override(config, {key.replace("__", "."): str(value) for key, value in settings.items()})
    steps = [config.train.steps * (n + 1) // points for n in range(points)]
    metrics = [
        {"seed": seed, "env_step": step, "train_return": (score + gap) * (step / steps[-1]) ** 0.5, "entropy": 0.1}
        for step in steps
        for seed, score in scores.items()
    ]
    final = [("final", steps[-1], "train", gap), ("final", steps[-1], "test", 0)] * bool(config.eval.final_episodes)
    episodes = [
        {"seed": seed, "env_step": step, "kind": kind, "env": env, "source": 0.5, "episode": number}
        | {"return": score * (step / steps[-1]) ** 0.5 + extra + (-1) ** number}
        for kind, step, env, extra in [*(("periodic", step, "test", 0) for step in steps), *final]
        for seed, score in scores.items()
        for number in range(config.eval.final_episodes if kind == "final" else config.eval.episodes)
    ]
    dataset = "custom" if clips else "davis" if config.env.distraction == "background" else None
    scenes: dict[str, Any] = {"dataset": dataset, "train": [{"clips": list(clips)}], "test": {}}
    failures = {str(seed): "at step 8, the physics diverged" for seed in failed}
    path.mkdir(parents=True)
    (path / "run.json").write_text(
        json.dumps({"format_version": 2, "status": status, "failed_seeds": failures, "scenes": scenes})
    )
    (path / "config.json").write_text(json.dumps(config.to_dict()))
    (path / "metrics.csv").write_text(csv_text(metrics))
    (path / "eval.csv").write_text(csv_text(episodes))
