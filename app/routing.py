"""How this API's routes read a request, through FastAPI's custom route classes."""

from collections.abc import Callable, Coroutine, Iterator
from functools import cache
from typing import Annotated, Any
from urllib.parse import parse_qs, unquote

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute, RouteContext, iter_route_contexts
from pydantic_core import from_json

from app.bodies import bounded_body
from app.problems import ProblemError
from app.schemas import Problem
from app.service import Service

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


async def running_service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Running = Annotated[Service, Depends(running_service)]


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """OpenAPI's entries for these errors."""
    return {status: {"model": Problem} for status in statuses}


def api_router(tag: str) -> APIRouter:
    from_uvicorn = {
        "description": "Not HTTP, or a URL over 64 KB",
        "content": {"text/plain": {"schema": {"type": "string"}}},
    }
    responses = {400: from_uvicorn, **problems(401, 403, 404, 413, 415, 422, 503)}
    return APIRouter(tags=[tag], responses=responses, route_class=ApiRoute)


def routable_path(raw_path: bytes) -> str:
    """The decoded path, but for a `/` or `%` in an id, which `ApiRoute` decodes after routing."""
    try:
        parts = [unquote(part, errors="strict") for part in raw_path.split(b"/")]
    except UnicodeDecodeError:
        raise _not_utf8("path") from None
    return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)


def query_values(query: bytes) -> dict[str, list[str]]:
    """Unlike `request.query_params`, this refuses text that is not UTF-8."""
    try:
        return parse_qs(query.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise _not_utf8("query") from None


def _not_utf8(place: str) -> ProblemError:
    return ProblemError(422, f"{place}: Input should be percent-encoded UTF-8")


def _query_names(dependant: Dependant) -> Iterator[str]:
    for field in dependant.query_params:
        model_fields = getattr(field.field_info.annotation, "model_fields", None)
        yield from model_fields or [field.alias]
    for dependency in dependant.dependencies:
        yield from _query_names(dependency)


class _JsonRequest(Request):
    """Takes the body as JSON whatever its Content-Type, since `curl -d` calls it a form."""

    def __init__(self, request: Request) -> None:
        others = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        request.scope["headers"] = [(b"content-type", b"application/json"), *others]
        super().__init__(request.scope, request.receive)

    async def json(self) -> Any:
        try:
            return from_json(await bounded_body(self), allow_inf_nan=False)
        except ValueError as error:
            raise ProblemError(422, f"body: Invalid JSON: {error}") from None


class ApiRoute(APIRoute):
    """FastAPI's own route, with ids that may hold `/`, JSON bodies, and no unknown parameters."""

    def get_route_handler(self) -> Handler:
        resolve, names_in = super().get_route_handler(), cache(self._names_taken)

        async def handle(request: Request) -> Response:
            names = names_in(request.app)
            given = query_values(request.scope["query_string"])
            if unknown := [name for name in given if name not in names]:
                raise self.unknown_parameter(unknown[0], names)
            ids = request.path_params
            request.scope["path_params"] = {name: unquote(text) for name, text in ids.items()}
            return await resolve(_JsonRequest(request) if self.body_field else request)

        return handle

    def uses(self, app: FastAPI) -> list[RouteContext]:
        """This route as `app` has it, with what the routers that include it have added."""
        return [use for use in iter_route_contexts(app.routes) if use.original_route is self]

    def _names_taken(self, app: FastAPI) -> list[str]:
        return [name for use in self.uses(app) for name in _query_names(use.dependant)]

    @staticmethod
    def unknown_parameter(name: str, names: list[str]) -> ProblemError:
        takes = ", ".join(names) or "none"
        return ProblemError(422, f"query.{name[:100]}: No such parameter. This call takes {takes}")
