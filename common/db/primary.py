"""Tracks which of DATABASE_URL's hosts is the primary. It detects a promotion, and never performs one.

libpq takes the first host that accepts writes, and stays with it. But an old primary goes on accepting them: its reads
are stale, and its commits wait for ever. So each process keeps asking every host, and drops its connections to one that
has lost its synchronous standby, or whose timeline another has left behind.
"""

import logging
import os
import threading
import time
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import psycopg

logger = logging.getLogger(__name__)

ASK_EVERY_S = 0.25
FIRST_ANSWERS_S = 5

Server = dict[str, Any]  # its host and port

# The server's timeline, or 0 if it cannot commit. A role without pg_read_all_stats sees standbys, but not their kind.
_TIMELINE = """
    SELECT CASE WHEN NOT pg_is_in_recovery() AND (
        current_setting('synchronous_standby_names') = ''
        OR EXISTS (SELECT FROM pg_stat_replication WHERE sync_state IS NULL OR sync_state IN ('sync', 'quorum'))
    ) THEN ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int ELSE 0 END
"""
# Connection parameters that Django adds for its own use.
_NOT_FOR_ASKING = ("context", "cursor_factory", "prepare_threshold", "target_session_attrs")


class Severable(Protocol):
    def sever(self) -> None: ...


class PrimaryMonitor:
    def __init__(self, parameters: dict[str, Any]) -> None:
        hosts, ports = parameters["host"].split(","), str(parameters.get("port", "")).split(",")
        ports *= len(hosts) if len(ports) == 1 else 1
        self._servers = [{"host": host, "port": port} for host, port in zip(hosts, ports, strict=True)]
        self._parameters = {name: value for name, value in parameters.items() if name not in _NOT_FOR_ASKING}
        self._parameters |= {"autocommit": True, "application_name": "kite lookout"}
        self._timelines: dict[int, int] = {}  # by server, as it last answered
        self._errors: dict[int, str] = {}  # the last error of each server that is not answering
        self._latest = 1
        self._connections: WeakKeyDictionary[Severable, int] = WeakKeyDictionary()
        self._changed = threading.Condition()
        for index in range(len(hosts)):
            threading.Thread(target=self._keep_polling, args=[index], name="lookout", daemon=True).start()

    def primary(self) -> Server:
        """Returns the current primary, or raises. Blocks only until every host has been tried once."""
        with self._changed:
            self._changed.wait_for(lambda: len(self._timelines) == len(self._servers), FIRST_ANSWERS_S)
            for index, server in enumerate(self._servers):
                self._timelines.setdefault(index, 0)
                if self._is_primary(index) and index not in self._errors:
                    return server
            otherwise = "a standby, a primary without its synchronous standby, or one that was replaced"
            reasons = (f"{each['host']}: {self._errors.get(at, otherwise)}" for at, each in enumerate(self._servers))
            raise psycopg.OperationalError(f"No host of DATABASE_URL can commit. {'; '.join(reasons)}")

    def tie(self, connection: Severable, server: Server) -> None:
        """Registers a connection to be severed once `server` is known not to be the primary."""
        with self._changed:
            self._connections[connection] = self._servers.index(server)
            self._sever_stale_connections()

    def _is_primary(self, index: int) -> bool:
        return self._timelines[index] == self._latest

    def _sever_stale_connections(self) -> None:
        for connection, index in list(self._connections.items()):
            if not self._is_primary(index):
                del self._connections[connection]
                connection.sever()

    def _keep_polling(self, index: int) -> None:
        while True:
            try:
                with psycopg.connect(**self._parameters | self._servers[index]) as connection:
                    while True:
                        ((timeline,),) = connection.execute(_TIMELINE).fetchall()
                        self._hear(index, timeline)
                        time.sleep(ASK_EVERY_S)
            except psycopg.Error as error:
                with self._changed:
                    self._timelines.setdefault(index, 0)
                    self._errors[index] = str(error).partition("\n")[0]
                    self._changed.notify_all()
            time.sleep(ASK_EVERY_S)

    def _hear(self, index: int, timeline: int) -> None:
        with self._changed:
            self._errors.pop(index, None)
            if (before := self._timelines.get(index)) == timeline:
                return
            self._timelines[index], self._latest = timeline, max(timeline, self._latest)
            if before is not None:
                state = "is the primary" if self._is_primary(index) else "cannot be used"
                logger.warning("Postgres on %s %s", self._servers[index]["host"], state)
            self._sever_stale_connections()
            self._changed.notify_all()


_monitors: dict[tuple[object, ...], PrimaryMonitor] = {}
_starting = threading.Lock()


def monitor_for(parameters: dict[str, Any]) -> PrimaryMonitor | None:
    """Returns this process's monitor, or None for a single host. A forked worker lacks its parent's threads."""
    if "," not in parameters.get("host", ""):
        return None
    key = os.getpid(), parameters["host"], parameters.get("port")
    with _starting:
        if key not in _monitors:
            _monitors[key] = PrimaryMonitor(parameters)
        return _monitors[key]
