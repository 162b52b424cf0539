"""`evaluate`: a run's policies under any distraction."""

import dataclasses
import re
from collections.abc import Sequence
from contextlib import closing

from crespjax.envs.specs import Benchmark
from crespjax.envs.startup import prepare_environments
from crespjax.errors import SeedFailure, SettingError
from crespjax.policy import Policies
from crespjax.runs import files, identity
from crespjax.runs.directory import RunDirectory
from crespjax.runs.returns import seed_means
from crespjax.runs.tables import csv_text
from crespjax.settings.rules import EPISODES, Range, check
from crespjax.settings.schema import DISTRACTIONS, MODES
from crespjax.system.console import say
from crespjax.training import evaluation, media, summary
from crespjax.types import Folder


def evaluate(
    workdir: Folder,
    *,
    seeds: Sequence[int] | None = None,
    distraction: str | None = None,
    strength: float | None = None,
    backgrounds: str | None = None,
    episodes: int = 10,
    dmcgb: str | None = None,
    allow_partial: bool = False,
    step: int | None = None,
    allow_changed_code: bool = False,
) -> dict[int, float]:
    """Plays the newest policy, or `step`'s, on a distraction's test environment (by default the run's) or a mode.

    Writes the episodes, a contact sheet and a video to a new folder in `evaluations/`. Returns each seed's mean return.
    """
    check("episodes", episodes, EPISODES)
    directory = RunDirectory(workdir)
    policies = Policies(directory, seeds, step)
    config, record = policies.config, directory.record()
    is_own_scene = distraction in (None, config.env.distraction) and not backgrounds
    distraction = distraction or config.env.distraction
    check("distraction", distraction, DISTRACTIONS + MODES)
    env = distraction if distraction in MODES else "test"
    config.env.distraction, config.eval.modes = (distraction, ()) if env == "test" else ("none", (env,))
    config.data.dmcgb = dmcgb or config.data.dmcgb
    config.data.allow_partial |= allow_partial
    config.data.backgrounds = backgrounds or config.data.backgrounds
    config.eval.episodes = config.eval.final_episodes = episodes
    config, benchmark = prepare_environments(config)
    changed_code = identity.acting_changes(record, config, with_environment=True)
    if changed_code and not allow_changed_code:
        raise SettingError(f"Since the run was trained, {', and '.join(changed_code)}. Give {identity.FLAG} to go on.")
    if is_own_scene and not identity.same_data(record["scenes"]["test"], identity.describe_scenes(benchmark)["test"]):
        raise SettingError("The run's folder now holds other test clips. To use them, give it as --backgrounds.")
    benchmark = _with_strength(benchmark, distraction, strength)
    scenes = identity.describe_scenes(benchmark)
    identity.require_unseen(record["scenes"], scenes)

    planned = evaluation.plan(config, benchmark, "final", policies.env_step, range(len(config.seeds)))
    rollouts = [rollout for rollout in planned if rollout.env == env]
    with closing(evaluation.make_pool(config, benchmark)) as pool:
        evaluation.play(rollouts, policies.act, pool, config)
    if failures := {str(config.seeds[rollout.row]): rollout.failure for rollout in rollouts if rollout.failure}:
        raise SeedFailure.of(failures)

    label = distraction + (f"_{strength:g}" if strength is not None else "")
    label += "_partial" * bool(summary.partial_sets(scenes))
    earlier = [re.match(r"\d+", path.name) for path in directory.path.glob("evaluations/*")]
    output = (
        directory.path / "evaluations" / f"{max((int(each[0]) for each in earlier if each), default=0) + 1:03d}-{label}"
    )
    output.mkdir(parents=True)
    rows = evaluation.table_rows(rollouts, config.seeds, "final", policies.env_step)
    files.write_text(output / "eval.csv", csv_text(rows))
    scene = scenes["test"] if env == "test" else scenes["modes"][env]
    context = {"backgrounds": config.data.backgrounds, "renderer": benchmark.renderer, "floor": config.env.floor}
    files.write_json(output / "scene.json", {**scene, **context, "changed_code": changed_code})
    media.write_films(rollouts, output)
    returns = seed_means(rows, "env", "return")
    say(f"Returns at step {policies.env_step:,} under {label}\n{summary.table(returns)}\nThe files are in {output}")
    return returns[env]


def _with_strength(benchmark: Benchmark, distraction: str, strength: float | None) -> Benchmark:
    if strength is None:
        return benchmark
    check("strength", strength, Range(0.0, 1.0, above=True))
    test = benchmark.test
    if not (test.color or test.camera):
        raise SettingError(f"The distraction {distraction!r} has no strength. Leave it out.")
    test = dataclasses.replace(test, color=test.color and strength, camera=test.camera and strength)
    return dataclasses.replace(benchmark, test=test)
