"""The host loop (Algorithm 1). Each turn the devices update while the workers step and render."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from crespjax.replay.experience import Experience, Sample
from crespjax.runs.storage.checkpoints import Checkpoint
from crespjax.runs.storage.saver import Saver
from crespjax.settings.schedule import Schedule
from crespjax.system import host
from crespjax.system.console import say
from crespjax.system.interruption import Interrupted
from crespjax.system.placement import snapshot
from crespjax.training.collector import Collector
from crespjax.training.evaluation import Evaluator, Rollout
from crespjax.training.group import Group
from crespjax.training.recorder import Recorder
from crespjax.training.tally import Tally
from crespjax.training.transfer import Inheritance

RELEASE_SECONDS = 0.5


class Parts(NamedTuple):
    group: Group
    experience: Experience
    collector: Collector
    evaluator: Evaluator
    recorder: Recorder
    saver: Saver
    inheritance: Inheritance


class Loop:
    """Starts from a checkpoint, or from nothing. `signals` fills when the run is asked to stop."""

    def __init__(self, config: ConfigDict, parts: Parts, checkpoint: Checkpoint | None, signals: list[int]) -> None:
        self._config, self._schedule, self._signals = config, Schedule(config), signals
        self._group, self._experience, self._collector, self._evaluator, self._recorder, self._saver, source = parts
        self._random_steps = 0 if source.has_policy else config.train.init_steps
        self._started = self._released = time.monotonic()
        self._tally = Tally(len(config.seeds))
        self._step = checkpoint.progress["step"] if checkpoint else 0
        if checkpoint:
            self._restore(checkpoint)
        else:
            self._recorder.restore(None)
            self._collector.begin(self._recorder.healthy_rows)
            self._state = self._group.init(source.params)

    def run(self) -> Sequence[Rollout]:
        """Trains to the budget. Returns the final evaluation's episodes."""
        config, schedule, recorder = self._config, self._schedule, self._recorder
        evaluate_every, log_every, save_every = config.eval.every, config.train.log_every, config.checkpoint.every
        with recorder.progress.showing(self._env_step, schedule.env_step(schedule.total)):
            while self._step < schedule.total and recorder.healthy_rows:
                self._stop_if_asked()
                if schedule.due(self._step + 1, evaluate_every):
                    self._finish_evaluation()
                self._turn()
                self._give_way()
                self._record_evaluation()
                if schedule.due(self._step, log_every):
                    self._log()
                if schedule.due(self._step, evaluate_every):
                    self._start_evaluation("periodic")
                if schedule.due(self._step, save_every):
                    self._save()
                self._saver.advance(self._step)
                self._release_memory()
                recorder.progress.advance(self._env_step)
        # What follows this checkpoint is not part of a longer run, and goes if this one is extended.
        self._save()
        self._finish_evaluation()
        if not schedule.due(self._step, log_every):
            self._log()
        if config.eval.final_episodes and recorder.healthy_rows:
            say(f"Evaluating each seed on {config.eval.final_episodes} episodes of each environment.")
            self._start_evaluation("final")
        rollouts = self._finish_evaluation()
        self._saver.wait()
        return rollouts

    @property
    def _env_step(self) -> int:
        return self._schedule.env_step(self._step)

    def _sample(self, repeat: int = 0) -> Sample:
        return self._experience.sample(self._step * self._schedule.updates_per_step + repeat)

    def _turn(self) -> None:
        group, collector = self._group, self._collector
        is_random = self._step < self._random_steps
        if not is_random:
            pending = group.actors.explore(group.policy(self._state), collector.stacks.frames, self._step)
        if self._step >= self._schedule.first_update:
            for repeat in range(self._schedule.updates_per_step):
                self._state, metrics = group.update(self._state, self._sample(repeat))
                self._tally.add_update(metrics)
        # This waits for the actions only: the update runs on.
        actions = collector.random_actions(self._step) if is_random else np.asarray(pending)
        returns, failures = collector.step({row: actions[row] for row in self._recorder.healthy_rows})
        self._step += 1
        for row, reason in failures.items():
            self._recorder.fail(row, self._env_step, reason)
        if returns:
            self._tally.add_returns(returns)
            self._recorder.progress.show_return("train", float(np.mean(list(returns.values()))))

    def _give_way(self) -> None:
        """On a CPU, XLA's threads go from one queued update to the next, and an evaluation would never get to act."""
        if self._evaluator.job and self._group.placement.platform == "cpu":
            self._state.updates.block_until_ready()

    def _release_memory(self) -> None:
        """While an update is under way its scratch space is in use, so this frees only what is stale."""
        if self._group.placement.platform == "cpu" and time.monotonic() > self._released + RELEASE_SECONDS:
            host.release_freed_memory()
            self._released = time.monotonic()

    def _log(self) -> None:
        updates = self._schedule.updates(self._step)
        diagnostics, finite_states = {}, [True] * len(self._config.seeds)
        if updates:
            diagnostics, finite_states = self._group.placement.get(self._group.diagnostics(self._state, self._sample()))
        rows = self._tally.rows(self._group.columns, diagnostics)
        counters = {"updates": updates, "seconds": round(time.monotonic() - self._started, 2)}
        self._recorder.metrics(self._env_step, [counters | row for row in rows], finite_states)
        self._tally = Tally(len(rows))

    def _start_evaluation(self, kind: str) -> None:
        config, policy = self._config, snapshot(self._group.policy(self._state))
        self._evaluator.start(kind, self._env_step, policy, self._recorder.healthy_rows)
        if kind == "periodic":
            failed = [config.seeds[row] for row in self._recorder.failures]
            limit = 10**6 * config.checkpoint.policies_mb * len(config.seeds)
            self._saver.keep_policy(self._env_step, policy, failed, limit)

    def _finish_evaluation(self) -> Sequence[Rollout]:
        rollouts: Sequence[Rollout] = []
        while self._evaluator.job:
            self._stop_if_asked()
            rollouts = self._record_evaluation(wait=0.2)
        return rollouts

    def _record_evaluation(self, wait: float = 0) -> Sequence[Rollout]:
        job = self._evaluator.take(wait)
        if job is None:
            return []
        self._recorder.evaluation(job.kind, job.env_step, job.result.result())
        return job.result.result()

    def _stop_if_asked(self) -> None:
        if self._signals:
            self._save()
            self._saver.wait()
            raise Interrupted(self._signals[0], f"Saved at step {self._env_step:,}. The same command resumes the run.")

    def _save(self) -> None:
        job = self._evaluator.job  # A resume plays an unfinished evaluation again, from its snapshot.
        progress = {
            "step": self._step,
            "env_step": self._env_step,
            "seconds": time.monotonic() - self._started,
            "collector": self._collector.state(),
            "recorder": self._recorder.state(),
            "tally": {"updates": self._tally.updates, "returns": [list(each) for each in self._tally.returns]},
            "evaluation": job and {"kind": job.kind, "env_step": job.env_step, "rows": job.rows},
        }
        self._saver.save(progress, {"state": self._state, "tally": self._tally.sums, "evaluation": job and job.policy})

    def _restore(self, checkpoint: Checkpoint) -> None:
        progress, put = checkpoint.progress, self._group.placement.put
        self._started -= progress["seconds"]
        self._state = put(checkpoint.shaped_like({"state": self._group.template})["state"])
        self._tally.returns = progress["tally"]["returns"]
        sums = checkpoint.subtree("tally")
        if sums.keys() == self._group.update.out_info[1].keys():  # Changed code may log other metrics.
            self._tally.sums, self._tally.updates = put(sums), progress["tally"]["updates"]
        self._recorder.restore(progress["recorder"])
        self._collector.restore(progress["collector"], self._recorder.healthy_rows)
        if progress["evaluation"]:
            self._evaluator.start(policy=put(checkpoint.subtree("evaluation")), **progress["evaluation"])
        say(f"Resuming from step {self._env_step:,}.")
