"""The `crespjax` command: it parses flags and calls one function."""

import argparse
import os
import sys
from collections.abc import Sequence

from ml_collections import ConfigDict

import crespjax
from crespjax.config import flatten, get_config, override
from crespjax.errors import CrespError, SettingError, unknown

PREFIX = "--config."


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0, 1 for a failure, 2 for a wrong setting, 130 for an interruption."""
    parser = argparse.ArgumentParser(prog="crespjax", description="CRESP and CRESP-T in JAX.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=crespjax.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    train = commands.add_parser(
        "train",
        help="train a config's seeds",
        epilog='Change any setting with --config.KEY=VALUE, such as --config.env.task=walker_walk --config.seeds="(0,1)".',
        allow_abbrev=False,
    )
    train.add_argument("--config", required=True, help="crespt, cresp, drq, sac, quick, or the path of a config file")
    train.add_argument("--workdir", help="the run directory (default: a folder under ./runs, named after the run)")
    flags, overrides = parser.parse_known_args(arguments)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # XLA's own logging; its failures still raise.
    try:
        crespjax.train(_configure(flags.config, overrides), flags.workdir)
    except (CrespError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2 if isinstance(error, SettingError) else 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return 0


def _configure(name: str, overrides: list[str]) -> ConfigDict:
    config = get_config(name)
    words = iter(overrides)
    for word in words:
        flag, separator, text = word.partition("=")
        if not flag.startswith(PREFIX):
            raise unknown("argument", flag, ["--workdir", *(PREFIX + key for key, _ in flatten(config))])
        value = text if separator else next(words, "--")
        if not separator and value.startswith("--"):
            raise SettingError(f"{flag} needs a value: write {flag}=VALUE.")
        override(config, flag.removeprefix(PREFIX), value)
    return config
