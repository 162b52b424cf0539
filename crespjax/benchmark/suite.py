"""`benchmark`: one config's update, or a suite that times every part beside its floor and its baseline."""

import json
import pkgutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import jax
from ml_collections import ConfigDict

from crespjax.benchmark.context import Context, Timing
from crespjax.benchmark.updates import UpdateTimer
from crespjax.errors import SettingError
from crespjax.runs.tables import csv_text
from crespjax.settings import validation
from crespjax.settings.rules import check
from crespjax.system.console import say

PARTS = {
    "update": "learning:updates",
    "methods": "learning:methods",
    "batching": "learning:batching",
    "acting": "learning:acting",
    "environments": "scenes:environments",
    "replay": "storage:replay",
    "checkpoints": "storage:checkpoints",
    "loop": "throughput:loop",
    "runs": "commands:runs",
    "sweeps": "throughput:sweeps",
    "analysis": "commands:analysis",
    "large": "commands:large",
}


def benchmark(
    config: ConfigDict,
    suite: Sequence[str] | None = None,
    seeds: Sequence[int] = (1, 2, 4, 6),
    baseline: str | None = None,
    output: str | None = None,
) -> None:
    """`suite` names its parts, or none for all. They take the config's sizes, in groups of each number of `seeds`."""
    validation.validate(config)
    if suite is None:
        timer = UpdateTimer(config)
        result = {"config": config.name, "device": timer.placement.describe(), "jax": jax.__version__}
        print(json.dumps(result | {"seeds": len(config.seeds), "seconds_per_update_and_seed": timer.median()}))
        return
    for part in suite:
        check("--suite", part, tuple(PARTS))
    if output and Path(output).exists() and not Path(output).read_bytes().startswith(b"config,part,case,"):
        raise SettingError(f"{output} is not a table that the suite wrote, and stays as it is. Give another --output.")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        context = Context(config, seeds, baseline, Path(folder))
        say(f"{context.describe()}\n\n{'Milliseconds':<62}{'Ours':>10}{'Floor':>10}{'Baseline':>10}{'Speed-up':>10}")
        for part in suite or PARTS:
            for timing in pkgutil.resolve_name(f"{__package__}.{PARTS[part]}")(context):
                say(_line(part, timing))
                rows.append({"config": config.name, "part": part, **timing._asdict()})
                if output:
                    Path(output).write_text(csv_text(rows), encoding="utf-8")


def _line(part: str, timing: Timing) -> str:
    cells = ("" if each is None else f"{1000 * each:,.{0 if each > 0.1 else 2}f}" for each in timing[1:])
    ratio = f"{timing.baseline / timing.seconds:.2f}x" if timing.baseline else ""
    return f"{part:<14}{timing.case:<48}{''.join(f'{cell:>10}' for cell in (*cells, ratio))}".rstrip()
