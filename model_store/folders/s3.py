"""The calls to S3, each with a time limit, and with errors that are safe to print."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import S3Store

from common.errors import BucketError, BucketRefusedError, InputError

_PART_BYTES = 64 * 2**20  # larger files are uploaded in parts
_REFUSALS = r"AccessDenied|NoSuchBucket|InvalidAccessKeyId|SignatureDoesNotMatch|status 40[13]"
_CAUSES = {  # by the first of these that the library's message holds
    r"latest/api/token": "no credentials were found; see AWS_ACCESS_KEY_ID",
    r"Received redirect": "it is in another region; see AWS_REGION",
    r"<Code>(\w+)</Code>": r"it answered \1",
    r"status code: (\d{3})": r"it answered with status \1",
    r"TimedOut|Timeout": "it did not answer in time",
    r"InvalidCertificate": "its TLS certificate is not trusted",
    r"dns error": "its host name is unknown; see AWS_ENDPOINT_URL",
    r"ConnectionRefused": "the connection was refused",
    r"HTTP error": "the connection failed",
}
# The library crashes on any other value, at its first request.
_VARIABLES = {
    r"AWS_ENDPOINT(_URL(_S3)?)?": (r"https?://[\w.:\[\]/-]+", "a URL such as https://HOST:PORT"),
    r"AWS_(ACCESS_KEY_ID|SESSION_TOKEN|(DEFAULT_)?REGION)": (
        r"[!-~]*",
        "free of spaces and line ends",
    ),
}


class Object(NamedTuple):
    content: bytes
    tag: str | None  # the ETag, which changes with the content


class Objects:
    """Those under one prefix of a bucket. Keys are relative to it."""

    def __init__(self, bucket: str, prefix: str) -> None:
        self.location = f"s3://{bucket}/{prefix}".rstrip("/")
        _check_variables()
        store = partial(
            S3Store,
            bucket,
            prefix=prefix or None,
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=8)},
        )
        # Plain HTTP is used only where AWS_ENDPOINT_URL asks for it.
        with self._explained("use"):
            self._quick = store(client_options={"allow_http": True, "timeout": "5s"})
            # A server may queue these. SeaweedFS waits 2 s or more after each that collides.
            self._conditional = store(client_options={"allow_http": True, "timeout": "25s"})
            self._uploads = store(client_options={"allow_http": True, "timeout": "5m"})
            self._downloads = store(
                client_options={"allow_http": True, "timeout": "1d", "read_timeout": "10s"}
            )

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except (BaseError, FileNotFoundError, ValueError) as error:
            cause = _cause(error)
            kind = BucketRefusedError if re.search(_REFUSALS, cause) else BucketError
            raise kind(f"cannot {action} {self.location}: {cause}") from None

    def get(self, key: str) -> Object | None:
        with self._explained("read"):
            try:
                reply = self._quick.get(key)
            except FileNotFoundError as error:
                if "NoSuchBucket" in str(error):
                    raise
                return None
            tag = reply.meta["e_tag"]
            return Object(bytes(reply.bytes()), tag)

    def has(self, key: str) -> bool:
        with self._explained("read"), suppress(FileNotFoundError):
            return bool(self._quick.head(key))
        return False

    def folders(self) -> list[str]:
        with self._explained("list"):
            return sorted(self._quick.list_with_delimiter()["common_prefixes"])

    def files(self, folder: str | None) -> dict[str, datetime]:
        """When each was written, by its name."""
        with self._explained("list"):
            found = self._quick.list_with_delimiter(folder)["objects"]
        return {PurePosixPath(file["path"]).name: file["last_modified"] for file in found}

    def put(self, key: str, content: bytes) -> None:
        with self._explained("write to"):
            self._uploads.put(key, content)

    def replace(self, key: str, old: Object | None, content: bytes) -> Object | None:
        """A conditional write. Returns None if the key no longer holds `old`."""
        with self._explained("write to"), suppress(AlreadyExistsError, PreconditionError):
            done = self._conditional.put(key, content, mode={"e_tag": old.tag} if old else "create")
            return Object(content, done["e_tag"])
        found = self.get(key)  # a write whose reply was lost is sent again, and meets itself
        return found if found and found.content == content else None

    def delete(self, keys: list[str]) -> None:
        with self._explained("delete from"):
            self._quick.delete(keys)

    def upload(self, path: Path, key: str) -> None:
        with self._explained("write to"):
            self._uploads.put(key, path, chunk_size=_PART_BYTES, max_concurrency=4)

    def download(self, key: str, path: Path) -> None:
        with path.open("wb") as file, self._explained("read"):
            for chunk in self._downloads.get(key).stream(2**20):
                file.write(chunk)


def _check_variables() -> None:
    for names, (valid, description) in _VARIABLES.items():
        for name, value in os.environ.items():
            if re.fullmatch(names, name) and not re.fullmatch(valid, value, re.ASCII):
                raise InputError(f"{name} must be {description}")


def _cause(error: Exception) -> str:
    """Never the error's own text, where a server may have echoed the request and its token."""
    for sign, cause in _CAUSES.items():
        if found := re.search(sign, str(error)):
            return found.expand(cause)
    return f"{type(error).__name__}; see the AWS_* variables"
