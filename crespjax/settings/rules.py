"""The values that a setting may take."""

import dataclasses
import math
from typing import Any

from crespjax.errors import SettingError, unknown


@dataclasses.dataclass(frozen=True)
class Range:
    """Finite numbers from `low` to `high`; whole ones if `low` is an int. `above` and `below` exclude the ends."""

    low: float
    high: float = math.inf
    above: bool = False
    below: bool = False

    def __contains__(self, value: object) -> bool:
        if isinstance(value, bool) or not isinstance(value, int | type(self.low)):
            return False
        at_open_end = (self.above and value == self.low) or (self.below and value == self.high)
        return self.low <= value <= self.high and value != math.inf and not at_open_end

    def __str__(self) -> str:
        kind = "a whole number" if isinstance(self.low, int) else "a number"
        lower = f"above {self.low:g}" if self.above else f"of at least {self.low:g}"
        upper = "" if self.high == math.inf else f" and {'below' if self.below else 'at most'} {self.high:,}"
        return f"{kind} {lower}{upper}"


COUNT, COUNT_OR_ZERO = Range(1), Range(0)
# Far beyond any use, so that a slip of the finger is refused instead of filling the memory.
WIDTH, DEPTH, EPISODES = Range(1, 16_384), Range(1, 64), Range(1, 10_000)
POSITIVE, WEIGHT, SHARE = Range(0.0, above=True), Range(0.0), Range(0.0, 1.0, above=True)
Rule = Range | tuple[str, ...] | type  # A range, a list of names, or a type.


def describe(rule: Rule) -> str:
    if isinstance(rule, tuple):
        return f"{', '.join(rule[:-1])} or {rule[-1]}"
    return (
        {bool: "True or False", str: "text", tuple: "a list"}.get(rule, f"a {rule.__name__}")
        if isinstance(rule, type)
        else str(rule)
    )


def check(key: str, value: Any, rule: Rule) -> None:
    """Raises an error that names the key and says what it accepts."""
    if isinstance(rule, tuple):
        if value not in rule:
            raise unknown(key, value, rule)
    elif isinstance(rule, Range):
        if value not in rule:
            raise SettingError(f"{key}={value!r} is out of range: give {rule}.")
    elif not isinstance(value, rule):
        raise SettingError(f"{key}={value!r} must be {describe(rule)}.")
