"""The host loop (Algorithm 1). Each turn the devices update while the workers step and render."""

import time
from collections.abc import Sequence

import numpy as np
from ml_collections import ConfigDict

from crespjax.training.collector import Collector
from crespjax.training.console import Progress, say
from crespjax.training.evaluation import Rollout
from crespjax.training.evaluator import Evaluator
from crespjax.training.experience import Experience
from crespjax.training.group import Group
from crespjax.training.metrics import Tally
from crespjax.training.run_directory import RunDirectory
from crespjax.training.schedule import Schedule


class Loop:
    def __init__(
        self,
        config: ConfigDict,
        directory: RunDirectory,
        group: Group,
        experience: Experience,
        collector: Collector,
        evaluator: Evaluator,
    ) -> None:
        self._config, self._directory, self._group = config, directory, group
        self._experience, self._collector, self._evaluator = experience, collector, evaluator
        self._schedule = Schedule(config)
        self._started = time.monotonic()
        self._step = 0
        self._tally = Tally(len(config.seeds))
        self._state = group.init(experience.example())
        self._columns = group.metric_names(self._state, experience.example())

    def run(self) -> Sequence[Rollout]:
        """Trains to the budget. Returns the final evaluation's episodes."""
        config, schedule = self._config, self._schedule
        self._progress = Progress(schedule.env_step(schedule.total))
        try:
            while self._step < schedule.total:
                self._turn()
                if schedule.due(self._step, config.train.log_every):
                    self._log()
                self._record_evaluation()
                if schedule.due(self._step, config.eval.every):
                    self._start_evaluation("periodic")
                self._progress.advance(schedule.env_step(self._step))
            if not schedule.due(self._step, config.train.log_every):
                self._log()
        finally:
            self._progress.close()
        if config.eval.final_episodes:
            say(f"Evaluating each seed on {config.eval.final_episodes} training and as many test episodes.")
            self._start_evaluation("final")
        return self._finish_evaluation()

    def _turn(self) -> None:
        group, collector = self._group, self._collector
        if self._step < self._config.train.init_steps:
            actions = collector.random_actions(self._step)
        else:
            sample = self._experience.sample(self._step)
            pending = group.sample_actions(group.policy(self._state), collector.stacks.frames, self._step)
            self._state, metrics = group.update(self._state, sample)
            self._tally.add_update(metrics)
            actions = group.placement.get(pending)  # Waits for the actions only: the update runs on.
        returns = collector.step(actions)
        self._step += 1
        if returns:
            self._tally.add_returns(returns)
            self._progress.show_return("train", float(np.mean(list(returns.values()))))

    def _log(self) -> None:
        updates = max(self._step - self._config.train.init_steps, 0)
        diagnostics = self._group.diagnostics(self._state, self._experience.sample(self._step)) if updates else {}
        rows = self._tally.rows(self._columns, diagnostics)
        seconds = round(time.monotonic() - self._started, 2)
        common = {"env_step": self._schedule.env_step(self._step), "updates": updates, "seconds": seconds}
        self._directory.append_rows(
            "metrics.csv", [{"seed": seed, **common, **row} for seed, row in zip(self._config.seeds, rows, strict=True)]
        )
        self._tally = Tally(len(rows))

    def _start_evaluation(self, kind: str) -> None:
        self._finish_evaluation()
        self._evaluator.start(kind, self._schedule.env_step(self._step), self._group.policy(self._state))

    def _finish_evaluation(self) -> Sequence[Rollout]:
        rollouts: Sequence[Rollout] = []
        while self._evaluator.job:
            rollouts = self._record_evaluation(wait=0.2)
        return rollouts

    def _record_evaluation(self, wait: float = 0) -> Sequence[Rollout]:
        job = self._evaluator.take(wait)
        if job is None:
            return []
        rollouts = job.result.result()
        rows = [
            {
                "seed": self._config.seeds[rollout.row],
                "env_step": job.env_step,
                "kind": job.kind,
                "env": rollout.env,
                "source": rollout.source,
                "episode": rollout.number,
                "return": rollout.total,
            }
            for rollout in rollouts
        ]
        self._directory.append_rows("eval.csv", rows)
        self._progress.show_return("test", float(np.mean([r.total for r in rollouts if r.env == "test"])))
        return rollouts
