"""Every check on a config, before anything is compiled, allocated or written."""

import copy
from pathlib import Path

from ml_collections import ConfigDict

from crespjax import validation
from crespjax.auxiliary import make_objective
from crespjax.datasets.images import ImageFolder
from crespjax.envs.specs import Benchmark
from crespjax.envs.startup import prepare_benchmark


def resolve_paths(config: ConfigDict) -> None:
    """config.json must hold from any folder."""
    for key in ("backgrounds", "images", "dmcgb"):
        if config.data[key]:
            config.data[key] = str(Path(config.data[key]).expanduser().resolve())
    file, _, function = config.env.task.rpartition(":")
    if file.endswith(".py"):
        config.env.task = f"{Path(file).expanduser().resolve()}:{function}"


def prepare_environments(config: ConfigDict) -> tuple[ConfigDict, Benchmark]:
    """A copy of the config with its action repeat and its paths made explicit, and its environments."""
    config = copy.deepcopy(config)
    validation.validate(config)
    resolve_paths(config)
    benchmark = prepare_benchmark(config)
    config.env.action_repeat = benchmark.task.action_repeat
    return config, benchmark


def check_learning(config: ConfigDict, benchmark: Benchmark) -> None:
    objective = make_objective(config.auxiliary.to_dict())
    validation.validate_budget(config, benchmark.episode_length, objective.length if objective else 1)
    if objective:
        objective.check_config(config)


def prepare(config: ConfigDict) -> tuple[ConfigDict, Benchmark, ImageFolder | None]:
    """The same, after the checks that only training needs, and the overlay's images if it has one."""
    config, benchmark = prepare_environments(config)
    check_learning(config, benchmark)
    images = ImageFolder(config.data.images) if config.augment.strong == "overlay" else None
    if images:
        images.check_headers()
    return config, benchmark, images
