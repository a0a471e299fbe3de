"""A route class for the busiest calls, whose parameters FastAPI resolves slower than we rank."""

import inspect
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, TypeVar, get_args, get_origin
from urllib.parse import unquote

from fastapi import APIRouter, FastAPI, Request, Response
from pydantic import TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect

from app.problems import ProblemError, invalid
from app.routing import ApiRoute, Handler, Running, query_values
from app.schemas import Id

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

_REMEMBERED_QUERIES = 32  # an app sends the same few, such as `k=20`, again and again
_validate_id = TypeAdapter(Id).validator.validate_python


def hot(
    router: APIRouter, method: str, path: str, **options: Any
) -> Callable[[Endpoint], Endpoint]:
    """`@router.get(path)` and the like, for a `HotRoute`."""

    def add(endpoint: Endpoint) -> Endpoint:
        router.add_api_route(
            path, endpoint, methods=[method], route_class_override=HotRoute, **options
        )
        return endpoint

    return add


class HotRoute(ApiRoute):
    """Validates its own parameters, with the Pydantic models that FastAPI would use.

    The endpoint must be async, return a `Response`, and take `service: Running`, then the ids in
    its path, then a `query` model or a `body`. Any other is refused when it is declared. Where the
    application adds or overrides a dependency, FastAPI resolves the request as for any route.
    """

    def get_route_handler(self) -> Handler:
        self._read_signature()
        resolve, takes_only_service = super().get_route_handler(), cache(self._takes_only_service)
        read_query = lru_cache(_REMEMBERED_QUERIES)(self._read_query)

        async def handle(request: Request) -> Response:
            app = request.app
            if app.dependency_overrides or not takes_only_service(app):
                return await resolve(request)
            place = "path"
            try:
                arguments = [_validate_id(unquote(request.path_params[n])) for n in self._ids]
                place = "query"
                arguments += read_query(request.scope["query_string"])
                if self._validate_body:
                    place = "body"
                    arguments.append(self._validate_body(await request.body()))
            except ValidationError as error:
                faults = error.errors(include_url=False, include_context=False, include_input=False)
                raise invalid(faults, place) from None
            except ClientDisconnect:
                raise ProblemError(400, "The connection closed before the body ended.") from None
            reply: Response = await self.endpoint(app.state.service, *arguments)
            return reply

        return handle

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

    def _takes_only_service(self, app: FastAPI) -> bool:
        return {len(dependant.dependencies) for dependant in self.dependants(app)} == {1}

    def _read_query(self, query: bytes) -> tuple[object, ...]:
        """The endpoint's `query` argument, or nothing if it takes none."""
        repeatable = self._repeatable
        try:
            values = {n: v if repeatable[n] else v[-1] for n, v in query_values(query).items()}
        except KeyError as error:
            raise self.unknown_parameter(error.args[0], list(repeatable)) from None
        return (self._validate_query(values),) if self._validate_query else ()
