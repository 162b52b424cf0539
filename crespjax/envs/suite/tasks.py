"""The dm_control suite's tasks by name."""

import functools
import math

from dm_control import suite
from dm_control.rl import control

from crespjax.errors import SettingError, unknown

TASKS = {f"{domain}_{task}": (domain, task) for domain, task in suite.ALL_TASKS}


def names_by_domain() -> dict[str, list[str]]:
    """Without lqr, which has no time limit."""
    domains = {domain: tasks for domain, tasks in suite.TASKS_BY_DOMAIN.items() if domain != "lqr"}
    return {domain: [f"{domain}_{task}" for task in tasks] for domain, tasks in sorted(domains.items())}


def domain_of(name: str) -> str:
    if name not in TASKS:
        raise unknown("env.task", name, TASKS)
    return TASKS[name][0]


def load(name: str) -> control.Environment:
    environment = suite.load(domain_of(name), TASKS[name][1])
    if math.isinf(environment._step_limit):
        raise SettingError(f"env.task={name!r} has no time limit and unbounded actions. Choose another task.")
    return environment


@functools.cache
def sizes(name: str) -> tuple[int, int]:
    """The size of an action, and the control steps in an episode."""
    environment = load(name)
    return environment.action_spec().shape[0], round(environment._step_limit)
