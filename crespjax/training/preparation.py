"""Every check on a config, before anything is compiled, allocated or written."""

from ml_collections import ConfigDict

from crespjax.agent.augmentations import Augmentation
from crespjax.agent.defaults import defaults, spell_out
from crespjax.auxiliary import make_objective
from crespjax.datasets.images import ImageFolder
from crespjax.envs.specs import Benchmark
from crespjax.envs.startup import prepare_environments
from crespjax.runs.code import read_code
from crespjax.runs.identity import Experiment, describe_images, describe_scenes
from crespjax.settings import validation


def check_learning(config: ConfigDict, benchmark: Benchmark) -> None:
    """Also spells out the defaults that the config leaves to its objective, encoder and augmentation."""
    objective = make_objective(config.auxiliary.to_dict())
    validation.validate_budget(config, benchmark.episode_length, objective.length if objective else 1)
    if objective:
        objective.check_config(config)
    spell_out(config, defaults(config))


def images_for(config: ConfigDict) -> ImageFolder | None:
    return ImageFolder(config.data.images) if Augmentation(config.augment.to_dict()).needs_images else None


def prepare(config: ConfigDict) -> tuple[Experiment, Benchmark, ImageFolder | None]:
    """The experiment that a config describes, its environments, and the augmentation's images if it needs any."""
    config, benchmark = prepare_environments(config)
    check_learning(config, benchmark)
    images = images_for(config)
    scenes = describe_scenes(benchmark) | describe_images(images)
    return Experiment(config, scenes, read_code(config)), benchmark, images
