"""The explorer and the API's documentation. Each page is one reply, and holds no user's data."""

import secrets
from base64 import b64encode
from importlib.resources import files

import orjson
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import HTMLResponse

from app.openapi import openapi_document
from app.replies import JsonReply

router = APIRouter(include_in_schema=False)

_AS_URL = "data:text/javascript;base64,"
_DOCS_HTML = (
    b'<!doctype html><html lang="en"><title>socialjgcf API</title><style>/* style.css */</style>'
    b'<div id="docs"></div><script nonce>/* script */</script></html>'
)
# Calls go to the folder that the page came from, so they keep any proxy's path prefix.
_START_DOCS = b"""
SwaggerUIBundle({dom_id: '#docs', validatorUrl: null,
  spec: {...%b, servers: [{url: new URL('.', location).href.slice(0, -1)}]}})"""


def _page(html: bytes, style: bytes, script: bytes) -> Response:
    """The page may run its own scripts and call its own service, and nothing else."""
    nonce = secrets.token_urlsafe()
    html = html.replace(b"<script nonce", f'<script nonce="{nonce}"'.encode())
    page = html.replace(b"/* style.css */", style).replace(b"/* script */", script)
    policy = (
        "default-src 'none'; connect-src 'self'; img-src data:; frame-ancestors 'none'; "
        f"form-action 'none'; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'"
    )
    return HTMLResponse(page, headers={"content-security-policy": policy})


def _explorer(_: FastAPI) -> Response:
    """Its modules are inside it, in an import map, since a browser sends no key for a script."""
    folder = files("app") / "explorer"
    modules = {
        f"explorer/{file.name}": _AS_URL + b64encode(file.read_bytes()).decode()
        for file in folder.iterdir()
        if file.name.endswith(".js")
    }
    html, style = ((folder / name).read_bytes() for name in ("index.html", "style.css"))
    return _page(html, style, orjson.dumps({"imports": modules}))


def _docs(app: FastAPI) -> Response:
    folder, start = files("fastapi_offline") / "static", orjson.dumps(openapi_document(app))
    script = (folder / "swagger-ui-bundle.js").read_bytes() + _START_DOCS % start
    return _page(_DOCS_HTML, (folder / "swagger-ui.css").read_bytes(), script)


PAGES = {"/": _explorer, "/docs": _docs}


@router.get("/")
async def explorer(request: Request) -> Response:
    return _explorer(request.app)


@router.get("/docs")
async def docs(request: Request) -> Response:
    return _docs(request.app)


@router.get("/openapi.json")
async def openapi(request: Request) -> Response:
    prefix = request.scope.get("root_path")
    servers = {"servers": [{"url": prefix}]} if prefix else {}
    return JsonReply(openapi_document(request.app) | servers)
