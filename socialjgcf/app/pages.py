"""The explorer and the API's documentation, each as one reply that needs no second request."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import Any

import orjson
from fastapi.openapi.docs import get_swagger_ui_html

from socialjgcf.app.problems import Reply

_HTML = b"text/html; charset=utf-8"


def _explorer() -> Reply:
    folder = files(__package__) / "explorer"
    page, style, script = ((folder / n).read_bytes() for n in ("index.html", "style.css", "app.js"))
    page = page.replace(b"/* style.css */", style).replace(b"/* app.js */", script)
    style_hash, script_hash = (b64encode(sha256(text).digest()) for text in (style, script))
    policy = (
        b"default-src 'none'; connect-src 'self'; img-src data:; frame-ancestors 'none'; "
        b"form-action 'none'; style-src 'sha256-%b'; script-src 'sha256-%b'"
    )
    return Reply(
        200, page, _HTML, ((b"content-security-policy", policy % (style_hash, script_hash)),)
    )


def build_pages(openapi: dict[str, Any]) -> dict[str, Reply]:
    docs = get_swagger_ui_html(
        openapi_url="", title="socialjgcf API", swagger_ui_parameters={"spec": openapi}
    )
    no_frames = ((b"content-security-policy", b"frame-ancestors 'none'"),)
    return {
        "/": _explorer(),
        "/docs": Reply(200, bytes(docs.body), _HTML, no_frames),
        "/openapi.json": Reply(200, orjson.dumps(openapi)),
    }
