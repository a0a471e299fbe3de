"""The OpenAPI document: FastAPI's, with what only the gateway and the error handlers know."""

from typing import Any

from fastapi import FastAPI

from app.problems import PROBLEM_TYPE


def openapi_document(app: FastAPI) -> dict[str, Any]:
    document = app.openapi()  # cached, so these changes must be safe to repeat
    for operation in (call for path in document["paths"].values() for call in path.values()):
        for status, reply in operation["responses"].items():
            if status > "400":
                schema = {"$ref": "#/components/schemas/Problem"}
                reply["content"] = {PROBLEM_TYPE: {"schema": schema}}
    if app.state.config.api_key:
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}]
    return document
