"""`train --every`."""

import multiprocessing
import time
from collections.abc import Callable
from typing import Any, NoReturn

import click

from socialjgcf.exits import HELD_BACK, one_line_errors

Work = Callable[[dict[str, Any]], None]

_RETRY_SECONDS = 300


def repeat(work: Work, given: dict[str, Any], seconds: float) -> NoReturn:
    """Each run gets a new process, which gives back its memory and cannot end the schedule."""
    first = True
    while True:
        began = time.monotonic()
        run = multiprocessing.get_context("spawn").Process(target=_run, args=(work, given))
        run.start()
        try:
            run.join()
        finally:
            run.terminate()
            run.join()
        if first and run.exitcode == 2:
            raise SystemExit(2)  # a mistake in the command, which waiting will not mend
        failed = run.exitcode not in (0, HELD_BACK)
        period = min(seconds, _RETRY_SECONDS) if failed else seconds
        first, wait = False, max(began + period - time.monotonic(), 0)
        outcome = "That run failed. " if failed else ""
        click.echo(f"{outcome}The next run starts in {wait:,.0f} s.", err=True)
        time.sleep(wait)


def _run(work: Work, given: dict[str, Any]) -> None:
    with one_line_errors():
        work(given)
