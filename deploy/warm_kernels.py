"""Fills numba's cache for the image: runs the demo, and calls it as an app would."""

import json
import socket
import subprocess
import sys
import time
from contextlib import suppress
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, Request, build_opener

FILTERS = "category=jazz&exclude_category=chess&exclude=jazz-guide"
LISTS = [
    *(
        (f"GET {path}?{query}", None)
        for path in ("/users/jazz-1/recommendations", "/users/new/recommendations")
        for query in ("", "explain=true", "k=1000", FILTERS)
    ),
    *(
        (f"GET {path}?{query}", None)
        for path in ("/trending", "/latest", "/items/jazz-guide/similar")
        for query in ("", FILTERS)
    ),
    ("GET /users/jazz-1/similar", None),
    ("GET /users/new/similar", None),
    ("POST /recommendations", {}),
    ("POST /recommendations", {"items": ["jazz-guide"], "allow": ["chess-guide"], "explain": True}),
    ("POST /recommendations/batch", {"users": ["jazz-1", "new"]}),
]
CALLS = [
    ("POST /users", {"id": "new", "friends": ["jazz-1"], "follows": ["chess-1"]}),
    *LISTS,
    ("PUT /items/post", {"author": "jazz-1", "categories": ["jazz"]}),
    ("POST /interactions", [{"user": "jazz-1", "item": "post"}]),
    ("POST /interactions", [{"user": "new", "item": "chess-guide", "kind": "view"}]),
    ("PUT /users/new/blocks/jazz-2", None),
    *LISTS,
    ("DELETE /users/jazz-1/interactions/post", None),
    ("DELETE /users/chess-1", None),
    *LISTS,
]


def send(port: int, call: str, body: object = None) -> None:
    method, path = call.split()
    content = None if body is None else json.dumps(body).encode()
    request = Request(f"http://127.0.0.1:{port}{path}", content, method=method)
    build_opener(ProxyHandler({})).open(request).close()  # a build's proxy is not for loopback


def is_ready(port: int) -> bool:
    with suppress(OSError):
        send(port, "GET /readyz")
        return True
    return False


def main() -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with (
        TemporaryDirectory() as folder,
        subprocess.Popen(["socialjgcf", "demo", f"--folder={folder}", f"--port={port}"]) as demo,
    ):
        try:
            while not is_ready(port):
                if demo.poll() is not None:
                    sys.exit("the demo stopped before it served")
                time.sleep(0.2)
            for call in CALLS:
                send(port, *call)
        finally:
            demo.terminate()


if __name__ == "__main__":
    main()
