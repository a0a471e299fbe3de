"""A route class for the busiest calls, whose parameters FastAPI resolves slower than we rank."""

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any, get_args, get_origin
from urllib.parse import unquote
from weakref import WeakKeyDictionary

from fastapi import APIRouter, FastAPI, Request, Response
from pydantic import TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from app.bodies import bounded_body
from app.problems import ProblemError, invalid
from app.routing import ApiRoute, Running, query_values
from app.schemas import Id

_REMEMBERED_QUERIES = 32  # an app sends the same few, such as `k=20`, again and again
_BUSIEST = "/users/{id}/recommendations"  # which is tried first
_DECLARED: list[dict[str, Any]] = []
_validate_id = TypeAdapter(Id).validator.validate_python


def hot[Endpoint: Callable[..., Any]](
    router: APIRouter, method: str, path: str, **options: Any
) -> Callable[[Endpoint], Endpoint]:
    """`@router.get(path)` and the like, for a `HotRoute`. `add_hot_routes` adds it."""

    def add(endpoint: Endpoint) -> Endpoint:
        shared = {"tags": router.tags, "responses": router.responses, "methods": [method]}
        _DECLARED.append({"path": path, "endpoint": endpoint, **shared, **options})
        return endpoint

    return add


def add_hot_routes(app: FastAPI) -> None:
    """Straight to the application, since matching within an included router takes twice as long."""
    for options in sorted(_DECLARED, key=lambda options: options["path"] != _BUSIEST):
        app.router.add_api_route(**options, route_class_override=HotRoute)


class HotRoute(ApiRoute):
    """Validates its own parameters, with the Pydantic models that FastAPI would use.

    The endpoint must be async, return a `Response`, and take `service: Running`, then the ids in
    its path, then a `query` model or a `body`. Any other is refused at start-up. Where the
    application adds or overrides a dependency, FastAPI resolves the request as for any route.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._read_signature()
        self._read_query = lru_cache(_REMEMBERED_QUERIES)(self._parse_query)
        self._plain: WeakKeyDictionary[FastAPI, bool] = WeakKeyDictionary()

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Without dependencies there is nothing to close, so this skips FastAPI's exit stacks."""
        app = scope["app"]
        is_usual = scope["method"] in (self.methods or ()) and not app.dependency_overrides
        if is_usual and self._is_plain_in(app):
            reply = await self._call(Request(scope, receive))
            await reply(scope, receive, send)
        else:
            await super().handle(scope, receive, send)

    async def _call(self, request: Request) -> Response:
        place, scope = "path", request.scope
        try:
            arguments = [_validate_id(unquote(scope["path_params"][name])) for name in self._ids]
            place = "query"
            arguments += self._read_query(scope["query_string"])
            if self._validate_body:
                place = "body"
                arguments.append(self._validate_body(await bounded_body(request)))
        except ValidationError as error:
            faults = error.errors(include_url=False, include_context=False, include_input=False)
            raise invalid(faults, place) from None
        except ClientDisconnect:
            raise ProblemError(400, "The connection closed before the body ended.") from None
        reply: Response = await self.endpoint(scope["app"].state.service, *arguments)
        return reply

    def _read_signature(self) -> None:
        signature, dependant = inspect.signature(self.endpoint), self.dependant
        types = {name: parameter.annotation for name, parameter in signature.parameters.items()}
        self._ids = list(self.param_convertors)
        query = ["query"] if dependant.query_params else []
        body = ["body"] if dependant.body_params else []
        if not (
            list(types) == ["service", *self._ids, *query, *body]
            and [types[name] for name in ("service", *self._ids)]
            == [Running, *[Id] * len(self._ids)]
            and inspect.iscoroutinefunction(self.endpoint)
            and signature.return_annotation is Response
        ):
            raise TypeError(
                f"{self.name} cannot be a HotRoute: see that class for what it may take"
            )
        self._validate_query = self._validate_body = None
        self._repeatable: dict[str, bool] = {}  # for each query parameter
        if query:
            model = get_args(types["query"])[0]
            self._validate_query = TypeAdapter(model).validator.validate_python
            fields = model.model_fields.items()
            self._repeatable = {name: get_origin(f.annotation) is list for name, f in fields}
        if body:
            self._validate_body = TypeAdapter(types["body"]).validator.validate_json

    def _is_plain_in(self, app: FastAPI) -> bool:
        """Whether the application adds no dependency to this route, and no limit on its body."""
        if (is_plain := self._plain.get(app)) is None:
            needs = {(len(use.dependant.dependencies), use.max_body_size) for use in self.uses(app)}
            is_plain = self._plain[app] = needs == {(1, None)}
        return is_plain

    def _parse_query(self, query: bytes) -> tuple[object, ...]:
        """The endpoint's `query` argument, or nothing if it takes none."""
        repeatable = self._repeatable
        try:
            values = {n: v if repeatable[n] else v[-1] for n, v in query_values(query).items()}
        except KeyError as error:
            raise self.unknown_parameter(error.args[0], list(repeatable)) from None
        return (self._validate_query(values),) if self._validate_query else ()
