"""One host's Postgres, set up as docs/running/hosts.md says."""

import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import psycopg

from sandbox.demo import DemoError, servers
from sandbox.demo.children import Child, stop, wait_until
from sandbox.drill.hosts.network import Host

WAL_SENDER_TIMEOUT_S = 3


class Postgres:
    """A host's Postgres server. The drill queries it through its Unix socket, which a network cut does not affect."""

    def __init__(self, host: Host, folder: Path, stack: ExitStack) -> None:
        self._host, self._folder, self._stack = host, folder, stack
        self._data, self._sockets = folder / f"postgres-{host.name}", servers.socket_folder(stack)
        self._url = f"postgresql://kite@/postgres?host={self._sockets}&port=5432"

    def start_as_primary(self) -> None:
        servers.create_cluster(self._data)
        # Trust is safe here: only the drill's own namespaces can reach it.
        with (self._data / "pg_hba.conf").open("a") as rules:
            rules.write("host all kite samenet trust\nhost replication kite samenet trust\n")
        self._start()

    def start_as_standby_of(self, primary: "Postgres") -> None:
        self._data.mkdir(mode=0o700)
        path, options = servers.as_postgres_user(self._data)
        source = f"host={primary._host.address} port=5432 user=kite application_name={self._host.name}"
        command = [str(servers.programs() / "pg_basebackup"), "-D", path, "-d", source, "-R", "-c", "fast", "--no-sync"]
        with self._host.entered():
            result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        if result.returncode:
            raise DemoError(f"Postgres could not be copied for its standby: {result.stderr.strip()}")
        self._start()
        # Only once it is streaming, because Kite will not use a primary that lacks its standby.
        streaming = "SELECT FROM pg_stat_replication WHERE state = 'streaming'"
        wait_until(lambda: primary.ask(streaming), "the standby", [])
        primary.ask(f"ALTER SYSTEM SET synchronous_standby_names = '{self._host.name}'")
        primary.ask("SELECT pg_reload_conf()")
        wait_until(lambda: primary.ask(f"{streaming} AND sync_state = 'sync'"), "synchronous replication", [])

    def promote(self) -> None:
        if self.ask("SELECT pg_promote()") != [(True,)]:
            raise DemoError("The standby was not promoted.")

    def ask(self, statement: str) -> list[tuple[Any, ...]]:
        with psycopg.connect(self._url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return [] if cursor.description is None else cursor.fetchall()

    def _start(self) -> None:
        path, options = servers.as_postgres_user(self._data, self._sockets)
        chosen = {"listen_addresses": self._host.address, "wal_sender_timeout": f"{WAL_SENDER_TIMEOUT_S}s"}
        command = [str(servers.programs() / "postgres"), "-D", path, "-k", str(self._sockets), "-p", "5432"]
        command += [f"--{name}={value}" for name, value in (servers.POSTGRES_SETTINGS | chosen).items()]
        child = Child(self._data.name, command, self._folder, options, stop_signal=signal.SIGQUIT)
        self._stack.callback(stop, child)
        with self._host.entered():
            child.start()
        wait_until(lambda: servers.accepts_queries(self._url), "Postgres", [child])
