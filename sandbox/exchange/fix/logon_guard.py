"""Decides who may reach QuickFIX.

QuickFIX's acceptor listens on every interface whatever its settings. It also acts on a Logon before it looks at the
caller's address or asks about the password, so a stranger's ResetSeqNumFlag would wipe a session's stored reports.
So the exchange accepts and checks each connection itself, and then slips it under a descriptor that QuickFIX holds.
"""

import asyncio
import contextlib
import logging
import os
import secrets
import socket
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from orders.gateway import fix
from orders.gateway.fix import MsgType, Tag
from sandbox.exchange.config import LOOPBACK, Session

logger = logging.getLogger(__name__)

LOGON_TIMEOUT_S = 5
MAX_LOGON_BYTES = 2048
MAX_WAITING = 64
_POLL_S = 0.005
_EVERY_INTERFACE = "0.0.0.0"  # noqa: S104


def _descriptor(matches: Callable[[socket.socket], bool]) -> int | None:
    for descriptor in [int(path.name) for path in Path("/dev/fd").iterdir()]:
        with contextlib.suppress(OSError):
            opened = socket.socket(fileno=descriptor)
            try:
                if opened.family == socket.AF_INET and matches(opened):
                    return descriptor
            finally:
                opened.detach()
    return None


def _substitute(descriptor: int, replacement: socket.socket) -> None:
    """Replaces a descriptor's socket, and shuts the old one down to wake QuickFIX's thread if it is waiting on it."""
    with socket.socket(fileno=os.dup(descriptor)) as old:
        os.dup2(replacement.fileno(), descriptor, inheritable=False)
        with contextlib.suppress(OSError):
            old.shutdown(socket.SHUT_RDWR)


def password_is_right(session: Session, logon: fix.Fields) -> bool:
    return secrets.compare_digest(logon.get(Tag.PASSWORD, "").encode(errors="replace"), session.password.encode())


class LogonGuard:
    def __init__(self, sessions: dict[str, Session], may_log_on: Callable[[str], bool]) -> None:
        self._sessions = sessions
        self._may_log_on = may_log_on
        self._inner = socket.create_server((LOOPBACK, 0))
        self._connections: dict[str, socket.socket] = {}

    def start_quickfix(self, start: Callable[[int], None]) -> None:
        """Calls `start` to make QuickFIX listen on a port, then at once replaces that socket with one on loopback."""
        with socket.socket() as spare:
            spare.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            spare.bind((LOOPBACK, 0))
            port = spare.getsockname()[1]
            start(port)
        descriptor = _descriptor(lambda opened: opened.getsockname() == (_EVERY_INTERFACE, port))
        if descriptor is None:
            raise OSError("QuickFIX's listening socket cannot be found.")
        # With a caller waiting, QuickFIX notices the new socket now, not after its next timeout.
        socket.create_connection(self._inner.getsockname()).close()
        _substitute(descriptor, self._inner)

    async def serve(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        waiting: set[asyncio.Task[None]] = set()
        async with asyncio.TaskGroup() as tasks:
            while True:
                connection, (host, _) = await asyncio.get_running_loop().sock_accept(listener)
                if host != LOOPBACK or len(waiting) >= MAX_WAITING:
                    logger.warning("Refused a FIX connection from %s", host)
                    connection.close()
                else:
                    task = tasks.create_task(self._admit(connection))
                    waiting.add(task)
                    task.add_done_callback(waiting.discard)

    def hang_up(self, comp_id: str) -> None:
        """Closes a session's connection. It is safe on any thread."""
        with contextlib.suppress(KeyError, OSError):
            self._connections[comp_id].shutdown(socket.SHUT_RDWR)

    @contextlib.contextmanager
    def corked(self) -> Iterator[None]:
        """On Linux, batches QuickFIX's separate writes within this block by TCP_CORK."""
        self._cork(True)
        try:
            yield
        finally:
            self._cork(False)

    def _cork(self, on: bool) -> None:
        if sys.platform == "linux":
            for connection in self._connections.values():
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, on)

    async def _admit(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError):
            async with asyncio.timeout(LOGON_TIMEOUT_S):
                logon = await _peek_at_message(connection)
                session = self._sessions.get(logon.get(Tag.SENDER_COMP_ID, ""))
                if logon.get(Tag.MSG_TYPE) != MsgType.LOGON or not session or not password_is_right(session, logon):
                    logger.warning("Refused a FIX connection: it did not log on with a known CompID and its password")
                elif self._may_log_on(session.comp_id):
                    await self._hand_over(connection)
                    if earlier := self._connections.get(session.comp_id):
                        earlier.close()
                    self._connections[session.comp_id] = connection.dup()

    async def _hand_over(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with socket.create_connection(self._inner.getsockname()) as stand_in:
            ends = stand_in.getpeername(), stand_in.getsockname()
            while (descriptor := _descriptor(lambda each: (each.getsockname(), each.getpeername()) == ends)) is None:  # noqa: ASYNC110
                await asyncio.sleep(_POLL_S)
            _substitute(descriptor, connection)


async def _peek_at_message(connection: socket.socket) -> fix.Fields:
    """The fields of the first message, which is left unread."""
    while True:
        with contextlib.suppress(BlockingIOError):
            data = connection.recv(MAX_LOGON_BYTES, socket.MSG_PEEK)
            message, checksum, _ = data.decode(errors="replace").partition(f"{fix.SOH}10=")
            if checksum or len(data) in (0, MAX_LOGON_BYTES):
                return fix.decode(message + fix.SOH) if checksum else {}
        await asyncio.sleep(_POLL_S)
