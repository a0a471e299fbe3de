"""Puts one worker's application together."""

import gc
import os
import sys
from importlib.metadata import version

from fastapi import FastAPI

from socialjgcf.app.config import CONFIG_VARIABLE, Config
from socialjgcf.app.dispatch import Dispatcher
from socialjgcf.app.gateway import Gateway
from socialjgcf.app.pages import build_pages
from socialjgcf.app.routes import items, lists, operations, users
from socialjgcf.app.service import Service

_ROUTERS = (lists.router, users.router, items.router, operations.router)


def create_app() -> Gateway:
    config = Config.model_validate_json(os.environ[CONFIG_VARIABLE])
    service = Service(config)
    api = FastAPI(
        title="socialjgcf",
        version=version("socialjgcf"),
        summary="Recommendations for apps whose users have friends.",
        lifespan=lambda _: service.running(),
    )
    api.state.service = service
    for router in _ROUTERS:
        api.include_router(router)
    openapi = api.openapi()
    if config.api_key:
        openapi["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        openapi["security"] = [{"key": []}]
    sys.setswitchinterval(0.0002)  # how long a light request may wait for a heavy one's thread
    gc.freeze()  # or every full collection would walk all that the imports made
    return Gateway(api, Dispatcher(_ROUTERS), build_pages(openapi), config)
