"""Playing evaluation episodes with the mean action, batched over seeds and episodes."""

import collections
import concurrent.futures
import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from crespjax import streams
from crespjax.envs.pool import Pool
from crespjax.envs.specs import Benchmark, Episode
from crespjax.envs.stacks import FrameStacks
from crespjax.settings.schedule import Schedule
from crespjax.settings.schema import MODES
from crespjax.training.actors import Actors
from crespjax.types import Params

ENVS = ("train", "test", *MODES)  # Their places number their random streams.
# For each seed. More would cost memory, and keep no better pace with training. In software a context takes 70 MB of
# the host's memory, and rendering so dwarfs acting that batching the actions gains little.
MOST_LANES, SOFTWARE_LANES = 5, 2
FILMED = 3  # Episodes of the first seed, in each environment, that the contact sheet and the video show.


@dataclasses.dataclass
class Rollout:
    """One evaluation episode, before or after it is played."""

    row: int  # Of its seed.
    env: str
    number: int
    episode: Episode
    film: list[np.ndarray] | None = None  # Receives the frames, unless it is None.
    source: str = ""
    total: float = 0.0
    failure: str = ""


def plan(config: ConfigDict, benchmark: Benchmark, kind: str, env_step: int, rows: Sequence[int]) -> list[Rollout]:
    """The episodes of a "periodic" evaluation, on the test environments, or of the "final" one, on all."""
    final = kind == "final"
    purpose = streams.Purpose.FINAL_EPISODE if final else streams.Purpose.PERIODIC_EPISODE
    envs = {env: scenes for env, scenes in benchmark.splits.items() if final or env != "train"}
    rollouts = []
    for row in rows:
        for env, scenes in envs.items():
            for number in range(config.eval.final_episodes if final else config.eval.episodes):
                scene = scenes[number % len(scenes)]
                seeds = streams.words(config.seeds[row], purpose, ENVS.index(env), env_step, number).tolist()
                filmed = final and row == rows[0] and number < FILMED
                rollouts.append(Rollout(row, env, number, Episode(scene, *seeds), [] if filmed else None))
    return rollouts


def frame_count(config: ConfigDict, benchmark: Benchmark) -> int:
    """What a whole run renders for each seed, in training and in evaluation."""
    settings, tests = config.eval, 1 + len(config.eval.modes)
    periodic = config.train.steps // settings.every * settings.episodes if settings.every else 0
    episodes = tests * periodic + (tests + 1) * settings.final_episodes
    return Schedule(config).total + episodes * benchmark.episode_length


def lanes_per_seed(config: ConfigDict, benchmark: Benchmark) -> int:
    """How many episodes each seed plays at once: the fewest that finish in as few rounds as the limit allows."""
    episodes = config.eval.episodes if config.eval.every else max(2 * config.eval.final_episodes, 1)
    most = SOFTWARE_LANES if benchmark.renders_in_software and not config.workers.count else MOST_LANES
    rounds = math.ceil(episodes / min(max(config.eval.max_envs // len(config.seeds), 1), most))
    return math.ceil(episodes / rounds)


def useful_workers(config: ConfigDict, benchmark: Benchmark) -> int:
    """One for each seed, unless the user has asked for a number."""
    return len(config.seeds) * (lanes_per_seed(config, benchmark) if config.workers.count else 1)


def make_pool(config: ConfigDict, benchmark: Benchmark) -> Pool:
    return Pool(benchmark, useful_workers(config, benchmark), **config.workers)


def table_rows(rollouts: Sequence[Rollout], seeds: Sequence[int], kind: str, env_step: int) -> list[dict[str, Any]]:
    """The rows of eval.csv."""
    columns = ("seed", "env_step", "kind", "env", "source", "episode", "return")
    cells = ((seeds[each.row], env_step, kind, each.env, each.source, each.number, each.total) for each in rollouts)
    return [dict(zip(columns, row, strict=True)) for row in cells]


def play(
    rollouts: Sequence[Rollout], act: Callable[[np.ndarray], np.ndarray], pool: Pool, config: ConfigDict
) -> Sequence[Rollout]:
    """Fills in the rollouts. `act` maps frames [S, lanes, stack, H, W, 3] to actions [S, lanes, A]."""
    seeds, lanes = len(config.seeds), lanes_per_seed(config, pool.benchmark)
    queues = [collections.deque(rollout for rollout in rollouts if rollout.row == row) for row in range(seeds)]
    stacks = FrameStacks(seeds * lanes, config.env)
    playing: dict[int, Rollout] = {}
    while playing or any(queues):
        commands: dict[int, Episode | np.ndarray] = {}
        if playing:
            frames = stacks.frames
            actions = act(frames.reshape(seeds, lanes, *frames.shape[1:]))
            commands = {slot: actions[divmod(slot, lanes)] for slot in playing}
        for slot in range(seeds * lanes):
            if slot not in playing and queues[slot // lanes]:
                playing[slot] = queues[slot // lanes].popleft()
                commands[slot] = playing[slot].episode
        for slot, step in pool.run(commands).items():
            rollout = playing.pop(slot) if step.last else playing[slot]
            (stacks.begin if isinstance(commands[slot], Episode) else stacks.push)(slot, step.frame)
            rollout.source, rollout.total = step.source, rollout.total + step.reward
            rollout.failure = step.failure
            if rollout.film is not None:
                rollout.film.append(step.frame)
    return rollouts


class Job(NamedTuple):
    kind: str
    env_step: int
    policy: Params
    rows: list[int]
    result: concurrent.futures.Future[Sequence[Rollout]]


class Evaluator:
    """Evaluation beside training, one job at a time: a thread with workers of its own, on a snapshot of the policy."""

    def __init__(self, config: ConfigDict, benchmark: Benchmark, actors: Actors) -> None:
        self._config, self._benchmark, self._actors = config, benchmark, actors
        self._pool = make_pool(config, benchmark)
        self._thread = concurrent.futures.ThreadPoolExecutor(1, "evaluation")
        self.job: Job | None = None

    def start(self, kind: str, env_step: int, policy: Params, rows: list[int]) -> None:
        """`policy` must be a snapshot, which no update overwrites."""
        assert self.job is None
        rollouts = plan(self._config, self._benchmark, kind, env_step, rows)
        act = functools.partial(self._actors.exploit, policy)
        result = self._thread.submit(play, rollouts, act, self._pool, self._config)
        self.job = Job(kind, env_step, policy, rows, result)

    def take(self, wait: float = 0) -> Job | None:
        """The job, if it is finished within `wait` seconds."""
        if self.job is None or not concurrent.futures.wait([self.job.result], wait).done:
            return None
        job, self.job = self.job, None
        return job

    def close(self) -> None:
        self._pool.kill()  # Which ends a running job with an error that nobody reads.
        self._thread.shutdown()
        self._pool.close()
