"""The `crespjax` command: it parses flags and calls one function."""

import argparse
import pkgutil
import textwrap
from collections.abc import Iterator, Sequence

from ml_collections import ConfigDict

import crespjax
from crespjax import listing
from crespjax.errors import SettingError, exit_status, unknown
from crespjax.settings.loading import flatten, get_config, override
from crespjax.system import host
from crespjax.system.console import encodable

PREFIX = "--config."
OVERRIDES = 'Change any setting with --config.KEY=VALUE, such as --config.env.task=walker_walk --config.seeds="(0,1)".'
STEP = "a step that the run kept, such as a periodic evaluation's (default: the newest)"

AXES = {
    "methods": "config",
    "tasks": "env.task",
    "distractions": "env.distraction",
    "sources": "env.num_sources",
    "seeds": "seeds",
}


def main(arguments: Sequence[str] | None = None) -> int:
    host.collect_less_often()
    parser = _parser()
    flags, words = parser.parse_known_args(arguments)
    options = vars(flags)

    def run() -> None:
        if "config" in options:
            options["config"] = config = _config(flags.config, options.get("workdir"))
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
    return encodable("\n".join([*lines, listing.described(listing.settings())]).replace("%", "%%"))


def _config(name: str | None, workdir: str | None) -> ConfigDict:
    if name:
        return get_config(name)
    if not workdir:
        raise SettingError("Give --config to start a run, or --workdir alone to resume one.")
    from crespjax.runs.directory import RunDirectory
    from crespjax.runs.identity import located_config

    if not (directory := RunDirectory(workdir)).holds_run:
        raise SettingError(f"{directory.path} holds no run to resume. Give --config to start one.")
    return located_config(directory)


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
        configs = "a shipped config, such as crespt, drq or quick, a config file, or a run's config.json"
        command.add_argument("--config", default=None if name == "train" else "crespt", help=configs)
        if name == "train":
            command.add_argument(
                "--workdir", help="the run directory (default: under ./runs). Without --config, it resumes"
            )
            _add_changed_code(command)
        if name == "benchmark":
            parts = "update, methods, batching, acting, environments, replay, checkpoints"
            parts += ", loop, runs, sweeps, analysis, large"
            command.add_argument("--suite", nargs="*", metavar="PART", help=f"all, or some of: {parts}")
            command.add_argument("--seeds", type=int, nargs="+", default=argparse.SUPPRESS, help="default: 1 2 4 6")
            command.add_argument(
                "--baseline", metavar="COMMAND", help="another update to time: see docs/performance.md"
            )
            command.add_argument("--output", help="a CSV file for the suite's rows")

    evaluate = _command(
        commands, "evaluate", "analysis.evaluate:evaluate_all", "play runs' policies under any distractions"
    )
    evaluate.add_argument("folders", nargs="+", metavar="RUN", help="a run, or a folder with runs at any depth")
    evaluate.add_argument("--seeds", type=int, nargs="+", help="default: all that have not failed")
    for flag, name, kind, summary in (
        ("distraction", "distractions", str, "or DMC-GB's modes (default: the run's own)"),
        ("strength", "strengths", float, "of colour and camera, from 0 to 1 (default: the test strength)"),
        ("motion", "motions", str, "dynamic or static (default: as the run trained)"),
        ("step", "steps", int, STEP),
    ):
        evaluate.add_argument(
            f"--{flag}", dest=name, metavar=flag.upper(), type=kind, nargs="+", default=(), help=summary
        )
    evaluate.add_argument("--backgrounds", help="a folder of clips (default: the run's own)")
    evaluate.add_argument("--dmcgb", help="a folder of DMC-GB's files (default: the run's own, or the fetched one)")
    evaluate.add_argument("--allow-partial", action="store_true", help="accept less than all of DAVIS or DMC-GB")
    evaluate.add_argument("--episodes", type=int, default=10, help="for each seed (default: 10)")
    evaluate.add_argument("--output", help="write here, and not into the runs. Give this folder to `report` too")
    _add_changed_code(evaluate)

    export = _command(commands, "export", "analysis.export:export", "write a policy as an ONNX file")
    export.add_argument("workdir", metavar="RUN", help="a run directory")
    export.add_argument("--seed", type=int, help="needed if the run has several")
    export.add_argument("--step", type=int, help=STEP)
    export.add_argument("--output", default="policy.onnx", help="default: policy.onnx")

    clean = _command(commands, "clean", "cleaning:clean", "show the disk that finished runs can spare, or free it")
    clean.add_argument("folders", nargs="+", metavar="DIR", help="a run, or a folder with runs at any depth")
    clean.add_argument("--policies", action="store_true", help="those of the periodic evaluations too")
    clean.add_argument("--delete", action="store_true", help="free it. The runs can then not be extended")

    names = _command(commands, "list", "listing:list_names", "show the names that the other commands take")
    names.add_argument("kinds", nargs="*", metavar="KIND", help=f"all, or some of: {', '.join(listing.KINDS)}")

    sweep = _command(commands, "sweep", "sweep:sweep", "run a grid of experiments, or go on with one")
    sweep.epilog = OVERRIDES
    sweep.add_argument("grid", nargs="?", help="a shipped grid, such as table1, or a TOML file")
    sweep.add_argument("--workdir", help="holds a run directory for each job (default: a folder under ./runs)")
    for flag, key in AXES.items():
        sweep.add_argument(f"--{flag}", nargs="+", metavar="VALUE", help=f"the values of {key}, in place of the grid's")
    sweep.add_argument(
        "--vary", nargs="+", action="append", default=[], metavar=("KEY", "VALUE"), help="any other axis"
    )
    sweep.add_argument(
        "--seeds-per-job", type=int, help="trained side by side (default: 6, or 1 on a CPU with cores to spare)"
    )
    sweep.add_argument("--parallel", type=int, help="local jobs at once (default: one for each GPU, or for each core)")
    sweep.add_argument("--slurm", nargs="*", metavar="NAME=VALUE", help="submit to Slurm, with these sbatch options")
    sweep.add_argument("--discard-replay", action="store_true", help="of each job as it finishes, to save disk")
    sweep.add_argument("--dry-run", action="store_true", help="check the grid, and count and cost its jobs")
    sweep.add_argument("--update-ms", type=float, help="for the dry run's estimate (default: measured here)")
    sweep.add_argument("--status", action="store_true", help="show how far each job has come")
    _add_changed_code(sweep)

    report = _command(commands, "report", "analysis.report:report", "make tables, figures and a page from runs")
    report.add_argument("folders", nargs="+", metavar="DIR", help="a run, or a folder with runs at any depth")
    report.add_argument("--output", help="default: DIR/report, or ./report for several")
    report.add_argument("--baseline", help="the method that the probability of improvement refers to (default: drq)")
    report.add_argument(
        "--label",
        dest="labels",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "TEXT"),
        help="show a method or a task as TEXT. Those given come first, in this order",
    )
    report.add_argument("--title", default="", help="above each figure (default: none)")

    probe = _command(commands, "probe", "analysis.probe:probe", "measure what runs' features hold")
    probe.add_argument("workdirs", nargs="+", metavar="RUN", help="runs on the same task")
    probe.add_argument("--output", help="default: RUN/probes, or ./probes for several")
    probe.add_argument("--distraction", help="color or background (default: background if the first run had clips)")
    probe.add_argument("--backgrounds", help="a folder of clips (default: the first run's own)")
    probe.add_argument("--step", type=int, help=STEP)
    probe.add_argument("--transitions", type=int, default=argparse.SUPPRESS, help="in the dataset (default: 100000)")
    probe.add_argument("--environments", type=int, default=argparse.SUPPRESS, help="most unseen clips (default: 20)")

    data = commands.add_parser("data", help="fetch or check the data sets").add_subparsers(required=True)
    sets = "davis, places365, places365_full or dmcgb"
    fetch = _command(data, "fetch", "datasets.fetching:fetch", "download data sets to where training finds them")
    fetch.add_argument("names", nargs="+", metavar="NAME", help=sets)
    fetch.add_argument("--archive", help="a zip or tar file that you have downloaded yourself")
    check = _command(data, "check", "datasets.checking:check", "check that data sets are whole and readable")
    check.add_argument("names", nargs="*", metavar="NAME", help=f"{sets} (default: all that have been fetched)")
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
