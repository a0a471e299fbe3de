"""One JSON object for each line of the log, on standard error."""

import asyncio
import logging
import os
import select
import sys
import time
from contextlib import suppress

import orjson

logger = logging.getLogger("socialjgcf")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": record.created, "level": record.levelname.lower()}
        line["message"] = record.getMessage().encode(errors="replace").decode()
        if request_id := getattr(record, "request_id", None):
            line["request_id"] = request_id
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return orjson.dumps(line).decode()


LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": JsonFormatter}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "loggers": {"faiss": {"level": "WARNING"}},
    "root": {"handlers": ["stderr"], "level": "INFO"},
}


class AccessLog:
    """Gathers lines for a moment, since `logging` would cost as much as a whole request."""

    def __init__(self) -> None:
        self._pending = bytearray()
        self._timer: asyncio.TimerHandle | None = None

    def add(self, request_id: str, method: str, route: str, status: int, seconds: float) -> None:
        """`route` is the template, so that no user's id outlives their erasure in a log."""
        line = orjson.dumps(
            {
                "time": time.time(),
                "level": "info",
                "request_id": request_id,
                "method": method,
                "route": route,
                "status": status,
                "microseconds": int(seconds * 1e6),
            },
            option=orjson.OPT_APPEND_NEWLINE,
        )
        # Larger writes to a pipe could interleave with another worker's.
        if len(self._pending) + len(line) > select.PIPE_BUF:
            self.flush()
        self._pending += line
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(0.05, self._on_timer)

    def _on_timer(self) -> None:
        self._timer = None
        self.flush()

    def flush(self) -> None:
        with suppress(OSError):  # a full or closed log must not fail requests
            os.write(sys.stderr.fileno(), self._pending)
        self._pending.clear()
