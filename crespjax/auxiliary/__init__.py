"""Auxiliary objectives, and how a config names one."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from crespjax.auxiliary.objective import Inputs, Objective, setting
from crespjax.errors import SettingError
from crespjax.settings import extensions
from crespjax.settings.loading import as_meant

__all__ = ["Inputs", "Objective", "make_objective", "objective_class", "setting"]

SHIPPED = {
    "cresp": "crespjax.auxiliary.spectral:Cresp",
    "crespt": "crespjax.auxiliary.spectral:CrespT",
    "crespt_released": "crespjax.auxiliary.released:ReleasedCrespT",
    "curl": "crespjax.auxiliary.curl:Curl",
    "dbc": "crespjax.auxiliary.dbc:Dbc",
    "misa": "crespjax.auxiliary.misa:Misa",
    "rdp": "crespjax.auxiliary.rdp:Rdp",
    "rdp_bm": "crespjax.auxiliary.rdp_bm:RdpBm",
    "rsp": "crespjax.auxiliary.rsp:Rsp",
    "tdp": "crespjax.auxiliary.tdp:Tdp",
    "vae": "crespjax.auxiliary.vae:Vae",
}


def objective_class(name: str) -> type[Objective] | None:
    if name == "none":
        return None
    objective = extensions.load("auxiliary.objective", name, SHIPPED | {"none": ""})
    if not (isinstance(objective, type) and issubclass(objective, Objective)):
        raise SettingError(f"auxiliary.objective={name!r} must be a subclass of crespjax.auxiliary.Objective.")
    return objective


def make_objective(settings: Mapping[str, Any]) -> Objective | None:
    """The objective that `config.auxiliary` describes."""
    given = dict(settings)
    name = given.pop("objective")
    if (objective := objective_class(name)) is None:
        return None
    for field in dataclasses.fields(objective):
        if field.name in given and field.type in (int, "int"):
            given[field.name] = as_meant("", given[field.name], like=0)
    try:
        return objective(**given)
    except TypeError as error:
        expected = ", ".join(field.name for field in dataclasses.fields(objective))
        raise SettingError(
            f"auxiliary.objective={name!r} takes the keys {expected} ({error}). Start from that method's own config."
        ) from error
