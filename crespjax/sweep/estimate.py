"""What a dry run shows: the work, the memory and the disk that jobs need, and their time on this machine."""

import os
from collections.abc import Sequence
from contextlib import closing

from crespjax.envs.pool import Worker
from crespjax.errors import CrespError
from crespjax.sweep.costs import Cost
from crespjax.sweep.jobs import Job
from crespjax.system.console import say
from crespjax.training.memory import GB

MEASURING_SECONDS = 1800  # At most, compiling included.


def show_costs(priced: Sequence[tuple[Job, Cost]], update_ms: float | None) -> None:
    costs = [cost for _, cost in priced]
    updates, frames, disk = (sum(column) for column in zip(*(cost[:3] for cost in costs), strict=True))
    say(f"Work    {updates:,} updates and {frames:,} rendered frames, counted from each job's start")
    say(f"Memory  up to {max(cost.host_bytes for cost in costs) / GB:,.1f} GB a job, if replay is on the host")
    say(f"Disk    at least {disk / GB:,.1f} GB of replay, unless --discard-replay deletes each job's as it finishes")
    if update_ms:
        say(f"Time    {updates * update_ms / 3.6e6:,.1f} device-hours at {update_ms:g} ms an update")
        return
    # The job that matters most is timed, and the others are scaled by their operations.
    job, timed = max(priced, key=lambda pair: (not pair[1].missing, pair[1].updates * pair[1].operations))
    say(f"Timing  {job.path.name} on this machine. --update-ms skips this, or gives another machine's rate.")
    try:
        with closing(Worker("disable", MEASURING_SECONDS, MUJOCO_GL=os.environ.get("MUJOCO_GL"))) as worker:
            update, frame = worker.ask("call", "crespjax.benchmark.doctor:step_seconds", job.config.to_json())
    except CrespError as error:
        say(f"Time    unknown: {error}")
        return
    learning = update * sum(cost.updates * cost.operations for cost in costs) / timed.operations
    say(
        f"Time    {learning / 3600:,.1f} hours of updates and {frames * frame / 3600:,.1f} of rendering, one job at a "
        f"time ({1000 * update:,.1f} ms an update and {1000 * frame:,.1f} ms a frame in that job)"
    )
