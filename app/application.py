"""The FastAPI application."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from app.config import Config
from app.gateway import Gateway
from app.hot_route import add_hot_routes
from app.problems import EXCEPTION_HANDLERS
from app.routes import interactions, items, links, lists, operations, pages, users
from app.service import Service

_ROUTERS = (
    lists.router,
    interactions.router,
    items.router,
    users.router,
    links.router,
    operations.router,
    pages.router,
)


def create_app(config: Config, **fastapi_options: Any) -> FastAPI:
    """One worker's application. `fastapi_options`, such as `dependencies`, go to `FastAPI`."""
    service = Service(config)
    app = FastAPI(
        title="socialjgcf",
        version=version("socialjgcf"),
        summary="Recommendations for apps whose users have friends.",
        lifespan=lambda _: service.running(),
        exception_handlers=EXCEPTION_HANDLERS,
        generate_unique_id_function=lambda route: route.name,  # generated clients' method names
        redirect_slashes=False,
        openapi_url=None,  # `pages` serves the document, and docs that need no other host
        **fastapi_options,
    )
    app.state.config, app.state.service = config, service
    app.add_middleware(Gateway, config=config)
    add_hot_routes(app)
    for router in _ROUTERS:
        app.include_router(router)
    return app
