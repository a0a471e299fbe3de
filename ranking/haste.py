"""Lets the event loop try some work, and give it up as soon as it turns out to be long."""

import threading
from collections.abc import Callable

_BRIEF_ROWS = 20_000  # which take about a third of a millisecond to go through


class _TooLongError(Exception):
    pass


class _Haste(threading.local):
    most_rows: int | None = None  # None is any number


haste = _Haste()


def if_brief[Result](work: Callable[..., Result], *arguments: object) -> Result | None:
    """The work's result, or None if it has to go through many rows."""
    haste.most_rows = _BRIEF_ROWS
    try:
        return work(*arguments)
    except _TooLongError:
        return None
    finally:
        haste.most_rows = None


def before_reading(rows: int) -> None:
    """Under `if_brief`, gives up the work if these are too many."""
    if haste.most_rows is not None and rows > haste.most_rows:
        raise _TooLongError
