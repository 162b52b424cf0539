"""What makes two runs the same experiment: settings, the content of their data, and their code. Never a name or a path.

Resuming, sweeps, evaluation and reports all ask here.
"""

import itertools
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict

import crespjax
from crespjax.agent.defaults import defaults
from crespjax.datasets.clips import clip_digest
from crespjax.datasets.contents import digest
from crespjax.datasets.images import ImageFolder
from crespjax.envs.specs import Benchmark, Mode, Scene
from crespjax.errors import SettingError
from crespjax.runs.code import ACTING, Code, read_code, summary
from crespjax.runs.directory import RunDirectory
from crespjax.settings.extensions import is_own, short_name
from crespjax.settings.loading import flatten, lookup, move, paths
from crespjax.settings.schedule import Schedule
from crespjax.settings.schema import EVALUATION, EXTENSIONS, extension_of, is_free
from crespjax.system.console import say

Scenes = dict[str, Any]  # run.json's description of a run's environments and data.
FLAG = "--allow-changed-code (from Python, allow_changed_code=True)"


class Experiment(NamedTuple):
    config: ConfigDict  # With every default spelt out.
    scenes: Scenes
    code: Code


def describe_scenes(benchmark: Benchmark) -> Scenes:
    """Reads every clip that has not been read before, and so finds a damaged one."""
    modes = {mode.name: _describe_mode(mode) for mode in benchmark.modes}
    scenes = {
        "action_size": benchmark.action_size,
        "dataset": benchmark.dataset,
        "train": [_describe_scene(scene) for scene in benchmark.train],
        "test": _describe_scene(benchmark.test),
        **({"modes": modes} if modes else {}),
    }
    require_unseen(scenes, scenes)
    return scenes


def describe_images(images: ImageFolder | None) -> Scenes:
    return {"images": {"count": len(images), "contents": [images.digest()]}} if images else {}


def _describe_scene(scene: Scene) -> dict[str, Any]:
    clips = {"clips": [clip.name for clip in scene.clips], "contents": list(map(clip_digest, scene.clips))}
    return {"color": scene.color, "camera": scene.camera, **clips}


def _describe_mode(mode: Mode) -> dict[str, Any]:
    clips = [scene.footage for scene in mode.scenes if scene.footage]
    # A whole mode has matched the benchmark's checksums, so its clips are sound.
    contents = [clip_digest(clip, check=mode.partial) for clip in clips] or [digest(mode.scenes[0].palettes)]
    return {"partial": mode.partial, "clips": [clip.name for clip in clips], "contents": contents}


def by_content(scenes: Any) -> Any:
    """Scenes, or a part of them, without the clips' names. Runs of formats 1 and 2 have nothing but the names."""
    if isinstance(scenes, list):
        return list(map(by_content, scenes))
    if not isinstance(scenes, dict):
        return scenes
    dropped = "clips" if "contents" in scenes else None
    return {key: by_content(value) for key, value in scenes.items() if key != dropped and value != []}


def same_data(old: Any, new: Any) -> bool:
    """Whether new scenes, or a part of them, agree with all that a run recorded."""
    if isinstance(old, dict) and isinstance(new, dict):
        keys = old.keys() - ({"clips"} if "contents" in old else set())
        return all(key in new and same_data(old[key], new[key]) for key in keys)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(same_data, old, new))
    return old == new


def settings_of(config: ConfigDict) -> dict[str, Any]:
    """The settings that decide what is computed. Own code goes by the name within its file: the rest is in `Code`."""
    settings = {key: value for key, value in flatten(config) if not is_free(key)}
    settings |= {key: f":{settings[key].rpartition(':')[2]}" for key in EXTENSIONS if is_own(settings[key])}
    return json.loads(json.dumps(settings))


def require_same(directory: RunDirectory, experiment: Experiment, allow_changed_code: bool) -> list[str]:
    """Raises unless the directory holds this experiment. Returns the changes of code that the flag has let pass."""
    record, stored = directory.record(), directory.config()
    edits = code_changes(record, experiment.code)
    changes = []
    is_extension = Schedule(stored).agent_steps(experiment.config.train.steps) != Schedule(stored).total
    for key, line, is_default in _setting_changes(record, stored, experiment.config):
        if is_extension and key in EVALUATION:
            continue
        owner = extension_of(key) or ""
        if is_default and owner in edits:  # The edit changed the field's default.
            edits[owner].append(line)
        else:
            changes.append(line)
    changes = changes or list(_data_changes(record, experiment.scenes))
    passed = [line for lines in edits.values() for line in lines]
    if changes or (passed and not allow_changed_code):
        advice = "Give another --workdir for this one" + f", or {FLAG} to go on with the new code" * (not changes)
        lines = (f"  {line}" for line in changes + passed)
        raise SettingError("\n".join([f"{directory.path} holds a different experiment:", *lines, f"{advice}."]))
    return passed


