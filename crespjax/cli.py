"""The `crespjax` command: it parses flags and calls one function."""

import argparse
import json
import os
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
    try:
        if flags.command == "evaluate":
            options = vars(parser.parse_args(arguments))
            del options["command"]
            crespjax.evaluate(**options)
        else:
            _run(flags, _configure(flags.config, overrides))
    except (CrespError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return getattr(error, "exit_status", 1)
    except KeyboardInterrupt as interruption:
        print(f"Interrupted. {interruption}".strip(), file=sys.stderr)
        return 128 + getattr(interruption, "signal_number", signal.SIGINT)
    return 0


def _run(flags: argparse.Namespace, config: ConfigDict) -> None:
    if flags.command == "train":
        crespjax.train(config, flags.workdir)
    elif flags.command == "doctor":
        from crespjax.analysis.doctor import doctor

        doctor(config)
    else:
        from crespjax.analysis.timing import benchmark

        print(json.dumps(benchmark(config)))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="crespjax", description="CRESP and CRESP-T in JAX.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=crespjax.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in (
        ("train", "train a config's seeds, or resume their run"),
        ("doctor", "check this machine, and estimate a config's memory, disk and time"),
        ("benchmark", "time a config's update"),
    ):
        command = commands.add_parser(name, help=summary, epilog=OVERRIDES, allow_abbrev=False)
        configs = "crespt, cresp, drq, sac, quick, or the path of a config file"
        command.add_argument("--config", default="crespt", required=name == "train", help=configs)
        if name == "train":
            command.add_argument("--workdir", help="the run directory (default: a folder under ./runs)")
    evaluate = commands.add_parser("evaluate", help="play a run's policies under any distraction", allow_abbrev=False)
    evaluate.add_argument("workdir", metavar="RUN", help="a run directory")
    evaluate.add_argument("--seeds", type=int, nargs="+", help="default: all that have not failed")
    evaluate.add_argument("--distraction", help="default: the run's own")
    evaluate.add_argument("--strength", type=float, help="of colour and camera, up to 1 (default: the test strength)")
    evaluate.add_argument("--backgrounds", help="a folder of clips (default: the run's own)")
    evaluate.add_argument("--episodes", type=int, default=10, help="for each seed (default: 10)")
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
