"""Errors whose message is all that a user needs: the command line prints them without a traceback."""

import difflib
from collections.abc import Iterable


class CrespError(Exception):
    """A failure with a known cause."""


class SettingError(CrespError, ValueError):
    """A setting, or a file that it names, cannot be used."""


class RenderingError(CrespError):
    """OpenGL cannot start."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> SettingError:
    """The error for a misspelt name, which offers the nearest valid one."""
    valid = sorted(choices)
    nearest = difflib.get_close_matches(str(name), valid, n=1, cutoff=0)[0]
    listing = f" Choices: {', '.join(valid)}." if len(valid) <= 12 else ""
    return SettingError(f"Unknown {kind} {name!r}. Did you mean {nearest!r}?{listing}")
