"""Times the baseline on the same Postgres, with the same requests."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence

import psycopg

from sandbox.demo import ports
from sandbox.load import Load

WORKERS = 3
CONNECTIONS = (3, 6, 24)


async def best_rate(
    database_url: str, authorizations: Sequence[str], requests: Iterator[bytes], seconds: float
) -> float:
    """Flat out, with no limit on latency, at whichever number of connections suits it best."""
    (port,) = ports.pick(1)
    url = f"http://127.0.0.1:{port}"
    with _server(database_url, authorizations, port) as server:
        try:
            _wait_for(port)
            await Load(url, WORKERS).flat_out(requests, 2)
            rates = []
            for connections in CONNECTIONS:
                result = await Load(url, connections).flat_out(requests, seconds)
                if result.failed:
                    raise RuntimeError(f"The baseline failed {result.failed} requests.")
                rates.append(result.sent / result.seconds)
                print(f"baseline, {connections:2} connections: {rates[-1]:6.0f} orders/s", flush=True)
            return max(rates)
        finally:
            server.terminate()


def _server(database_url: str, authorizations: Sequence[str], port: int) -> subprocess.Popen[bytes]:
    environment = os.environ | {"DJANGO_SETTINGS_MODULE": "benchmarks.baseline.settings", "DATABASE_URL": database_url}
    subprocess.run([sys.executable, "-m", "django", "migrate", "--run-syncdb", "-v0"], env=environment, check=True)
    with psycopg.connect(database_url) as connection:
        connection.execute(
            "INSERT INTO baseline_account (token, cash_paise, blocked_paise) SELECT unnest(%s::text[]), 1e15, 0",
            [list(authorizations)],
        )
        connection.execute("ANALYZE baseline_account")
    command = [sys.executable, "-m", "gunicorn", f"--workers={WORKERS}", f"--bind=127.0.0.1:{port}", "--preload"]
    command += ["--log-level=warning", "django.core.wsgi:get_wsgi_application()"]
    return subprocess.Popen(command, env=environment)


def _wait_for(port: int) -> None:
    for _ in range(200):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise RuntimeError("The baseline did not start.")
