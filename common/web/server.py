"""uvicorn's HTTP protocol, made to send a hot route's reply in one piece and to decline HTTP/2 properly."""

import asyncio
import re
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from common.web.hot import JSON_HEADER
from common.web.sockets import DirectSocket

# Only a hot route's head ends like this, and its body always follows at once.
_HOT_HEAD_ENDS = b"%s: %s\r\n\r\n" % JSON_HEADER
_H2C_OFFER = re.compile(rb"\r\nupgrade: h2c\r\n", re.IGNORECASE)


class _Coalescing:
    """uvicorn writes head and body separately, which costs a second system call and wakes the client twice."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head = b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if data.startswith(b"HTTP/1.1 200") and data.endswith(_HOT_HEAD_ENDS) and not self._head:
            self._head = data
        else:
            self._transport.write(self._head + data)
            self._head = b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class Protocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._plain, self.transport = transport, _Coalescing(transport)  # type: ignore[assignment]

    def data_received(self, data: bytes) -> None:
        # Java's client and `curl --http2` offer HTTP/2, and the parser would drop the body of a request that does.
        super().data_received(_H2C_OFFER.sub(rb"\r\nIgnored: h2c\r\n", data) if b" h2c\r\n" in data else data)

    def handle_websocket_upgrade(self) -> None:
        self.transport, self.ws_protocol_class = self._plain, DirectSocket
        super().handle_websocket_upgrade()
