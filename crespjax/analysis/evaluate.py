"""`evaluate`: runs' policies under any distractions."""

import contextlib
import copy
import dataclasses
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from crespjax.datasets.contents import digest
from crespjax.envs.pool import Pool
from crespjax.envs.specs import Benchmark
from crespjax.envs.startup import prepare_environments
from crespjax.errors import SeedFailure, SettingError
from crespjax.policy import Policies
from crespjax.runs import evaluations, files, identity
from crespjax.runs.code import read_code, summary
from crespjax.runs.directory import RunDirectory
from crespjax.runs.finding import as_paths, find_runs
from crespjax.runs.tables import csv_text
from crespjax.settings.rules import EPISODES, Range, check
from crespjax.settings.schema import DISTRACTIONS, MODES
from crespjax.system.console import say
from crespjax.training import evaluation, media
from crespjax.training.summary import partial_sets, table
from crespjax.types import Folder

GRADED = ("color", "camera", "easy", "medium", "hard")  # The distractions that have a strength.
MOTIONS = ("dynamic", "static")


class Condition(NamedTuple):
    """A test environment, checked and ready to play."""

    config: ConfigDict
    benchmark: Benchmark
    env: str  # "test", or a mode's name.
    label: str
    scene: dict[str, Any]  # For scene.json.


def evaluate(
    workdir: Folder,
    *,
    distraction: str | None = None,
    strength: float | None = None,
    motion: str | None = None,
    step: int | None = None,
    **options: Any,
) -> dict[int, float]:
    """`evaluate_all` for one run under one condition. Returns each seed's mean return."""
    RunDirectory(workdir).record()  # Which refuses a folder of runs.
    given = {"distractions": distraction, "strengths": strength, "motions": motion, "steps": step}
    lists: dict[str, Any] = {name: [value] for name, value in given.items() if value is not None}
    return {row["seed"]: row["return"] for row in evaluate_all(workdir, **lists, **options)}


def evaluate_all(
    folders: Folder | Sequence[Folder],
    *,
    distractions: Sequence[str] = (),
    strengths: Sequence[float] = (),
    motions: Sequence[str] = (),
    steps: Sequence[int] = (),
    seeds: Sequence[int] | None = None,
    episodes: int = 10,
    backgrounds: str | None = None,
    dmcgb: str | None = None,
    allow_partial: bool = False,
    output: Folder | None = None,
    allow_changed_code: bool = False,
) -> list[dict[str, Any]]:
    """Plays every run in the folders under every combination. What is left out is the run's own, or its newest.

    Each combination gets a folder in the run's `evaluations/`, or below `output`, and one that is there already is read
    instead. Returns a row for each combination and seed.
    """
    check("episodes", episodes, EPISODES)
    for name, values, rule in (
        ("distraction", distractions, DISTRACTIONS + MODES),
        ("strength", strengths, Range(0.0, 1.0)),
        ("motion", motions, MOTIONS),
    ):
        for value in values:
            check(name, value, rule)
    data = {"backgrounds": backgrounds, "dmcgb": dmcgb, "allow_partial": allow_partial}
    rows: list[dict[str, Any]] = []
    for run, own_seeds in _chosen(folders, seeds):
        home = Path(output).expanduser().resolve() / f"{run.path.name}-{run.record()['id']}" if output else run.path
        if not os.access(next(each for each in (home, *home.parents) if each.exists()), os.W_OK):
            raise SettingError(f"{home} cannot be written to. Give an --output that can.")
        config = identity.located_config(run)
        config.data.update({key: value for key, value in data.items() if value})
        config.eval.episodes = config.eval.final_episodes = episodes
        changed_code = identity.acting_changes(run.record(), config, with_environment=True)
        if changed_code and not allow_changed_code:
            changes = ", and ".join(changed_code)
            raise SettingError(f"Since {run.path} was trained, {changes}. Give {identity.FLAG} to go on.")
        conditions = list(_conditions(run, config, distractions, strengths, motions, own_clips=not backgrounds))
        for step in dict.fromkeys(steps) or [None]:
            with contextlib.closing(Player(run, Policies(run, own_seeds, step), home / "evaluations")) as player:
                rows += [row for condition in conditions for row in player.rows(condition, changed_code)]
    return rows


def _chosen(folders: Folder | Sequence[Folder], seeds: Sequence[int] | None) -> list[tuple[RunDirectory, Any]]:
    """The runs, each with its share of the seeds. A run that was only found in a folder must have finished."""
    runs, named = find_runs(folders), [path.resolve() for path in as_paths(folders)]
    if len(runs) == 1 and runs[0].path in named:
        return [(runs[0], seeds)]
    chosen = []
    for run in runs:
        record = run.record()
        healthy = [seed for seed in run.config().seeds if str(seed) not in record.get("failed_seeds", {})]
        if record["status"] != "finished" and run.path not in named:
            say(f"{run.path} has not finished, and is left out.")
        elif own := [seed for seed in healthy if not seeds or seed in seeds]:
            chosen.append((run, own))
    if missing := set(seeds or ()) - {seed for _, own in chosen for seed in own}:
        raise SettingError(f"None of these runs has a usable seed {min(missing)}.")
    if not chosen:
        raise SettingError("None of these runs has a finished seed.")
    return chosen


