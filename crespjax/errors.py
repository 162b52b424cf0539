"""Errors whose message is all that a user needs: the command line prints them without a traceback."""

import difflib
from collections.abc import Iterable, Mapping


class CrespError(Exception):
    """A failure with a known cause."""

    exit_status = 1


class SettingError(CrespError, ValueError):
    """A setting, or a file that it names, cannot be used."""

    exit_status = 2


class SeedFailure(CrespError):
    """Some seeds stopped being finite, or broke the physics."""

    exit_status = 3

    @classmethod
    def of(cls, reasons: Mapping[str, str]) -> "SeedFailure":
        return cls(" ".join(f"Seed {seed} failed: {reason}." for seed, reason in reasons.items()))


class RenderingError(CrespError):
    """OpenGL cannot start."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> SettingError:
    """The error for a misspelt name, which offers the nearest valid one."""
    valid = sorted(choices)
    nearest = difflib.get_close_matches(str(name), valid, n=1, cutoff=0)[0]
    listing = f" Choices: {', '.join(valid)}." if len(valid) <= 12 else ""
    return SettingError(f"Unknown {kind} {name!r}. Did you mean {nearest!r}?{listing}")
