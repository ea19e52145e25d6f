"""Django's Postgres backend, with TCP keepalives and failover to the current primary."""

from typing import Any

from django.db.backends.postgresql import base
from psycopg import IsolationLevel

from common.db import lookups  # noqa: F401 - registers them
from common.db.connections import Connection
from common.ipc.keepalive import PROBE_S, SILENCE_S

# DATABASE_URL can override any of these. On a Unix socket only the first has an effect.
_LIBPQ = {
    "connect_timeout": 10,
    "keepalives_idle": PROBE_S,
    "keepalives_interval": PROBE_S,
    "keepalives_count": SILENCE_S,
    "tcp_user_timeout": SILENCE_S * 1000,
}
# Otherwise a vanished host's sessions would keep their locks for two hours. The server's timeout is longer than the
# client's, because it also ends a client that leaves a large result unread for so long.
_SERVER = f"-c tcp_keepalives_idle={SILENCE_S} -c tcp_keepalives_interval={PROBE_S} -c tcp_user_timeout=10s"


class DatabaseWrapper(base.DatabaseWrapper):
    def get_connection_params(self) -> dict[str, Any]:
        given = super().get_connection_params()
        return _LIBPQ | given | {"options": f"{_SERVER} {given.get('options', '')}"}

    def get_new_connection(self, conn_params: dict[str, Any]) -> Connection:
        self.isolation_level = IsolationLevel.READ_COMMITTED
        return Connection.to_primary(conn_params)
