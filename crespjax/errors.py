"""Errors whose message is all that a user needs: the command line prints them without a traceback."""

import difflib
import os
import signal
import sys
from collections.abc import Callable, Iterable, Mapping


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
    nearest = difflib.get_close_matches(str(name).lower(), valid, n=1, cutoff=0)[0]
    listing = f" Choices: {', '.join(valid)}." if len(valid) <= 12 else ""
    return SettingError(f"Unknown {kind} {name!r}. Did you mean {nearest!r}?{listing}")


def exit_status(run: Callable[[], object]) -> int:
    """Runs a command, and prints any known failure in one message. docs/running.md explains the statuses."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # XLA's own logging; its failures still raise.
    try:
        run()
    except (CrespError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return getattr(error, "exit_status", 1)
    except KeyboardInterrupt as interruption:
        print(f"Interrupted. {interruption}".strip(), file=sys.stderr)
        return 128 + getattr(interruption, "signal_number", signal.SIGINT)
    return 0
