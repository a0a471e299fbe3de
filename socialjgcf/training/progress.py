"""Progress goes to standard error, and stages are timed."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager


def say(message: str) -> None:
    if os.environ.get("RANK", "0") == "0":  # under torchrun, one voice is enough
        print(message, file=sys.stderr, flush=True)


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str, message: str) -> Iterator[None]:
        say(message)
        began = time.monotonic()
        yield
        self.seconds[name] = round(time.monotonic() - began, 3)
