"""Auxiliary objectives, and how a config names one."""

import dataclasses
import pkgutil
from collections.abc import Mapping
from typing import Any

from crespjax.auxiliary.objective import Inputs, Objective, setting
from crespjax.errors import SettingError, unknown

__all__ = ["Inputs", "Objective", "make_objective", "setting"]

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


def make_objective(settings: Mapping[str, Any]) -> Objective | None:
    """The objective that `config.auxiliary` describes: "none", a shipped name, or "module:Class"."""
    fields = dict(settings)
    name = fields.pop("objective")
    if name == "none":
        return None
    if name not in SHIPPED and ":" not in name:
        raise unknown("auxiliary.objective", name, ["none", *SHIPPED])
    try:
        objective = pkgutil.resolve_name(SHIPPED.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise SettingError(f"auxiliary.objective={name!r} cannot be imported: {error}.") from error
    if not (isinstance(objective, type) and issubclass(objective, Objective)):
        raise SettingError(f"auxiliary.objective={name!r} must be a subclass of crespjax.auxiliary.Objective.")
    try:
        return objective(**fields)
    except TypeError as error:
        expected = ", ".join(field.name for field in dataclasses.fields(objective))
        raise SettingError(
            f"auxiliary.objective={name!r} takes the keys {expected} ({error}). Start from that method's own config."
        ) from error
