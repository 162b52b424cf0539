"""The `crespjax` command: it parses flags and calls one function."""

import argparse
import pkgutil
import textwrap
from collections.abc import Iterator, Sequence

from ml_collections import ConfigDict

import crespjax
from crespjax.errors import SettingError, exit_status, unknown
from crespjax.settings.loading import flatten, get_config, override
from crespjax.settings.rules import describe
from crespjax.settings.schema import SETTINGS
from crespjax.system.console import encodable

PREFIX = "--config."
OVERRIDES = 'Change any setting with --config.KEY=VALUE, such as --config.env.task=walker_walk --config.seeds="(0,1)".'


AXES = {
    "methods": "config",
    "tasks": "env.task",
    "distractions": "env.distraction",
    "sources": "env.num_sources",
    "seeds": "seeds",
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    flags, words = parser.parse_known_args(arguments)
    options = vars(flags)

    def run() -> None:
        if "config" in options:
            options["config"] = config = get_config(flags.config)
            override(config, dict(_overrides(words, config)))
        elif "grid" in options:
            axes = {key: values for flag, key in AXES.items() if (values := options.pop(flag))}
            axes |= {key: values for key, *values in options.pop("vary")}
            options["axes"] = axes | {key: [text] for key, text in _overrides(words, get_config("crespt"))}
        else:
            parser.parse_args(arguments)  # Refuses what is left over.
        pkgutil.resolve_name(options.pop("function"))(**options)

    return exit_status(run)


def _command(commands: argparse._SubParsersAction, name: str, function: str, summary: str) -> argparse.ArgumentParser:
    """A command whose flags are the keyword arguments of a function, which is imported only if it runs."""
    command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    command.set_defaults(function=f"crespjax.{function}")
    return command


def _add_changed_code(command: argparse.ArgumentParser) -> None:
    summary = "go on although the run's code has been edited, and record that"
    command.add_argument("--allow-changed-code", action="store_true", help=summary)


def _settings_help() -> str:
    lines = [*textwrap.wrap(OVERRIDES, 100), "", "settings, and their defaults in the config sac:"]
    for key, setting in SETTINGS.items():
        text = f"{setting.help} Give {describe(setting.rule)}."
        lines += [
            f"  {key}={setting.default!r}",
            *textwrap.wrap(text, 100, initial_indent=" " * 6, subsequent_indent=" " * 6),
        ]
    return encodable("\n".join(lines).replace("%", "%%"))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="crespjax", description="CRESP and CRESP-T in JAX.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=crespjax.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    settings_help = _settings_help()
    for name, function, summary in (
        ("train", "training.run:train", "train a config's seeds, or resume their run"),
        ("doctor", "benchmark.doctor:doctor", "check this machine, and estimate a config's memory, disk and time"),
        ("benchmark", "benchmark.suite:benchmark", "time a config's update, or every part of the package"),
    ):
        command = _command(commands, name, function, summary)
        command.epilog, command.formatter_class = settings_help, argparse.RawDescriptionHelpFormatter
        configs = "a shipped config, such as crespt, drq or quick, or the path of a config file"
        command.add_argument("--config", default="crespt", required=name == "train", help=configs)
        if name == "train":
            command.add_argument("--workdir", help="the run directory (default: a folder under ./runs)")
            _add_changed_code(command)
        if name == "benchmark":
            parts = "update, methods, batching, acting, environments, replay, checkpoints, runs, analysis"
            command.add_argument("--suite", nargs="*", metavar="PART", help=f"all, or some of: {parts}")
            command.add_argument("--seeds", type=int, nargs="+", default=argparse.SUPPRESS, help="default: 1 2 4 6")
            command.add_argument(
                "--baseline", metavar="COMMAND", help="another update to time: see docs/performance.md"
            )
            command.add_argument("--output", help="a CSV file for the suite's rows")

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
    evaluate.add_argument(
        "--step", type=int, help="a budget that the run finished earlier (default: the newest policy)"
    )
    _add_changed_code(evaluate)

    sweep = _command(commands, "sweep", "sweep:sweep", "run a grid of experiments, or go on with one")
    sweep.epilog = OVERRIDES
    sweep.add_argument("grid", nargs="?", help="a shipped grid, such as table1, or a TOML file")
    sweep.add_argument("--workdir", help="holds a run directory for each job (default: a folder under ./runs)")
    for flag, key in AXES.items():
        sweep.add_argument(f"--{flag}", nargs="+", metavar="VALUE", help=f"the values of {key}, in place of the grid's")
    sweep.add_argument(
        "--vary", nargs="+", action="append", default=[], metavar=("KEY", "VALUE"), help="any other axis"
    )
    sweep.add_argument("--seeds-per-job", type=int, default=argparse.SUPPRESS, help="trained side by side (default: 6)")
    sweep.add_argument("--parallel", type=int, help="local jobs at once (default: one for each GPU, or for 8 cores)")
    sweep.add_argument("--slurm", nargs="*", metavar="NAME=VALUE", help="submit to Slurm, with these sbatch options")
    sweep.add_argument("--discard-replay", action="store_true", help="of each job as it finishes, to save disk")
    sweep.add_argument("--dry-run", action="store_true", help="check the grid, and count and cost its jobs")
    sweep.add_argument("--update-ms", type=float, default=argparse.SUPPRESS, help="for the dry run's estimate")
    sweep.add_argument("--status", action="store_true", help="show how far each job has come")
    _add_changed_code(sweep)

    report = _command(commands, "report", "analysis.report:report", "make tables, figures and a page from runs")
    report.add_argument("folders", nargs="+", metavar="DIR", help="a run, or a folder with runs at any depth")
    report.add_argument("--output", help="default: DIR/report, or ./report for several")
    report.add_argument("--baseline", help="the method that the probability of improvement refers to (default: drq)")

    probe = _command(commands, "probe", "analysis.probe:probe", "measure what runs' features hold")
    probe.add_argument("workdirs", nargs="+", metavar="RUN", help="runs on the same task")
    probe.add_argument("--output", help="default: RUN/probes, or ./probes for several")
    probe.add_argument("--distraction", help="color or background (default: background if the first run had clips)")
    probe.add_argument("--backgrounds", help="a folder of clips (default: the first run's own)")
    probe.add_argument("--transitions", type=int, default=argparse.SUPPRESS, help="in the dataset (default: 100000)")
    probe.add_argument("--environments", type=int, default=argparse.SUPPRESS, help="most unseen clips (default: 20)")

    data = commands.add_parser("data", help="fetch or check the data sets").add_subparsers(required=True)
    names = "davis, places365, places365_full or dmcgb"
    fetch = _command(data, "fetch", "datasets.fetching:fetch", "download data sets to where training finds them")
    fetch.add_argument("names", nargs="+", metavar="NAME", help=names)
    fetch.add_argument("--archive", help="a zip or tar file that you have downloaded yourself")
    check = _command(data, "check", "datasets.checking:check", "check that data sets are whole and readable")
    check.add_argument("names", nargs="*", metavar="NAME", help=f"{names} (default: all that have been fetched)")
    check.add_argument("--folder", help="check this folder instead of the fetched one")
    return parser


def _overrides(flags: list[str], config: ConfigDict) -> Iterator[tuple[str, str]]:
    """Each --config.KEY=VALUE as a key and its text."""
    words = iter(flags)
    for word in words:
        flag, separator, text = word.partition("=")
        if not flag.startswith(PREFIX):
            raise unknown("argument", flag, ["--workdir", *(PREFIX + key for key, _ in flatten(config))])
        value = text if separator else next(words, "--")
        if not separator and value.startswith("--"):
            raise SettingError(f"{flag} needs a value: write {flag}=VALUE.")
        yield flag.removeprefix(PREFIX), value
