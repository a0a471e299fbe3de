"""uvicorn's HTTP/1.1, mended for clients that offer to switch to HTTP/2, or that stall."""

import asyncio
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class _DeclinesUpgrades(HttpToolsProtocol):
    """Answers a request with `Upgrade: h2c` as if it had no such header, as RFC 9110 allows.

    Java's default client and `curl --http2` send one. httptools then takes the body for the new
    protocol and drops it. So such a request's head is parsed again, without the header.
    """

    _head_to_repeat = b""

    def on_headers_complete(self) -> None:
        method = self.parser.get_method()
        if not self.parser.should_upgrade() or method == b"CONNECT":
            super().on_headers_complete()
            return
        start = b"%b %b HTTP/%b" % (method, self.url, self.parser.get_http_version().encode())
        headers = [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        self._head_to_repeat = b"\r\n".join([start, *headers, b"", b""])

    def on_message_complete(self) -> None:
        if not self._head_to_repeat:
            super().on_message_complete()

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        while self.parser is not None:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as upgrade:
                if not self._head_to_repeat:  # CONNECT, which no route takes
                    self.transport.close()
                    return
                data, self._head_to_repeat = self._head_to_repeat + data[upgrade.args[0] :], b""
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn's
            except httptools.HttpParserError:
                self.send_400_response("Invalid HTTP request received.")
                return


class Protocol(_DeclinesUpgrades):
    """Also closes a connection whose request takes too long to arrive, or never begins.

    uvicorn times only the wait between requests.
    """

    def __init__(self, request_timeout: float, **options: Any) -> None:
        super().__init__(**options)
        self._timeout = request_timeout
        self._waiting_since: float | None = self.loop.time()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._watcher.cancel()
        super().connection_lost(exc)

    def _watch(self) -> None:
        """One timer for the connection, since setting one for each request would cost far more."""
        waited = self.loop.time() - (self._waiting_since or self.loop.time())
        self._watcher = self.loop.call_later(self._timeout - waited, self._watch)
        if waited >= self._timeout:
            self.transport.abort()

    def data_received(self, data: bytes | memoryview) -> None:
        self._waiting_since = self._waiting_since or self.loop.time()
        super().data_received(data)

    def on_message_complete(self) -> None:
        if not self._head_to_repeat:
            self._waiting_since = None
        super().on_message_complete()
