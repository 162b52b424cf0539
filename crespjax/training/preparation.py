"""Every check on a config, before anything is compiled, allocated or written."""

import copy
from pathlib import Path

from ml_collections import ConfigDict

from crespjax import validation
from crespjax.auxiliary import make_objective
from crespjax.envs.specs import Benchmark
from crespjax.envs.startup import prepare_benchmark


def prepare_environments(config: ConfigDict) -> tuple[ConfigDict, Benchmark]:
    """A copy of the config with its action repeat and its paths made explicit, and its environments."""
    config = copy.deepcopy(config)
    validation.validate(config)
    if config.data.backgrounds:  # config.json must hold from any folder.
        config.data.backgrounds = str(Path(config.data.backgrounds).expanduser().resolve())
    benchmark = prepare_benchmark(config.env.to_dict(), config.data.backgrounds, config.workers.timeout)
    config.env.action_repeat = benchmark.task.action_repeat
    return config, benchmark


def prepare(config: ConfigDict) -> tuple[ConfigDict, Benchmark]:
    """The same, after the checks that only training needs."""
    config, benchmark = prepare_environments(config)
    objective = make_objective(config.auxiliary.to_dict())
    validation.validate_budget(config, benchmark.episode_length, objective.length if objective else 1)
    return config, benchmark
