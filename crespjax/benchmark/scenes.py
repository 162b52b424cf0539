"""The suite's environment steps. The floor is the plain scene, and the baseline is `distracting-control`."""

import contextlib
from collections.abc import Iterator
from statistics import geometric_mean

from crespjax.analysis.report.paper import REPEATS
from crespjax.benchmark.context import Context, Timing
from crespjax.envs.pool import Worker
from crespjax.envs.startup import prepare_benchmark

TIMER = "crespjax.benchmark.rendering:time_task"


def environments(context: Context) -> Iterator[Timing]:
    """Geometric means over the paper's six tasks, timed inside one worker."""
    env, backend = context.config.env, prepare_benchmark(context.config).gl_backend
    with contextlib.closing(Worker(backend, 600)) as worker:
        worker.ask("ping")
        tasks = [worker.ask("call", TIMER, task, env.image_size, env.cheap_graphics, context.clips) for task in REPEATS]
    means = {case: geometric_mean(times[case] for times in tasks) for case in tasks[0]}
    for (who, kind, distraction), seconds in means.items():
        if who == "ours":
            floor, theirs = means[who, kind, "none"], means.get(("library", kind, distraction))
            yield Timing(f"{kind}, {distraction}", seconds, None if distraction == "none" else floor, theirs)