def _setting_changes(
    record: Mapping[str, Any], stored: ConfigDict, config: ConfigDict
) -> Iterator[tuple[str, str, bool]]:
    """Each key that differs, a line that says how, and whether its new value is an extension's default."""
    usual = json.loads(json.dumps(defaults(config)))
    old, new = usual | settings_of(stored), settings_of(config)
    if "code" not in record["starts"][-1]:  # Formats 1 and 2 know own code by its name alone.
        old |= {key: short_name(lookup(stored, key)) for key in EXTENSIONS}
        new |= {key: short_name(lookup(config, key)) for key in EXTENSIONS}
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) != new.get(key):
            yield key, f"{key}: {old.get(key)!r} there, {new.get(key)!r} now", new.get(key) == usual.get(key)


def _data_changes(record: Mapping[str, Any], scenes: Scenes) -> Iterator[str]:
    old = record["scenes"]
    if counted := record["starts"][-1].get("images"):
        old = {"images": {"count": counted["count"]}} | old
    if "modes" in old:  # Which modes there are is a setting.
        old = old | {"modes": {name: mode for name, mode in old["modes"].items() if name in scenes.get("modes", {})}}
        scenes = {"modes": {}} | scenes
    if "source" in scenes:
        old = {"source": None} | old
    sources = {
        "images": "data.images holds other images",
        "modes": "data.dmcgb holds other files",
        "action_size": "env.task has another size of action",
        "source": "train.init_from gives other first weights",
    }
    different = (key for key in old if not same_data(old[key], scenes.get(key)))
    for text in dict.fromkeys(sources.get(key, "data.backgrounds holds other clips") for key in different):
        yield f"{text} than the run was trained with"


def code_changes(record: Mapping[str, Any], code: Code) -> dict[str, list[str]]:
    """By owner, the files that differ from the run's last start. An upgrade of the package is no such change."""
    start, changes = record["starts"][-1], {}
    for owner, old in start.get("code", {}).items():
        new = code.get(owner, old)
        upgraded = owner == "crespjax" and start["versions"]["crespjax"] != crespjax.__version__
        if not upgraded and summary(old) != summary(new):
            folder = "crespjax/" * (owner == "crespjax")
            edited = [f"{folder}{name} has changed" for name in new if new[name] not in old.values()]
            changes[owner] = edited or [f"{folder}{name} is gone" for name in old if old[name] not in new.values()]
    return changes


def acting_changes(record: Mapping[str, Any], config: ConfigDict, with_environment: bool) -> list[str]:
    """The changes of code that may alter what a trained policy does, or what it earns."""
    changes = code_changes(record, read_code(config))
    package = [line for line in changes.get("crespjax", []) if line.removeprefix("crespjax/").startswith(ACTING)]
    return changes.get("env.task", []) * with_environment + changes.get("network.encoder", []) + package


def require_unseen(trained: Scenes, tested: Scenes) -> None:
    """Another distraction, another folder or one of DMC-GB's modes may make a test clip of a training one."""
    for seen, scene in itertools.product(trained["train"], (tested["test"], *tested.get("modes", {}).values())):
        known_by = "contents" if "contents" in seen else "clips"
        for name, mark in zip(scene["clips"], scene[known_by], strict=False):
            if mark in seen[known_by]:
                raise SettingError(
                    f"The run is trained on {name}, which would be a test clip too. Give other backgrounds."
                )


def relative_paths(directory: RunDirectory, config: ConfigDict) -> dict[str, str]:
    return {key: os.path.relpath(path, directory.path) for key, path in paths(config).items()}


def located_config(directory: RunDirectory) -> ConfigDict:
    """The run's config, with its files and folders where they are now, if they have moved along with it."""
    config, relative = directory.config(), directory.record().get("relative_paths", {})
    for key, path in paths(config).items():
        candidates = [directory.path / relative[key]] if key in relative else []
        tails = [Path(*path.parts[start:]) for start in range(1, len(path.parts))]
        candidates += [path, *(base / tail for tail in tails for base in (*directory.path.parents, Path.cwd()))]
        found = next((each.resolve() for each in candidates if os.access(each, os.R_OK)), path)
        if found != path:
            say(f"{key}: {path} is taken to be {found} now.")
            move(config, key, found)
    return config
