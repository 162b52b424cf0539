"""Copies what the repository keeps of a sweep's finished runs. `report` reads the copies as it does the runs.

python docs/collect_results.py runs/fast_color docs/results/fast_color [--example RUN]
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import av

import crespjax
from crespjax.runs.directory import RunDirectory
from crespjax.runs.finding import find_runs
from crespjax.runs.storage import policies

TABLES = ("config.json", "run.json", "eval.csv", "metrics.csv", "evaluations/*/eval.csv", "evaluations/*/scene.json")


def copy_tables(sweep: Path, destination: Path) -> None:
    for run in find_runs(sweep):
        if run.record()["status"] == "finished":
            for path in (path for pattern in TABLES for path in run.path.glob(pattern)):
                _copy(path, destination / run.path.name / path.relative_to(run.path))


def draw_curves(destination: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        report = crespjax.report(destination, Path(scratch) / "report")
        _copy(report / "comparison_1_curves_test.png", destination / "curves.png")


def copy_example(run: RunDirectory, destination: Path) -> None:
    """Adds the policy of the last periodic evaluation, for `evaluate`, and the final episodes as an animation."""
    *_, policy = policies.in_folder(run.periodic_policies).values()
    _copy(policy, destination / run.path.name / policy.relative_to(run.path))
    with av.open(run.media / "policy.mp4") as video:
        milliseconds = round(1000 / (video.streams.video[0].average_rate or 1))
        first, *others = (frame.to_image() for frame in video.decode(video=0))
    first.save(destination / "example.webp", save_all=True, append_images=others, duration=milliseconds, quality=60)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=Path)
    parser.add_argument("destination", type=Path)
    parser.add_argument("--example", type=RunDirectory, help="one of the runs, whose policy is kept too")
    arguments = parser.parse_args()
    copy_tables(arguments.sweep, arguments.destination)
    draw_curves(arguments.destination)
    if arguments.example:
        copy_example(arguments.example, arguments.destination)
