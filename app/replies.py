"""Successful replies. Encoding them here takes a fraction of the time of FastAPI's encoder."""

import orjson
from fastapi import Response


class JsonReply(Response):
    def __init__(self, content: object, status: int = 200) -> None:
        self.status_code, self.background, self.body = status, None, orjson.dumps(content)
        length = b"%d" % len(self.body)
        self.raw_headers = [(b"content-length", length), (b"content-type", b"application/json")]


def no_content() -> Response:
    return Response(status_code=204)
