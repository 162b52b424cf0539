"""CRESP and CRESP-T in JAX.

Nothing heavy is imported here, because environment workers import this package and must stay free of JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crespjax.analysis.evaluate import evaluate, evaluate_all
    from crespjax.analysis.export import export
    from crespjax.analysis.probe import probe
    from crespjax.analysis.report import report
    from crespjax.cleaning import clean
    from crespjax.environment import make_environment
    from crespjax.policy import load_policy
    from crespjax.settings.loading import get_config
    from crespjax.training.run import train

__version__ = "0.4.4"
__all__ = [
    "clean",
    "evaluate",
    "evaluate_all",
    "export",
    "get_config",
    "load_policy",
    "make_environment",
    "probe",
    "report",
    "train",
]

_MODULES = {
    "evaluate": "crespjax.analysis.evaluate",
    "evaluate_all": "crespjax.analysis.evaluate",
    "export": "crespjax.analysis.export",
    "clean": "crespjax.cleaning",
    "load_policy": "crespjax.policy",
    "get_config": "crespjax.settings.loading",
    "make_environment": "crespjax.environment",
    "probe": "crespjax.analysis.probe",
    "report": "crespjax.analysis.report",
    "train": "crespjax.training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'crespjax' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)
