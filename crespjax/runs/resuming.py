"""Whether a command may continue the run that it finds in its directory, and recording that it does."""

import secrets
import shutil
from typing import Any

from ml_collections import ConfigDict

from crespjax.errors import SettingError
from crespjax.runs.directory import RunDirectory
from crespjax.runs.identity import Experiment, relative_paths
from crespjax.runs.returns import earlier_budgets
from crespjax.runs.storage import checkpoints, policies
from crespjax.runs.storage.checkpoints import Checkpoint
from crespjax.settings.loading import assign, lookup
from crespjax.settings.schedule import Schedule
from crespjax.settings.schema import EVALUATION, EXTENSIONS, FOLDERS
from crespjax.system.console import say


def has_started(directory: RunDirectory) -> bool:
    """A start that failed or was killed before it had anything to keep leaves the directory free for any experiment."""
    if not directory.holds_run:
        return False
    metrics = directory.path / "metrics.csv"
    kept = checkpoints.saved(directory.checkpoints) or directory.damaged.exists() or earlier_budgets(directory)
    return bool(kept or directory.record()["status"] == "finished" or (metrics.exists() and metrics.stat().st_size))


def keep_choices(directory: RunDirectory, config: ConfigDict) -> None:
    """The command that started a run goes on with the floor that was drawn then, and the source's step of then."""
    if has_started(directory):
        stored = directory.config()
        if stored.env.floor == "shifted":
            config.env.floor = "shifted"
        if config.train.init_from:
            config.train.init_at = config.train.init_at or stored.train.init_at


def has_finished(directory: RunDirectory, steps: int) -> bool:
    """Whether the run ended at this budget, which is rounded up to whole agent steps."""
    schedule = Schedule(directory.config())
    return directory.record()["status"] == "finished" and schedule.agent_steps(steps) == schedule.total


def has_passed(directory: RunDirectory, steps: int) -> bool:
    """Whether the run has been extended beyond this budget."""
    schedule = Schedule(directory.config())
    wanted, saved = schedule.agent_steps(steps), checkpoints.saved(directory.checkpoints)
    finished = [*map(schedule.agent_steps, earlier_budgets(directory))]
    finished += [schedule.total] * (directory.record()["status"] == "finished")
    return schedule.total > wanted and (
        max(finished, default=0) >= wanted or bool(saved and int(saved[0].name) > wanted)
    )


def require_continuable(directory: RunDirectory, config: ConfigDict) -> None:
    """Raises unless the stored run can go on to the config's budget."""
    schedule, saved = Schedule(config), checkpoints.saved(directory.checkpoints)
    if not saved and (directory.record()["status"] == "finished" or earlier_budgets(directory)):
        raise SettingError(f"{directory.path} has lost its checkpoints, so it cannot go on. Give another --workdir.")
    if saved and int(saved[0].name) > schedule.total:
        reached = schedule.env_step(int(saved[0].name))
        raise SettingError(f"train.steps={config.train.steps}, but {directory.path} is already at step {reached:,}.")
    if saved and not any(directory.replay.glob("*.npz")):
        raise SettingError(
            f"The replay of {directory.path} is gone, as after `clean`, so it cannot go on. It can still be "
            "evaluated. For a larger budget, give another --workdir."
        )


def keep_finished_budget(directory: RunDirectory, checkpoint: Checkpoint | None) -> None:
    """An extension replaces the final rows and prunes the checkpoint, so it first keeps their scores and policy."""
    if not has_started(directory) or directory.record()["status"] != "finished":
        return
    stored, table = directory.config(), directory.path / "eval.csv"
    if table.exists():
        shutil.copyfile(table, directory.path / f"eval_at_{stored.train.steps}.csv")
    record = directory.record()  # The extension may evaluate otherwise.
    then = {"eval": {key: lookup(stored, key) for key in EVALUATION}, "modes": record["scenes"].get("modes", {})}
    budgets = dict.fromkeys(map(str, earlier_budgets(directory)), then)
    directory.update_record(earlier_evaluations=budgets | record.get("earlier_evaluations", {}))
    if checkpoint and checkpoint.progress["step"] == Schedule(stored).total:
        policies.keep(directory, checkpoint)


def open_run(directory: RunDirectory, experiment: Experiment, start: dict[str, Any]) -> None:
    """Writes config.json and run.json for a new run, or adds this start to an old one."""
    if has_started(directory):
        record = directory.record()
        for name, version in record["starts"][-1]["versions"].items():
            if start["versions"].get(name) != version:
                say(f"Warning: this run used {name} {version}, and goes on with {start['versions'].get(name)}.")
        if record["starts"][-1]["renderer"] != start["renderer"]:
            say(f"Warning: this run was rendered by {record['starts'][-1]['renderer']}. Pixels may differ slightly.")
        for change in start["changed_code"]:
            say(f"Warning: going on although {change}.")
    else:
        record = {"id": secrets.token_hex(4), "starts": [], "scenes": experiment.scenes}
    # An older run's scenes stay as they are: what its clips held when it trained on them is unknown.
    scenes = experiment.scenes
    if "contents" not in record["scenes"]["test"]:
        kept = {key: value for key, value in record["scenes"].items() if key != "modes"}
        scenes = kept | {key: value for key, value in scenes.items() if key == "modes"}
    starts = [*record["starts"], start | {"code": experiment.code}]
    directory.update_record(id=record["id"], status="running", scenes=scenes, starts=starts)
    directory.media.mkdir(exist_ok=True)
    directory.replay.mkdir(parents=True, exist_ok=True)
    _store(directory, experiment.config)


def note_moves(directory: RunDirectory, config: ConfigDict) -> None:
    """A finished run learns its new name, and where its files and folders are now."""
    stored = directory.config()
    moved = [key for key in ("name", *FOLDERS, *EXTENSIONS) if lookup(stored, key) != lookup(config, key)]
    for key in moved:
        assign(stored, key, lookup(config, key))
    if moved:
        _store(directory, stored)


def _store(directory: RunDirectory, config: ConfigDict) -> None:
    directory.update_record(relative_paths=relative_paths(directory, config))
    directory.write_config(config)
