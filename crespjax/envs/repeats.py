"""Each task's action repeat. Configs read it, so it must not import the suite, which starts OpenGL."""

from crespjax.settings.extensions import is_own

BY_DOMAIN = {"cartpole": 8, "finger": 2, "walker": 2}  # PlaNet's, which the paper follows.


def default_action_repeat(task: str) -> int:
    return 1 if is_own(task) else BY_DOMAIN.get(task.partition("_")[0], 4)
