"""Replies, and errors as RFC 9457 problem documents."""

from http import HTTPStatus
from typing import NamedTuple

import orjson
from pydantic import ValidationError

PROBLEM_TYPE = "application/problem+json"

Headers = tuple[tuple[bytes, bytes], ...]


class Reply(NamedTuple):
    status: int
    body: bytes = b""
    content_type: bytes = b"application/json"
    headers: Headers = ()


NO_CONTENT = Reply(204)


def json_reply(content: object, status: int = 200) -> Reply:
    return Reply(status, orjson.dumps(content))


class ProblemError(Exception):
    def __init__(self, status: int, detail: str, headers: Headers = ()) -> None:
        self.status, self.detail, self.headers = status, detail, headers

    def document(self) -> dict[str, object]:
        title = HTTPStatus(self.status).phrase
        return {"type": "about:blank", "title": title, "status": self.status, "detail": self.detail}

    def reply(self) -> Reply:
        return Reply(
            self.status, orjson.dumps(self.document()), PROBLEM_TYPE.encode(), self.headers
        )


def invalid(error: ValidationError, where: str) -> ProblemError:
    """Names the first few faults, such as `body.friends.2: Input should be a valid string`."""
    faults = error.errors(include_url=False, include_context=False, include_input=False)[:5]
    causes = (f"{'.'.join(map(str, (where, *f['loc'])))[:100]}: {f['msg']}" for f in faults)
    return ProblemError(422, "; ".join(causes))


def unknown_user(user: str) -> ProblemError:
    return ProblemError(404, f"There is no user {user!r}. Create one with POST /users.")
