"""`evaluate`: a run's policies under any distraction."""

import dataclasses
import os
from collections.abc import Sequence
from contextlib import closing

from ml_collections import ConfigDict

from crespjax.envs.specs import DISTRACTIONS, MODES, Benchmark
from crespjax.errors import SeedFailure, SettingError
from crespjax.policy import Policies
from crespjax.rules import Range, check
from crespjax.training import evaluation, media, provenance, summary
from crespjax.training.console import say
from crespjax.training.preparation import prepare_environments
from crespjax.training.run_directory import RunDirectory


def evaluate(
    workdir: str | os.PathLike[str],
    *,
    seeds: Sequence[int] | None = None,
    distraction: str | None = None,
    strength: float | None = None,
    backgrounds: str | None = None,
    episodes: int = 10,
    dmcgb: str | None = None,
    allow_partial: bool = False,
) -> dict[int, float]:
    """Plays the newest checkpoint on a distraction's test environment, by default the run's own, or on a DMC-GB mode.

    Writes the episodes, a contact sheet and a video to a new folder in `evaluations/`. Returns each seed's mean return.
    """
    check("episodes", episodes, Range(1))
    directory = RunDirectory(workdir)
    policies = Policies(directory, seeds)
    config = policies.config
    distraction = distraction or config.env.distraction
    check("distraction", distraction, DISTRACTIONS + MODES)
    env = distraction if distraction in MODES else "test"
    config.env.distraction, config.eval.modes = (distraction, ()) if env == "test" else ("none", (env,))
    config.data.dmcgb = dmcgb or config.data.dmcgb
    config.data.allow_partial |= allow_partial
    config.data.backgrounds = backgrounds or config.data.backgrounds
    config.eval.episodes = config.eval.final_episodes = episodes
    config, benchmark = prepare_environments(config)
    benchmark = _with_strength(benchmark, distraction, strength)
    check_unseen(benchmark, config, directory)

    planned = evaluation.plan(config, benchmark, "final", policies.env_step, range(len(config.seeds)))
    rollouts = [rollout for rollout in planned if rollout.env == env]
    with closing(evaluation.make_pool(config, benchmark)) as pool:
        evaluation.play(rollouts, policies.act, pool, config)
    if failures := {str(config.seeds[rollout.row]): rollout.failure for rollout in rollouts if rollout.failure}:
        raise SeedFailure.of(failures)

    scenes = provenance.describe_scenes(benchmark)
    label = distraction + (f"_{strength:g}" if strength is not None else "")
    label += "_partial" * bool(summary.partial_sets(scenes))
    earlier = [int(path.name.partition("-")[0]) for path in directory.path.glob("evaluations/[0-9]*-*")]
    output = RunDirectory(directory.path / "evaluations" / f"{max(earlier, default=0) + 1:03d}-{label}")
    output.path.mkdir(parents=True)
    output.append_rows("eval.csv", evaluation.table_rows(rollouts, config.seeds, "final", policies.env_step))
    scene = scenes["test"] if env == "test" else scenes["modes"][env]
    output.write_json("scene.json", {**scene, "backgrounds": config.data.backgrounds, "renderer": benchmark.renderer})
    media.write_films(rollouts, output.path)
    returns = summary.final_returns(output)
    say(
        f"Returns at step {policies.env_step:,} under {label}\n{summary.table(returns)}\nThe files are in {output.path}"
    )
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


def check_unseen(benchmark: Benchmark, config: ConfigDict, directory: RunDirectory) -> None:
    """Another distraction may split the run's own folder of clips at another place."""
    seen = {name for scene in directory.record()["scenes"]["train"] for name in scene["clips"]}
    same_folder = config.data.backgrounds == directory.config().data.backgrounds
    if same_folder and (shared := sorted(seen & {clip.name for clip in benchmark.test.clips})):
        raise SettingError(f"The run trained on {shared[0]}, which would now be a test clip. Give other --backgrounds.")
