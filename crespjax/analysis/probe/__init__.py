"""`probe`: what a run's features hold of the state, and of the distraction (section 6.4)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from crespjax.analysis.probe import figures, measures
from crespjax.analysis.probe.dataset import open_dataset
from crespjax.analysis.probe.encoders import Encoder
from crespjax.analysis.report import formats
from crespjax.errors import SettingError
from crespjax.policy import Policies, warn_of_changed_code
from crespjax.runs import files
from crespjax.runs.directory import RunDirectory
from crespjax.runs.finding import as_paths
from crespjax.runs.tables import csv_text
from crespjax.settings.rules import Range, check
from crespjax.system.console import say
from crespjax.training.summary import mean_and_error
from crespjax.types import Folder

SHARED = ("task", "action_repeat", "image_size", "frame_stack", "dynamic", "cheap_graphics", "floor")


def probe(
    workdirs: Folder | Sequence[Folder],
    *,
    output: Folder | None = None,
    distraction: str | None = None,
    backgrounds: str | None = None,
    transitions: int = 100_000,
    environments: int = 20,
    step: int | None = None,
) -> list[dict[str, Any]]:
    """Probes every seed of each run on one dataset, which is collected once and kept in the data cache.

    Writes probes.csv and figures to `output`: by default `probes` inside a single run, or else in the current folder.
    Returns the rows of probes.csv.
    """
    check("--transitions", transitions, Range(500, 10_000_000))
    check("--environments", environments, Range(2))
    runs = [RunDirectory(each) for each in as_paths(workdirs)]
    configs = [run.config() for run in runs]
    for run, config in zip(runs, configs, strict=True):
        if keys := [f"env.{key}" for key in SHARED if config.env[key] != configs[0].env[key]]:
            raise SettingError(f"{run.path} and {runs[0].path} differ in {', '.join(keys)}. Probe them apart.")
    loaded = [Policies(run, None, step) for run in runs]  # Before the long wait, in case one has no checkpoint.
    for run, policies in zip(runs, loaded, strict=True):
        warn_of_changed_code(run, policies.config)
    dataset = open_dataset(runs, distraction, backgrounds, transitions, environments)

    names = [config.name for config in configs]
    labels = [run.path.name if names.count(name) > 1 else name for run, name in zip(runs, names, strict=True)]
    rows: list[dict[str, Any]] = []
    summary, shown = [], []
    for label, run, policies in zip(labels, runs, loaded, strict=True):
        scores = []
        for row, seed in enumerate(policies.config.seeds):
            say(f"Probing seed {seed} of {run.path.name}.")
            encoder = Encoder(policies, row)
            features = encoder.encode(dataset, dataset.frames)
            scores.append(measures.measure(dataset, features, encoder.encode(dataset, dataset.twins)))
            context = {"method": label, "seed": seed, "env_step": policies.env_step}
            rows.append({**context, **scores[-1], "dataset": dataset.path.name, "run": str(run.path)})
            if row == 0:
                shown.append(figures.Subject(f"{label}, seed {seed}", encoder, features))
        cells = (mean_and_error(each[name] for each in scores) for name in scores[0])
        summary.append([label, *(f"{mean:.3f}" + f" ± {error:.3f}" * (not np.isnan(error)) for mean, error in cells)])

    beside = runs[0].path if len(runs) == 1 else Path.cwd()
    folder = Path(output).expanduser().resolve() if output else files.free_folder(beside / "probes")
    with files.output_folder(folder, "probe") as scratch:
        files.write_text(scratch / "probes.csv", csv_text(rows))
        figures.draw(dataset, shown, scratch)
    table = formats.Table(f"Probes on {dataset.describe()}, mean ± s.e. over seeds", ["Method", *scores[0]], summary)
    say(f"{formats.terminal([table])}\nThe table and the figures are in {folder}")
    return rows
