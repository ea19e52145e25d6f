"""A private Postgres and Redis on Unix sockets, installed from conda-forge on first use."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg

from common import conda
from sandbox.demo import DemoError
from sandbox.demo.children import Child, stop, wait_until

# A data folder opens only under the major version of Postgres that made it.
PACKAGES = ("postgresql 17.*", "redis-server 8.*")
INSTALLATION = "postgres17-redis8"
POSTGRES_SETTINGS = {
    "max_connections": 200,
    "shared_buffers": "256MB",
    "min_wal_size": "512MB",
    "max_wal_size": "2GB",
    "jit": "off",
    # It shares its cores with the order path, so its housekeeping must be light.
    "default_statistics_target": 10,
    "autovacuum_max_workers": 1,
    "autovacuum_vacuum_cost_delay": "20ms",
}


@dataclass(frozen=True)
class Servers:
    database_url: str
    redis_url: str
    children: list[Child]


@contextmanager
def running(folder: Path) -> Iterator[Servers]:
    """Yields the servers that DATABASE_URL and REDIS_URL name, starting a private one in `folder` for each unset."""
    with ExitStack() as stack:
        children: list[Child] = []
        try:
            database_url = os.environ.get("DATABASE_URL") or _start_postgres(folder, stack, children)
            redis_url = os.environ.get("REDIS_URL") or _start_redis(folder, stack, children)
            yield Servers(database_url, redis_url, children)
        finally:
            stop(*children)


def socket_folder(stack: ExitStack) -> Path:
    """A temporary folder for Unix sockets. Their paths are limited to 107 bytes, so it is always under /tmp."""
    return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kite-", dir="/tmp")))


def _start_postgres(folder: Path, stack: ExitStack, children: list[Child]) -> str:
    data, sockets = folder / "postgres", socket_folder(stack)
    if not data.exists():
        create_cluster(data)
    path, options = as_postgres_user(data, sockets)
    command = [str(programs() / "postgres"), "-D", path, "-k", str(sockets), "-p", "5432", "-c", "listen_addresses="]
    command += [f"--{name}={value}" for name, value in POSTGRES_SETTINGS.items()]
    children.append(child := Child("postgres", command, folder, options, stop_signal=signal.SIGINT))
    child.start()
    url = f"postgresql://kite@/postgres?host={sockets}&port=5432"
    wait_until(lambda: accepts_queries(url), "Postgres", [child])
    return url


def create_cluster(data: Path) -> None:
    unfinished = data.with_suffix(".new")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(mode=0o700)
    path, options = as_postgres_user(unfinished)
    # Trust is safe here: the only way in is a socket in a folder that no other user can enter.
    command = [str(programs() / "initdb"), "-D", path, "-U", "kite", "-A", "trust", "-E", "UTF8", "--locale=C"]
    command.append("--wal-segsize=4")  # a commit waits while a new segment is filled with zeros
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if result.returncode:
        raise DemoError(f"Postgres could not create its data folder: {' '.join(result.stderr.split())}")
    unfinished.rename(data)


def as_postgres_user(data: Path, *others: Path) -> tuple[str, dict[str, Any]]:
    """The data folder's path as Postgres will see it, and the `Popen` options with which to start Postgres."""
    if os.geteuid() != 0:
        return str(data), {}
    # Postgres refuses to run as root. Going through its working directory lets `nobody` reach the data
    # without our opening up the folders above it.
    user = pwd.getpwnam("nobody")
    for path in (data, *others):
        os.chown(path, user.pw_uid, user.pw_gid)
    return "/proc/self/cwd", {"cwd": data, "user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def accepts_queries(url: str) -> bool:
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True


def _start_redis(folder: Path, stack: ExitStack, children: list[Child]) -> str:
    path = socket_folder(stack) / "redis.sock"
    command = [str(programs() / "redis-server"), "--port", "0", "--unixsocket", str(path), "--save", ""]
    children.append(child := Child("redis", command, folder, {"cwd": path.parent}))
    child.start()

    def is_listening() -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(path)) == 0

    wait_until(is_listening, "Redis", [child])
    return f"unix://{path}"


def programs() -> Path:
    try:
        return conda.installed(INSTALLATION, PACKAGES, what="Postgres and Redis") / "bin"
    except conda.InstallError as error:
        raise DemoError(f"{error}; set DATABASE_URL and REDIS_URL to use your own.") from error