def _conditions(
    run: RunDirectory,
    base: ConfigDict,
    distractions: Sequence[str],
    strengths: Sequence[float],
    motions: Sequence[str],
    own_clips: bool,
) -> Iterator[Condition]:
    """A distraction that has no strength, or no motion, appears once."""
    distractions, trained = distractions or [base.env.distraction], run.record()["scenes"]
    if strengths and not set(distractions) & set(GRADED):
        raise SettingError(f"The distraction {distractions[0]!r} has no strength. Leave it out.")
    for name in dict.fromkeys(distractions):
        config, env = copy.deepcopy(base), name if name in MODES else "test"
        config.env.distraction, config.eval.modes = (name, ()) if env == "test" else ("none", (env,))
        config, benchmark = prepare_environments(config)
        scenes = identity.describe_scenes(benchmark)
        if name == base.env.distraction and own_clips and not identity.same_data(trained["test"], scenes["test"]):
            raise SettingError("The run's folder now holds other test clips. To use them, give it as --backgrounds.")
        identity.require_unseen(trained, scenes)
        partial, test = bool(partial_sets(scenes)), benchmark.test
        dynamics = [motion == "dynamic" for motion in motions if config.env.distraction != "none"] or [base.env.dynamic]
        graded: list[float | None] = [float(each) for each in strengths if name in GRADED]
        for dynamic, given in dict.fromkeys(itertools.product(dynamics, graded or [None])):
            strength = (test.color or test.camera or None) if given is None else given
            levels = {kind: strength if getattr(test, kind) else 0.0 for kind in ("color", "camera")}
            task = dataclasses.replace(benchmark.task, dynamic=dynamic)
            label = name + ("" if given is None else f"_{given:g}") + "_static" * (not dynamic) + "_partial" * partial
            scene = scenes["test"] | levels if env == "test" else scenes["modes"][env]
            scene = scene | {"distraction": name, "strength": strength, "dynamic": dynamic, "partial": partial}
            changed = dataclasses.replace(benchmark, task=task, test=dataclasses.replace(test, **levels))  # type: ignore[arg-type]
            yield Condition(config, changed, env, label, scene)


class Player:
    """Plays one set of policies under one condition after another, and keeps its workers between them."""

    def __init__(self, run: RunDirectory, policies: Policies, folder: Path) -> None:
        self._run, self._policies, self._folder = run, policies, folder
        self._pool: Pool | None = None
        self._earlier: dict[str, dict[int, float]] = {}  # Each seed's score, by all else that decides it.
        for path in sorted(
            {*folder.glob(f"*/{evaluations.NAME}"), *run.path.glob(f"evaluations/*/{evaluations.NAME}")}
        ):
            with contextlib.suppress(SettingError, OSError):  # It is played again.
                found = evaluations.read(path.parent)
                self._earlier.setdefault(found.scene.get("key", ""), {}).update(found.scores)

    def rows(self, condition: Condition, changed_code: list[str]) -> list[dict[str, Any]]:
        policies, seeds = self._policies, self._policies.config.seeds
        code = [summary(each) for each in read_code(condition.config).values()] if changed_code else []
        scene, episodes = identity.by_content(condition.scene), condition.config.eval.episodes
        key = digest([self._run.record()["id"], policies.env_step, policies.digest(), scene, episodes, code])
        scores = self._earlier.setdefault(key, {})
        where = "They were played before."
        if not scores.keys() >= set(seeds):
            played = self._play(condition, {"key": key, "changed_code": changed_code})
            scores |= played.scores
            where = f"The files are in {played.path}"
        scores = {seed: scores[seed] for seed in seeds}
        heading = f"Returns of {self._run.path.name} at step {policies.env_step:,} under {condition.label}"
        say(f"{heading}\n{table({condition.env: scores})}\n{where}")
        shared = {name: condition.scene[name] for name in ("distraction", "strength", "dynamic")}
        shared = {"run": str(self._run.path), "env_step": policies.env_step, **shared}
        return [shared | {"seed": seed, "return": score} for seed, score in scores.items()]

    def close(self) -> None:
        if self._pool:
            self._pool.close()

    def _play(self, condition: Condition, notes: dict[str, Any]) -> evaluations.Evaluation:
        config, benchmark, policies = copy.deepcopy(condition.config), condition.benchmark, self._policies
        config.seeds = policies.config.seeds
        if not self._pool or self._pool.benchmark.task != benchmark.task:
            self.close()
            self._pool = evaluation.make_pool(config, benchmark)
        planned = evaluation.plan(config, benchmark, "final", policies.env_step, range(len(config.seeds)))
        rollouts = evaluation.play(
            [each for each in planned if each.env == condition.env], policies.act, self._pool, config
        )
        if failures := {str(config.seeds[rollout.row]): rollout.failure for rollout in rollouts if rollout.failure}:
            raise SeedFailure.of(failures)

        output = evaluations.new_folder(self._folder, condition.label)
        rows = evaluation.table_rows(rollouts, config.seeds, "final", policies.env_step)
        files.write_text(output / "eval.csv", csv_text(rows))
        media.write_films(rollouts, output)
        played = {"seeds": config.seeds, "episodes": config.eval.episodes, "last_return": rows[-1]["return"]}
        context = {"backgrounds": config.data.backgrounds, "renderer": benchmark.renderer, "floor": config.env.floor}
        scene = condition.scene | {"run": self._run.record()["id"]} | played | context | notes
        files.write_json(output / evaluations.NAME, scene)
        return evaluations.read(output)
