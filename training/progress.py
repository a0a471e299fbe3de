"""Progress goes to standard error, and stages are timed."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

_IS_FIRST_PROCESS = os.environ.get("RANK", "0") == "0"  # under torchrun, one voice is enough


def say(message: str) -> None:
    if _IS_FIRST_PROCESS:
        tqdm.write(message, sys.stderr)


def bar[Step](steps: Iterable[Step], unit: str, total: int | None = None) -> Iterable[Step]:
    """Shows how far a loop has come, if there is a terminal to show it on."""
    shown = _IS_FIRST_PROCESS and sys.stderr.isatty()
    return tqdm(steps, total=total, unit=unit, leave=False) if shown else steps


class Stopwatch:
    """Announces each stage, and keeps how many seconds it took."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str, message: str) -> Iterator[None]:
        say(message)
        began = time.monotonic()
        yield
        self.seconds[name] = round(time.monotonic() - began, 3)
