"""What every request goes through: an id, the guard, the size limit, metrics and the log."""

import re
import secrets
from itertools import count
from time import perf_counter

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from socialjgcf.app import metrics
from socialjgcf.app.config import Config
from socialjgcf.app.dispatch import Dispatcher
from socialjgcf.app.guard import Guard
from socialjgcf.app.logs import AccessLog, logger
from socialjgcf.app.problems import ProblemError, Reply
from socialjgcf.app.service import Service
from socialjgcf.errors import StateUnavailableError
from socialjgcf.limits import MAX_BODY_BYTES

OPEN_PATHS = ("/healthz", "/readyz")

_SAFE_REQUEST_ID = re.compile(rb"[\w.:-]{1,100}")


class Gateway:
    """The ASGI application. `pages` are fixed HTML that holds no data."""

    def __init__(
        self, api: FastAPI, dispatcher: Dispatcher, pages: dict[str, Reply], config: Config
    ) -> None:
        self._api, self._dispatcher, self._pages = api, dispatcher, pages
        self._service: Service = api.state.service
        self._guard = Guard(config)
        self._log = AccessLog() if config.access_log else None
        self._request_ids = map(f"{secrets.token_hex(6)}-{{}}".format, count())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._api(scope, receive, send)  # start-up and shutdown
            if self._log:
                self._log.flush()
            return
        began, headers = perf_counter(), dict(scope["headers"])
        given = headers.get(b"x-request-id")
        known = given and _SAFE_REQUEST_ID.fullmatch(given)
        request_id = given.decode() if given and known else next(self._request_ids)
        path, method, route = scope["raw_path"].decode("latin-1"), scope["method"], None
        page = self._pages.get(path) if method in ("GET", "HEAD") else None
        try:
            if path not in OPEN_PATHS:
                self._guard.check(headers, page is not None)
            if page:
                route, reply = path, page
            else:
                endpoint, ids = self._dispatcher.find(method, path)
                route = endpoint.template
                body = await _read_body(headers, receive) if endpoint.takes_body else b""
                reply = await endpoint(self._service, ids, scope["query_string"], body)
        except ProblemError as problem:
            reply = problem.reply()
            if page and problem.status == 401 and b"text/html" in headers.get(b"accept", b""):
                # A browser cannot send the key until the page has asked for it.
                reply = page._replace(status=401, headers=page.headers + problem.headers)
        except StateUnavailableError as error:
            metrics.STATE_ERRORS.inc()
            logger.error("%s", error, extra={"request_id": request_id})
            detail = "The state store is not answering. It is safe to send this again."
            reply = ProblemError(503, detail, ((b"retry-after", b"1"),)).reply()
        except Exception:
            logger.exception("request failed", extra={"request_id": request_id})
            reply = ProblemError(500, f"Look for request {request_id} in the log.").reply()

        status, body, content_type, extra = reply
        sent = [(b"x-request-id", request_id.encode()), *extra]
        if body:
            sent += (b"content-type", content_type), (b"content-length", b"%d" % len(body))
        seconds = perf_counter() - began
        # Strangers choose unknown paths and methods, and must not make labels of them.
        method, route = (method, route) if route else ("other", "other")
        metrics.request_seconds(method, route, status).observe(seconds)
        if self._log:
            self._log.add(request_id, method, route, status, seconds)
        await send({"type": "http.response.start", "status": status, "headers": sent})
        await send({"type": "http.response.body", "body": body})


async def _read_body(headers: dict[bytes, bytes], receive: Receive) -> bytes:
    chunks, size = [], 0
    while max(size, int(headers.get(b"content-length", 0))) <= MAX_BODY_BYTES:
        message = await receive()
        if message["type"] != "http.request":
            raise ProblemError(400, "The connection closed before the body ended.")
        chunks.append(message["body"])
        size += len(chunks[-1])
        if not message["more_body"] and size <= MAX_BODY_BYTES:
            return b"".join(chunks)
    raise ProblemError(413, f"A body may hold at most {MAX_BODY_BYTES:,} bytes.")
