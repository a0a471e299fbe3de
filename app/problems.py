"""Every error as an RFC 9457 problem document."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException as StarletteHTTPException
from starlette.routing import get_route_path  # type: ignore[attr-defined]

from app import metrics
from app.logs import logger
from common.errors import StateLostError, StateUnavailableError
from common.limits import MAX_BODY_BYTES

PROBLEM_TYPE = "application/problem+json"

_FAULTS_NAMED = 5
_LONGEST_PLACE = 100  # a place can hold a key that the client chose


class ProblemError(HTTPException):
    """Raise it in a route to reply with this status, and the cause in `detail`."""

    def document(self) -> dict[str, object]:
        status, title = self.status_code, HTTPStatus(self.status_code).phrase
        return {"type": "about:blank", "title": title, "status": status, "detail": self.detail}

    def reply(self) -> Response:
        return Response(orjson.dumps(self.document()), self.status_code, self.headers, PROBLEM_TYPE)


def invalid(faults: Sequence[Mapping[str, Any]], *within: str) -> ProblemError:
    """Names Pydantic's first few faults, as in `body.friends.2: Input should be a valid string`."""
    causes = (
        f"{'.'.join(map(str, (*within, *fault['loc'])))[:_LONGEST_PLACE]}: {fault['msg']}"
        for fault in faults[:_FAULTS_NAMED]
    )
    return ProblemError(422, "; ".join(causes))


def too_large() -> ProblemError:
    return ProblemError(413, f"A body may hold at most {MAX_BODY_BYTES:,} bytes.")


def unknown_user(user: str) -> ProblemError:
    return ProblemError(404, f"There is no user {user!r}. Create one with POST /users.")


async def _http_error(request: Request, error: StarletteHTTPException) -> Response:
    status, detail, headers = error.status_code, error.detail, error.headers
    if status == 404 and "route" not in request.scope:
        detail = "There is no such path; see /docs. Write a / in an id as %2F."
    elif status == 405:
        # The router names only the methods of the first route that has this path.
        path, routes = get_route_path(request.scope), iter_route_contexts(request.app.routes)
        found = [m for r in routes if r.methods and r.path_regex.match(path) for m in r.methods]
        detail, headers = f"This path takes {', '.join(found)}.", {"allow": ", ".join(found)}
    elif status == 413:
        detail = too_large().detail
    return ProblemError(status, detail, headers).reply()


async def _invalid_request(_: Request, error: RequestValidationError) -> Response:
    return invalid(error.errors()).reply()


async def _state_unavailable(request: Request, error: StateUnavailableError) -> Response:
    metrics.STATE_ERRORS.inc()
    logger.error("%s", error, extra={"request_id": request.state.request_id})
    cause = (
        "has lost its data; see the log"
        if isinstance(error, StateLostError)
        else "is not answering"
    )
    detail = f"The state store {cause}. It is safe to send this again."
    return ProblemError(503, detail, {"retry-after": "1"}).reply()


async def _crash(request: Request, error: Exception) -> Response:
    """The server logs the traceback next."""
    request_id = getattr(request.state, "request_id", "")  # an added middleware can fail sooner
    logger.error("request failed: %s", type(error).__name__, extra={"request_id": request_id})
    detail = f"Look for request {request_id} in the log."
    return ProblemError(500, detail, {"x-request-id": request_id}).reply()


EXCEPTION_HANDLERS: dict[Any, Any] = {
    StarletteHTTPException: _http_error,
    RequestValidationError: _invalid_request,
    StateUnavailableError: _state_unavailable,
    Exception: _crash,
}
