"""What a run shows while it trains: a progress bar on a terminal, and plain lines anywhere else."""

import contextlib
import sys
import time
from collections.abc import Iterator

from tqdm import tqdm

LINE_SECONDS = 10  # The least time between plain lines.


def encodable(text: str) -> str:
    """The text in characters that the terminal can take, even under an ASCII locale."""
    encoding = sys.stdout.encoding or "utf-8"
    if "±".encode(encoding, "ignore") == b"":
        text = text.replace("±", "+/-").replace("–", "-")
    return text.encode(encoding, "backslashreplace").decode(encoding)


def say(text: str) -> None:
    tqdm.write(encodable(text))
    sys.stdout.flush()


class Progress:
    def __init__(self) -> None:
        self._returns: dict[str, float] = {}

    @contextlib.contextmanager
    def showing(self, start: int, total: int) -> Iterator[None]:
        self._total, self._env_step = total, start
        self._mark = (time.monotonic(), start)
        self._bar = tqdm(
            total=total,
            initial=start,
            file=sys.stdout,
            disable=None,
            smoothing=0.02,
            mininterval=0.5,
            miniters=1,
            dynamic_ncols=True,
            unit=" steps",
            bar_format="{percentage:3.0f}%|{bar}| {n:,}/{total:,}, {rate_noinv_fmt}, {remaining} left{postfix}",
        )
        with self._bar:
            yield

    def advance(self, env_step: int) -> None:
        self._bar.update(env_step - self._env_step)
        self._env_step = env_step
        seconds = time.monotonic() - self._mark[0]
        if self._bar.disable and (seconds >= LINE_SECONDS or env_step == self._total):
            rate = (env_step - self._mark[1]) / seconds
            left = tqdm.format_interval((self._total - env_step) / rate)
            say(
                ", ".join([f"step {env_step:,}/{self._total:,}", f"{rate:.0f} steps/s", f"{left} left", *self._notes()])
            )
            self._mark = (time.monotonic(), env_step)

    def show_return(self, env: str, value: float) -> None:
        self._returns[env] = value
        self._bar.set_postfix_str(", ".join(self._notes()), refresh=False)

    def _notes(self) -> list[str]:
        return [f"{env} return {value:.0f}" for env, value in self._returns.items()]
