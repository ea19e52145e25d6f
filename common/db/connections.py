"""Connections that go to the primary, and never report a commit that its synchronous standby may lack.

If the wait for the standby is cancelled, Postgres only warns, and reports success. Here that is a lost connection,
which every caller already takes for a commit in doubt.
"""

import asyncio
import contextlib
import os
import socket
from typing import Any, Self

import psycopg
from psycopg.errors import Diagnostic

from common.db import primary


class _Watched(psycopg.BaseConnection[Any]):
    def _watch(self) -> None:
        self._socket = self.fileno(), os.fstat(self.fileno()).st_ino
        self._warnings = warnings = list[str | None]()

        def hear(notice: Diagnostic) -> None:
            if notice.source_function == "SyncRepWaitForLSN" and notice.severity_nonlocalized == "WARNING":
                warnings.append(notice.message_primary)

        self.add_notice_handler(hear)

    def _raise_if_commit_in_doubt(self) -> None:
        if self._warnings:
            self.pgconn.finish()
            raise psycopg.OperationalError(f"This commit may not survive a promotion: {self._warnings[0]}")

    def sever(self) -> None:
        """Shuts the socket from any thread, so waiters fail at once. It sends no cancel, so no commit shows early."""
        number, inode = self._socket
        with contextlib.suppress(OSError), socket.fromfd(number, socket.AF_INET, socket.SOCK_STREAM) as copy:
            if os.fstat(copy.fileno()).st_ino == inode:  # a closed descriptor's number may have been reused
                copy.shutdown(socket.SHUT_RDWR)


class Connection(_Watched, psycopg.Connection[Any]):
    @classmethod
    def to_primary(cls, parameters: dict[str, Any]) -> Self:
        lookout = primary.monitor_for(parameters)
        server = lookout.primary() if lookout else {}
        connection = cls.connect(**parameters | server)
        connection._watch()
        if lookout:
            lookout.tie(connection, server)
        return connection

    def wait(self, *args: Any, **kwargs: Any) -> Any:
        result = super().wait(*args, **kwargs)
        self._raise_if_commit_in_doubt()
        return result


class AsyncConnection(_Watched, psycopg.AsyncConnection[Any]):
    @classmethod
    async def to_primary(cls, parameters: dict[str, Any]) -> Self:
        lookout = primary.monitor_for(parameters)
        server = await asyncio.to_thread(lookout.primary) if lookout else {}
        connection = await cls.connect(**parameters | server)
        connection._watch()
        if lookout:
            lookout.tie(connection, server)
        return connection

    async def wait(self, *args: Any, **kwargs: Any) -> Any:
        result = await super().wait(*args, **kwargs)
        self._raise_if_commit_in_doubt()
        return result
