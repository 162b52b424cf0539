"""The `crespjax` command: it parses flags and calls one function."""

import argparse
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence

from ml_collections import ConfigDict

import crespjax
from crespjax.config import flatten, get_config, override
from crespjax.errors import CrespError, SettingError, unknown

PREFIX = "--config."
OVERRIDES = 'Change any setting with --config.KEY=VALUE, such as --config.env.task=walker_walk --config.seeds="(0,1)".'


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status, which docs/running.md explains."""
    parser = _parser()
    flags, overrides = parser.parse_known_args(arguments)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # XLA's own logging; its failures still raise.
    options = vars(flags)
    try:
        if "config" in options:
            options["config"] = _configure(flags.config, overrides)
        else:
            parser.parse_args(arguments)  # Refuses what is left over.
        pkgutil.resolve_name(options.pop("function"))(**options)
    except (CrespError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return getattr(error, "exit_status", 1)
    except KeyboardInterrupt as interruption:
        print(f"Interrupted. {interruption}".strip(), file=sys.stderr)
        return 128 + getattr(interruption, "signal_number", signal.SIGINT)
    return 0


def _command(commands: argparse._SubParsersAction, name: str, function: str, summary: str) -> argparse.ArgumentParser:
    """A command whose flags are the keyword arguments of a function, which is imported only if it runs."""
    command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    command.set_defaults(function=f"crespjax.{function}")
    return command


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="crespjax", description="CRESP and CRESP-T in JAX.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=crespjax.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, function, summary in (
        ("train", "training.run:train", "train a config's seeds, or resume their run"),
        ("doctor", "analysis.doctor:doctor", "check this machine, and estimate a config's memory, disk and time"),
        ("benchmark", "analysis.timing:benchmark", "time a config's update"),
    ):
        command = _command(commands, name, function, summary)
        command.epilog = OVERRIDES
        configs = "a shipped config, such as crespt, drq or quick, or the path of a config file"
        command.add_argument("--config", default="crespt", required=name == "train", help=configs)
        if name == "train":
            command.add_argument("--workdir", help="the run directory (default: a folder under ./runs)")

    evaluate = _command(
        commands, "evaluate", "analysis.evaluate:evaluate", "play a run's policies under any distraction"
    )
    evaluate.add_argument("workdir", metavar="RUN", help="a run directory")
    evaluate.add_argument("--seeds", type=int, nargs="+", help="default: all that have not failed")
    evaluate.add_argument("--distraction", help="or one of DMC-GB's modes (default: the run's own)")
    evaluate.add_argument("--strength", type=float, help="of colour and camera, up to 1 (default: the test strength)")
    evaluate.add_argument("--backgrounds", help="a folder of clips (default: the run's own)")
    evaluate.add_argument("--dmcgb", help="a folder of DMC-GB's files (default: the run's own, or the fetched one)")
    evaluate.add_argument("--allow-partial", action="store_true", help="accept less than all of DAVIS or DMC-GB")
    evaluate.add_argument("--episodes", type=int, default=10, help="for each seed (default: 10)")

    data = commands.add_parser("data", help="fetch or check the data sets").add_subparsers(required=True)
    names = "davis, places365, places365_full or dmcgb"
    fetch = _command(data, "fetch", "datasets.fetching:fetch", "download data sets to where training finds them")
    fetch.add_argument("names", nargs="+", metavar="NAME", help=names)
    fetch.add_argument("--archive", help="a zip or tar file that you have downloaded yourself")
    check = _command(data, "check", "datasets.checking:check", "check that data sets are whole and readable")
    check.add_argument("names", nargs="*", metavar="NAME", help=f"{names} (default: all that have been fetched)")
    check.add_argument("--folder", help="check this folder instead of the fetched one")
    return parser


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
