"""The settings that a config leaves to the defaults of its objective, its encoder and its augmentation."""

import dataclasses
import inspect
from typing import Any

from ml_collections import ConfigDict

from crespjax.agent.augmentations import Augmentation
from crespjax.auxiliary import objective_class
from crespjax.fast.tuning import Tuning
from crespjax.networks.encoders import make_encoder
from crespjax.settings.extensions import is_own
from crespjax.settings.loading import assign, flatten


def objective_defaults(name: str) -> dict[str, Any]:
    objective = objective_class(name)
    return _plain("auxiliary", _of_fields(objective)) if objective else {}


def defaults(config: ConfigDict) -> dict[str, Any]:
    """By dotted key."""
    encoder = _of_fields(make_encoder(config.network.to_dict(), Tuning()))
    given = {"name", "parent", *(() if is_own(config.network.encoder) else config.network)}
    parameters = inspect.signature(Augmentation(config.augment.to_dict()).function).parameters
    strong = {name: each.default for name, each in parameters.items() if name not in (*config.augment, "images")}
    return (
        objective_defaults(config.auxiliary.objective)
        | _plain("network.encoder_options", {name: encoder[name] for name in encoder.keys() - given})
        | _plain("augment.strong_options", strong)
    )


def spell_out(config: ConfigDict, values: dict[str, Any]) -> None:
    """Adds those that the config lacks, so that config.json holds every value that the run depends on."""
    for key in sorted(values.keys() - dict(flatten(config)).keys()):
        assign(config, key, values[key])


def _of_fields(owner: Any) -> dict[str, Any]:
    return {field.name: field.default for field in dataclasses.fields(owner) if field.init}


def _plain(group: str, values: dict[str, Any]) -> dict[str, Any]:
    """What JSON can hold. Any other default, such as a function, counts as code."""

    def is_plain(value: Any) -> bool:
        return all(map(is_plain, value)) if type(value) is tuple else type(value) in (bool, int, float, str, type(None))

    return {f"{group}.{name}": value for name, value in values.items() if is_plain(value)}
