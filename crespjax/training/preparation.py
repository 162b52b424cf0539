"""Every check on a config, before anything is compiled, allocated or written."""

from typing import NamedTuple

from ml_collections import ConfigDict

from crespjax.agent.augmentations import Augmentation
from crespjax.agent.defaults import defaults, spell_out
from crespjax.auxiliary import make_objective
from crespjax.datasets.images import ImageFolder
from crespjax.envs.specs import Benchmark
from crespjax.envs.startup import prepare_environments
from crespjax.errors import SettingError
from crespjax.runs.code import read_code
from crespjax.runs.directory import RunDirectory
from crespjax.runs.identity import Experiment, describe_images, describe_scenes
from crespjax.runs.storage import checkpoints
from crespjax.settings import validation
from crespjax.training.transfer import Inheritance, inherit


def check_learning(config: ConfigDict, benchmark: Benchmark) -> None:
    """Also spells out the defaults that the config leaves to its objective, encoder and augmentation."""
    objective = make_objective(config.auxiliary.to_dict())
    validation.validate_budget(config, benchmark.episode_length, objective.length if objective else 1)
    if objective:
        objective.check_config(config)
    spell_out(config, defaults(config))


def images_for(config: ConfigDict) -> ImageFolder | None:
    return ImageFolder(config.data.images) if Augmentation(config.augment.to_dict()).needs_images else None


class Prepared(NamedTuple):
    experiment: Experiment
    benchmark: Benchmark
    images: ImageFolder | None  # If the augmentation needs any.
    inheritance: Inheritance


def inheritance_for(config: ConfigDict, action_size: int, directory: RunDirectory | None) -> Inheritance:
    """A run that has a checkpoint can go on when the weights that it started from are gone."""
    try:
        return inherit(config, action_size)
    except SettingError:
        if directory and checkpoints.saved(directory.checkpoints):
            stored = directory.config().train
            if (stored.init_from, stored.init_at) == (config.train.init_from, config.train.init_at):
                return Inheritance(description=directory.record()["scenes"]["source"])
        raise


def prepare(config: ConfigDict, directory: RunDirectory | None = None) -> Prepared:
    """The experiment that a config describes, and what it reads."""
    config, benchmark = prepare_environments(config)
    check_learning(config, benchmark)
    images, inheritance = images_for(config), inheritance_for(config, benchmark.action_size, directory)
    scenes = describe_scenes(benchmark) | describe_images(images) | inheritance.scenes
    return Prepared(Experiment(config, scenes, read_code(config)), benchmark, images, inheritance)
