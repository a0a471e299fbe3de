"""Calls FastAPI's routes directly.

FastAPI declares the API and documents it, but resolving a route's parameters its way takes
longer than ranking does. It also matches on the decoded path, which cannot hold an id with a
slash. So an endpoint's parameters follow a convention that needs no resolving: `service`, then
the ids in its path, then a `query` or a `body`.
"""

import inspect
from collections.abc import Awaitable, Callable, Iterable
from typing import Annotated, Any, get_args, get_origin
from urllib.parse import parse_qs, unquote

from fastapi import APIRouter, Depends, Request
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError

from socialjgcf.app.problems import PROBLEM_TYPE, ProblemError, Reply, invalid
from socialjgcf.app.schemas import Id, Problem
from socialjgcf.app.service import Service


def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Running = Annotated[Service, Depends(_service)]

_validate_id = TypeAdapter(Id).validator.validate_python


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """OpenAPI's entries for these errors."""
    content = {PROBLEM_TYPE: {"schema": Problem.model_json_schema()}}
    return {status: {"content": content} for status in statuses}


def api_router(tag: str) -> APIRouter:
    from_uvicorn = {"description": "Not HTTP, or a URL over 64 KB", "content": {"text/plain": {}}}
    responses = {400: from_uvicorn, **problems(401, 403, 404, 413, 422, 503)}
    return APIRouter(tags=[tag], responses=responses)


class Endpoint:
    def __init__(self, route: APIRoute) -> None:
        self.template, self.pattern = route.path, route.path_regex
        self.methods = route.methods or set()
        self._call: Callable[..., Awaitable[Reply]] = route.endpoint
        parameters = inspect.signature(route.endpoint).parameters
        self._query = self._body = None
        if "query" in parameters:
            model = get_args(parameters["query"].annotation)[0]
            self._query = TypeAdapter(model).validator.validate_python
            fields = model.model_fields.items()
            self._repeatable = {name for name, f in fields if get_origin(f.annotation) is list}
        if "body" in parameters:
            shape = parameters["body"].annotation
            self._body = TypeAdapter(shape).validator.validate_json
        self.takes_body = self._body is not None

    def __call__(
        self, service: Service, ids: Iterable[str], query: bytes, body: bytes
    ) -> Awaitable[Reply]:
        where = "path"
        try:
            arguments = [_validate_id(unquote(text, errors="strict")) for text in ids]
            if self._query:
                where = "query"
                given = parse_qs(query.decode(), keep_blank_values=True, errors="strict")
                values = {n: v if n in self._repeatable else v[-1] for n, v in given.items()}
                arguments.append(self._query(values))
            if self._body:
                where = "body"
                arguments.append(self._body(body))
        except ValidationError as error:
            raise invalid(error, where) from None
        except UnicodeDecodeError:
            raise ProblemError(422, f"{where}: Input should be percent-encoded UTF-8") from None
        return self._call(service, *arguments)


class Dispatcher:
    def __init__(self, routers: Iterable[APIRouter]) -> None:
        routes = [route for router in routers for route in router.routes]
        self._by_depth: dict[int, list[Endpoint]] = {}
        for route in routes:
            if isinstance(route, APIRoute):
                self._by_depth.setdefault(route.path.count("/"), []).append(Endpoint(route))

    def find(self, method: str, raw_path: str) -> tuple[Endpoint, tuple[str, ...]]:
        """The endpoint, and the ids in the path, still percent-encoded."""
        allowed: list[str] = []
        for endpoint in self._by_depth.get(raw_path.count("/"), ()):
            if found := endpoint.pattern.match(raw_path):
                if ("GET" if method == "HEAD" else method) in endpoint.methods:
                    return endpoint, found.groups()
                allowed += endpoint.methods
        if allowed:
            listed = ", ".join(allowed)
            raise ProblemError(405, f"This path takes {listed}.", ((b"allow", listed.encode()),))
        raise ProblemError(404, "There is no such path; see /docs. Write a / in an id as %2F.")
