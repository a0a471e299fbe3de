"""The middleware that every request goes through: an id, the guard, metrics and the log."""

import re
import secrets
from itertools import count
from time import perf_counter

from fastapi import Response
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.routing import get_route_path  # type: ignore[attr-defined]
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import metrics
from app.config import Config
from app.guard import Guard
from app.logs import AccessLog
from app.problems import ProblemError, too_large
from app.routes.pages import PAGES
from app.routing import routable_path
from common.limits import MAX_BODY_BYTES

_OPEN_PATHS = ("/healthz", "/readyz")
_SAFE_REQUEST_ID = re.compile(rb"[\w.:-]{1,100}")


class Gateway:
    def __init__(self, app: ASGIApp, config: Config) -> None:
        self._app, self._guard = app, Guard(config)
        self._app_with_body_limit = RequestBodyLimitMiddleware(app, max_body_size=MAX_BODY_BYTES)
        self._log = AccessLog() if config.access_log else None
        self._request_ids = map(f"{secrets.token_hex(6)}-{{}}".format, count())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)  # from start-up until shutdown
            if self._log:
                self._log.flush()
            return
        began, headers, answered = perf_counter(), dict(scope["headers"]), False
        given = headers.get(b"x-request-id")
        is_safe = given and _SAFE_REQUEST_ID.fullmatch(given)
        request_id = given.decode() if given and is_safe else next(self._request_ids)
        scope.setdefault("state", {})["request_id"] = request_id

        async def send_with_id(message: Message) -> None:
            nonlocal answered
            if not answered:
                answered = True
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
                self._record(scope, request_id, message["status"], perf_counter() - began)
            await send(message)

        try:
            await self._next_app(scope, headers)(scope, receive, send_with_id)
        finally:
            if not answered:
                self._record(scope, request_id, 500, perf_counter() - began)

    def _next_app(self, scope: Scope, headers: dict[bytes, bytes]) -> ASGIApp:
        """The rest of the application, or the reply that refuses the request."""
        method, page = scope["method"], None
        try:
            if b"%" in scope["raw_path"]:
                scope["path"] = routable_path(scope["raw_path"])
            path = get_route_path(scope)
            page = PAGES.get(path) if method in ("GET", "HEAD") else None
            if path not in _OPEN_PATHS:
                self._guard.check(headers, method, path, is_page=page is not None)
            if headers.get(b"content-encoding", b"identity").lower() != b"identity":
                raise ProblemError(
                    415, "Send the body uncompressed.", {"accept-encoding": "identity"}
                )
        except ProblemError as problem:
            if page and problem.status_code == 401 and b"text/html" in headers.get(b"accept", b""):
                # A browser cannot send the key until the page has asked for it.
                reply: Response = page(scope["app"])
                reply.status_code = 401
                reply.headers.update(problem.headers or {})
                return reply
            return problem.reply()
        if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
            return too_large().reply()
        return self._app_with_body_limit if b"transfer-encoding" in headers else self._app

    def _record(self, scope: Scope, request_id: str, status: int, seconds: float) -> None:
        # Strangers choose unknown paths and methods, and must not make labels of them.
        route = scope.get("route") if status != 405 else None
        method, template = (scope["method"], route.path) if route else ("other", "other")
        metrics.request_seconds(method, template, status).observe(seconds)
        if self._log:
            self._log.add(request_id, method, template, status, seconds)
