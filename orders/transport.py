"""Connects to an RMS: by its Unix socket from its own host, and by mutual TLS from any other.

An owner's address is `PATH`, or `HOST:PORT PATH` where KITE_RMS_HOST is set. The path is new for each takeover, which
is how callers notice a new owner.
"""

import asyncio
import contextlib
import logging
import os
import secrets
import ssl
from collections.abc import AsyncIterator, Callable
from ipaddress import ip_address
from typing import Any, Generic

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from common.ipc.keepalive import SILENCE_S
from common.ipc.link import AnyLink, Link, connect, host_and_port, listen

logger = logging.getLogger(__name__)

# Short of the time in which a gateway can be replaced, so that none attaches after its successor.
DIAL_TIMEOUT_S = 2
REFUSED_PAUSE_S = 1


@contextlib.asynccontextmanager
async def listening(new_link: Callable[[], Link[Any]]) -> AsyncIterator[str]:
    """Listens for callers, and yields the address. Only an authenticated caller is given a link."""
    path = settings.RUN_DIR / f"rms-{os.getpid()}-{secrets.token_hex(3)}.sock"
    with contextlib.ExitStack() as stack:
        stack.callback(path.unlink, missing_ok=True)
        stack.callback((await listen(str(path), new_link)).close)
        if not settings.RMS_HOST:
            yield str(path)
            return
        server = await asyncio.get_running_loop().create_server(
            lambda: _AfterHandshake(new_link),
            settings.RMS_HOST,
            settings.RMS_PORT,
            ssl=_tls(is_server=True),
            ssl_handshake_timeout=SILENCE_S,
        )
        stack.callback(server.close)
        bound, port, *_ = server.sockets[0].getsockname()
        if ip_address(bound).is_unspecified:
            raise ImproperlyConfigured("KITE_RMS_HOST must be this host's own address, by which others can reach it.")
        yield f"{settings.RMS_HOST}:{port} {path}"


class _AfterHandshake(asyncio.Protocol):
    """Makes the link only after the TLS handshake. asyncio makes a protocol earlier, as it accepts the connection."""

    def __init__(self, new_link: Callable[[], Link[Any]]) -> None:
        self._new_link = new_link

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.set_protocol(link := self._new_link())
        link.connection_made(transport)


class Dial(Generic[AnyLink]):
    """Opens a link in the background, so that an owner whose host has vanished holds up nobody else."""

    def __init__(self, address: str, link: AnyLink) -> None:
        self.link = link
        self.opening = asyncio.create_task(self._open(address))

    @property
    def is_over(self) -> bool:
        return self.opening.done() and not self.link.is_open

    def close(self) -> None:
        self.opening.cancel()
        self.link.close()

    async def _open(self, address: str) -> None:
        endpoint, path = ("", address) if address.startswith("/") else address.split(" ", 1)
        is_here = not endpoint or host_and_port(endpoint)[0] == settings.RMS_HOST
        tls = None if is_here else _tls(is_server=False)
        try:
            async with asyncio.timeout(DIAL_TIMEOUT_S):
                await connect(path if is_here else endpoint, self.link, tls)
        except ssl.SSLCertVerificationError:
            logger.error("The RMS at %s does not have this host's KITE_SECRET_KEY.", endpoint)
            await asyncio.sleep(REFUSED_PAUSE_S)
        except OSError:
            pass


def _tls(*, is_server: bool) -> ssl.SSLContext:
    from common.ipc import tls  # noqa: PLC0415 - slow to import, and one host has no use for it

    return tls.context(settings.SECRET_KEY, is_server=is_server)
