"""Sends HTTP POSTs to URLs that clients chose.

requests-hardened vets each address. aiohttp sends, because the timeouts of `requests` start again with each byte
received, so a receiver could hold on for as long as it liked.
"""

import asyncio
import atexit
import errno
import socket
import threading
from collections.abc import Coroutine, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import aiohttp
from requests_hardened.ip_filter import InvalidIPAddress, filter_host  # type: ignore[import-untyped]

from common.outbox.batches import DeliveryError

Result = TypeVar("Result")

TIMEOUT_S = 5
# A connection is reused only if its response ends, and the body often comes just after the headers.
BODY_WAIT_S = 0.05
LOOKUPS_AT_ONCE = 64


class Poster:
    """An HTTP client that keeps its connections open, on an event loop of its own."""

    def __init__(self, *, allow_loopback: bool) -> None:
        self._allow_loopback = allow_loopback
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(LOOKUPS_AT_ONCE, "lookups"))
        threading.Thread(target=self._loop.run_forever, name="poster", daemon=True).start()
        self._session = self.start(self._open()).result()
        atexit.register(lambda: self.start(self._session.close()).result())

    def start(self, posting: Coroutine[Any, Any, Result]) -> Future[Result]:
        return asyncio.run_coroutine_threadsafe(posting, self._loop)

    async def post(self, url: str, body: bytes, headers: Mapping[str, str]) -> None:
        """Posts `body`; run it through `start`. Raises DeliveryError unless a public address answers 2xx in time."""
        try:
            async with asyncio.timeout(TIMEOUT_S):
                try:
                    status = await self._send(url, body, headers)
                except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError):
                    # The receiver may have closed an idle connection just as we used it.
                    status = await self._send(url, body, headers)
        except TimeoutError:
            raise DeliveryError(f"No answer in {TIMEOUT_S} seconds.") from None
        except (aiohttp.ClientError, ValueError) as error:
            raise DeliveryError(str(error)) from None
        if not 200 <= status < 300:
            raise DeliveryError(f"The answer was HTTP {status}.")

    async def _send(self, url: str, body: bytes, headers: Mapping[str, str]) -> int:
        async with self._session.post(url, data=body, headers=headers, allow_redirects=False) as response:
            if not response.content.is_eof():
                with suppress(TimeoutError, aiohttp.ClientError):
                    await asyncio.wait_for(response.content.wait_eof(), BODY_WAIT_S)
            return response.status

    async def _open(self) -> aiohttp.ClientSession:
        """Creates the session, with no proxy and no cookies, since apps may share a host."""
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, socket_factory=self._socket_for),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
        )

    def _socket_for(self, found: aiohttp.AddrInfoType) -> socket.socket:
        """Creates each connection's socket, after checking that the resolved address is public."""
        family, kind, protocol, _, (address, port, *_) = found
        try:
            filter_host(address, port, allow_loopback=self._allow_loopback)
        except InvalidIPAddress:
            raise OSError(errno.EACCES, f"{address} is not a public address") from None
        return socket.socket(family, kind, protocol)


poster = cache(Poster)
