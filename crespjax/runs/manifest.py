"""sweep.json, which lists a sweep's run directories."""

from pathlib import Path
from typing import Any

from crespjax.errors import SettingError
from crespjax.runs import files

NAME = "sweep.json"
Manifest = dict[str, dict[str, Any]]  # By directory name: each job's `point`, `seeds`, `slurm_id` and `identity`.


def read(folder: Path) -> Manifest:
    jobs = files.read_json(folder / NAME) if (folder / NAME).exists() else {}
    if not all(isinstance(job, dict) and {"point", "seeds", "slurm_id"} <= job.keys() for job in jobs.values()):
        raise SettingError(f"{folder / NAME} was not written by crespjax. Move it, or use another folder.")
    return jobs


def write(folder: Path, jobs: Manifest) -> None:
    files.write_json(folder / NAME, jobs)
