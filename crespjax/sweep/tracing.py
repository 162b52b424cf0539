"""Tracing a job's update without compiling it, which finds most mistakes in an extension, and bounds its memory."""

import json
import math
import traceback
from pathlib import Path
from typing import Any

import jax
from jax.extend.core import Jaxpr, Var, jaxprs_in_params

from crespjax.errors import CrespError, SettingError
from crespjax.fast.tuning import tuning_for
from crespjax.runs.code import PACKAGE, is_library
from crespjax.settings.loading import from_json
from crespjax.system import host
from crespjax.system.placement import Placement
from crespjax.training.group import Group
from crespjax.training.memory import bytes_of


def trace_update(settings: dict[str, Any], action_size: int) -> tuple[int, int, int]:
    """The bytes of one seed's state, about the most that its update holds at once, and the update's operations."""
    host.collect_less_often()
    config = from_json(json.dumps(settings | {"seeds": [0]}))
    try:
        group = Group(config, action_size, Placement(1), tuning_for("cpu", config.network.dtype))
        jax.eval_shape(group.learner.diagnostics, group.template, group.batch_shapes)
        update = jax.make_jaxpr(group.learner.update)(group.template, group.batch_shapes)
    except CrespError:
        raise
    except Exception as error:  # It is the user's code.
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if (file := Path(frame.filename)).is_file() and not (is_library(file) or PACKAGE in file.parents)
        ]
        where = "".join(f"{frame.filename}, line {frame.lineno}: " for frame in frames[-1:])
        raise SettingError(f"The update of {config.name} fails: {where}{type(error).__name__}: {error}") from error
    return bytes_of(group.template), _most_alive(update.jaxpr), _operations(update.jaxpr)


def _most_alive(program: Jaxpr) -> int:
    """Going backwards, a value is alive from its last use to the equation that makes it."""
    alive = {each for each in program.outvars if isinstance(each, Var)}
    size = most = bytes_of([each.aval for each in alive])
    for equation in reversed(program.eqns):
        if made := alive.intersection(equation.outvars):
            read = {each for each in equation.invars if isinstance(each, Var)} - alive
            size += bytes_of([each.aval for each in read]) - bytes_of([each.aval for each in made])
            alive ^= made | read
            most = max(most, size)
    return most


def _operations(program: Any) -> int:
    """In its matrix products and convolutions."""
    total = 0
    for equation in program.eqns:
        name, settings = equation.primitive.name, equation.params
        if name in ("dot_general", "conv_general_dilated"):
            other, axes = equation.invars[1].aval.shape, settings["dimension_numbers"]
            summed = axes[0][1] if name == "dot_general" else axes.rhs_spec[1:]
            total += 2 * equation.outvars[0].aval.size * math.prod(other[axis] for axis in summed)
        total += sum(map(_operations, jaxprs_in_params(settings))) * (settings["length"] if name == "scan" else 1)
    return total
