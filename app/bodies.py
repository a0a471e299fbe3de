"""Refuses a JSON body whose shape alone would keep a worker busy, before it is parsed.

Within the size limit there is room for 800,000 unknown keys, each of them an error to report, or
for 4 million nested lists. Either takes seconds, during which the worker answers no one else.
"""

import numpy as np
from fastapi import Request

from app.problems import ProblemError
from common.limits import MAX_INTERACTIONS, MAX_ITEMS_AT_ONCE

_HARMLESS_BYTES = 16_384  # too few to be slow, whatever they hold
_MOST_KEYS = 100  # in one object
_MOST_ROWS = max(MAX_INTERACTIONS, MAX_ITEMS_AT_ONCE)
_MOST_MARKS = 20 * _MOST_ROWS  # a row with every field has 9
_NOT_MARKS = bytes(set(range(256)) - set(b'{}[:"'))


async def bounded_body(request: Request) -> bytes:
    body = await request.body()
    if len(body) > _HARMLESS_BYTES:
        _check_shape(_marks(body))
    return body


def _marks(body: bytes) -> bytes:
    """Each `{`, `}`, `[` and `:` that is not inside a string."""
    unescaped = body.replace(rb"\\", b"").replace(rb"\"", b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_MARKS), np.uint8)
    is_quote = marks == ord('"')
    return bytes(marks[~(is_quote | np.logical_xor.accumulate(is_quote))])


def _check_shape(marks: bytes) -> None:
    if len(marks) > _MOST_MARKS:
        raise ProblemError(
            422, f"body: Too many objects, lists or keys. A call takes at most {_MOST_ROWS:,} rows"
        )
    keys: list[int] = []  # so far, in each object that is still open
    for mark in marks.decode():
        if mark == "{":
            keys.append(0)
        elif mark == "}" and keys:
            keys.pop()
        elif mark == ":" and keys:
            keys[-1] += 1
            if keys[-1] > _MOST_KEYS:
                raise ProblemError(422, f"body: An object may have at most {_MOST_KEYS} keys")
