"""The explorer and the API's documentation, each as one reply that needs no second request."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import Any

import orjson

from socialjgcf.app.problems import Reply

_HTML = b"text/html; charset=utf-8"
_DOCS = (
    b'<!doctype html><html lang="en"><title>socialjgcf API</title><style>/* style.css */</style>'
    b'<div id="docs"></div><script>/* app.js */</script></html>'
)


def _page(html: bytes, style: bytes, script: bytes) -> Reply:
    """The page may run its own script and call its own service, and nothing else."""
    page = html.replace(b"/* style.css */", style).replace(b"/* app.js */", script)
    policy = (
        b"default-src 'none'; connect-src 'self'; img-src data:; frame-ancestors 'none'; "
        b"form-action 'none'; style-src 'unsafe-inline'; script-src 'sha256-%b'"
    ) % b64encode(sha256(script).digest())
    return Reply(200, page, _HTML, ((b"content-security-policy", policy),))


def build_pages(openapi: dict[str, Any]) -> dict[str, Reply]:
    explorer, swagger = files(__package__) / "explorer", files("fastapi_offline") / "static"
    document = orjson.dumps(openapi)
    start = b"\nSwaggerUIBundle({dom_id: '#docs', validatorUrl: null, spec: %b})" % document
    return {
        "/": _page(*((explorer / n).read_bytes() for n in ("index.html", "style.css", "app.js"))),
        "/docs": _page(
            _DOCS,
            (swagger / "swagger-ui.css").read_bytes(),
            (swagger / "swagger-ui-bundle.js").read_bytes() + start,
        ),
        "/openapi.json": Reply(200, document),
    }
