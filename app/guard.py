"""Decides who may call: holders of a key or, with no key, anything but a foreign web page."""

import re
from collections.abc import Mapping
from hmac import compare_digest

from app.config import Config
from app.problems import ProblemError

_CHALLENGE = {"www-authenticate": "Bearer"}

# A page can rebind only a DNS name that it owns to this machine. It cannot own an address,
# a name without a dot, or a name under `localhost`.
_UNOWNABLE_HOST = re.compile(rb"(\d+(\.\d+){3}|\[[\da-f:.]+\]|[\w-]*|[\w.-]+\.localhost)(:\d+)?")
# What the read key may call. A / in an id is still encoded here, as it is for the router.
_FOR_READERS = re.compile(
    r"(GET|HEAD) /(users/[^/]+/recommendations|(users|items)/[^/]+/similar|trending|latest|metrics)"
    r"|POST /recommendations(/batch)?"
)


class Guard:
    def __init__(self, config: Config) -> None:
        self._key = config.api_key.encode() if config.api_key else None
        self._read_key = config.read_key.encode() if config.read_key else None
        self._hosts = {host.lower().encode() for host in config.allowed_hosts}

    def check(self, headers: Mapping[bytes, bytes], method: str, path: str, is_page: bool) -> None:
        if self._key:
            scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
            key = key.strip() if scheme.lower() == b"bearer" else b""
            if compare_digest(key, self._key):
                return
            if not (self._read_key and compare_digest(key, self._read_key)):
                raise ProblemError(
                    401, "Send the API key as `Authorization: Bearer <key>`.", _CHALLENGE
                )
            if not _FOR_READERS.fullmatch(f"{method} {path}"):
                raise ProblemError(403, "The read key only gets lists and metrics.")
            return
        host = headers.get(b"host", b"").lower()
        if not _UNOWNABLE_HOST.fullmatch(host) and host.partition(b":")[0] not in self._hosts:
            raise ProblemError(403, "Without an API key, this host name needs --allowed-host.")
        origin = headers.get(b"origin")
        foreign = origin is not None and origin.partition(b"://")[2].lower() != host
        foreign |= headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
        if foreign and not is_page:  # a link to a page that holds no data does no harm
            raise ProblemError(403, "Without an API key, other sites' pages may not call this.")
