"""Sorting results into comparisons. Seeds are pooled only if they share a protocol, a method and a task."""

import collections
import dataclasses
import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import natsort
import numpy as np

from crespjax.analysis.report import origins
from crespjax.analysis.report.results import Result, group
from crespjax.errors import SettingError
from crespjax.runs.identity import by_content
from crespjax.settings.schema import MODES, SETTINGS
from crespjax.training.summary import partial_sets

METHOD: tuple[str, ...] = (
    "network.",
    "augment.",
    "learner.",
    "auxiliary.",
    "replay.capacity",
    "train.init_steps",
    "train.init_spread",
    "train.update_after",
)
METHOD += ("data.images", "train.init_from", "code")
# The protocol's lesser settings, which a title names only where they are not the defaults.
LESSER = ("image_size", "frame_stack", "dynamic", "cheap_graphics", "floor", "time_limit")
USUAL = {key: SETTINGS[key].default for key in (*(f"env.{name}" for name in LESSER), "eval.final_episodes")}
PROTOCOL = ("env.distraction", "env.num_sources", "train.steps", *USUAL)


@dataclasses.dataclass
class Comparison:
    """Everything that ran under one protocol."""

    title: str
    cells: dict[tuple[str, str], list[Result]]  # By method and task.
    first: Sequence[str] = ()  # The methods and tasks that the user has put in order.

    @property
    def methods(self) -> list[str]:
        return self._ordered({method for method, _ in self.cells})

    @property
    def tasks(self) -> list[str]:
        return self._ordered({task for _, task in self.cells})

    @property
    def test_envs(self) -> list[str]:
        (first, *_), *_ = self.cells.values()
        return ["test", *(mode for mode in MODES if mode in first.scenes.get("modes", {}))]

    def scores(self, method: str, task: str, env: str) -> np.ndarray:
        return np.array([each.scores[env] for each in self.cells.get((method, task), []) if env in each.scores])

    def labelled(self, labels: Mapping[str, str]) -> "Comparison":
        """With methods and tasks under the user's own names."""
        cells = {
            (labels.get(method, method), labels.get(task, task)): pool for (method, task), pool in self.cells.items()
        }
        renamed = Comparison(self.title, cells, list(labels.values()))
        if (len(renamed.methods), len(renamed.tasks)) != (len(self.methods), len(self.tasks)):
            raise SettingError("--label gives two methods, or two tasks, the same text.")
        return renamed

    def _ordered(self, names: set[str]) -> list[str]:
        return list(dict.fromkeys([*(name for name in self.first if name in names), *natsort.natsorted(names)]))


def method_settings(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key.startswith(METHOD)}


def compare(results: Sequence[Result], notes: list[str]) -> list[Comparison]:
    """A method is a config's name, with whichever of its settings vary on some task. Repeated seeds go in `notes`."""
    origins.label_origins(results, lambda each: sorted(method_settings(each.settings).items()))
    varying: dict[str, set[str]] = collections.defaultdict(set)
    for (name, _), same in group(results, lambda each: (each.settings["name"], each.settings["env.task"])).items():
        varying[name] |= _varying([method_settings(each.settings) for each in same])

    def cell(result: Result) -> tuple[str, str]:
        name, task = result.settings["name"], result.settings["env.task"]
        keys = sorted(varying[name] & result.settings.keys())
        changes = [f"{key.removeprefix('auxiliary.')}={result.settings[key]}" for key in keys]
        return f"{name} ({', '.join(changes)})" if changes else name, task

    comparisons = []
    for same in group(results, _protocol).values():
        # The action repeat may depend on the task. If one task has several, each is a protocol.
        by_task = group(same, lambda each: each.settings["env.task"]).values()
        several = any(len({each.settings["env.action_repeat"] for each in own}) > 1 for own in by_task)
        for part in group(same, lambda each: each.settings["env.action_repeat"]).values() if several else [same]:
            cells = {key: _distinct(seeds, notes) for key, seeds in group(part, cell).items()}
            comparisons.append(Comparison(_title(part[0], several), cells))
    for twins in group(comparisons, lambda each: each.title).values():
        for each in twins if len(twins) > 1 else []:
            (first, *_), *_ = each.cells.values()
            each.title += f", scenes {hashlib.sha256(_protocol(first).encode()).hexdigest()[:6]}"
    for comparison in comparisons:
        for (method, task), pool in comparison.cells.items():
            if found := origins.differences(pool):
                notes.append(f"The seeds of {method} on {task} ran with {'; '.join(found)} ({comparison.title}).")
        for method, own in group(comparison.cells, lambda key: key[0]).items():
            if keys := _varying([method_settings(comparison.cells[key][0].settings) for key in own]):
                notes.append(
                    f"{method} sets {', '.join(sorted(keys))} differently from task to task ({comparison.title})."
                )
    return natsort.natsorted(comparisons, key=lambda each: each.title)


def _varying(settings: Sequence[dict[str, Any]]) -> set[str]:
    return {
        key for each in settings for key in each.keys() | settings[0].keys() if each.get(key) != settings[0].get(key)
    }


def _protocol(result: Result) -> str:
    episodes = result.settings["eval.final_episodes"] or result.settings["eval.episodes"]
    scenes = by_content(
        {key: value for key, value in result.scenes.items() if key not in ("action_size", "images", "source")}
    )
    return json.dumps([[result.settings[key] for key in PROTOCOL], episodes, scenes], sort_keys=True)


def _title(result: Result, with_repeat: bool) -> str:
    settings, scenes, sources = result.settings, result.scenes, result.settings["env.num_sources"]
    parts = [
        f"Distraction {settings['env.distraction']}" + " (own clips)" * (scenes["dataset"] == "custom"),
        f"{sources} training environment{'s' * (sources > 1)}",
        f"{settings['train.steps']:,} steps",
    ]
    unusual = [key for key in USUAL if settings[key] != USUAL[key]] + ["env.action_repeat"] * with_repeat
    parts += [f"{key.partition('.')[2]}={settings[key]}" for key in unusual]
    return ", ".join(parts + [f"partial {name}" for name in partial_sets(scenes)])


def _distinct(seeds: Sequence[Result], notes: list[str]) -> list[Result]:
    """A seed that ran twice is one sample, not two."""
    kept = []
    for seed, copies in sorted(group(seeds, lambda each: each.seed).items()):
        first, *others = sorted(copies, key=lambda each: bool(each.problem))
        notes += [f"Seed {seed} of {other.path} repeats that of {first.path}, and is left out." for other in others]
        kept.append(first)
    return kept
