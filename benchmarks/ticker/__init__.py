"""The ticker on real sockets: packets per CPU-second beside NATS, Channels groups and a bare loop; then latency."""

import argparse
import json
import os
import resource
import secrets
import shutil
import sys
import tempfile
from pathlib import Path

import django
import uvloop
from cryptography.fernet import Fernet

from sandbox.demo import servers
from sandbox.demo.background import environment_for

PARTS = ("kite", "nats", "channels", "bare", "latency")
SPARE_FILES = 200


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="bench ticker", description=__doc__)
    parser.add_argument("--sockets", type=int, default=10_000)
    parser.add_argument("--latency-sockets", type=int, default=4000)
    parser.add_argument("--seconds", type=int, default=10, help="of each measurement")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args(argv)
    _allow_files(max(options.sockets, options.latency_sockets) + SPARE_FILES)
    nats = _nats_server() if "nats" in options.only else ""
    with tempfile.TemporaryDirectory(prefix="kite-bench-") as name:
        folder = Path(name)
        environment = environment_for(folder)
        os.environ.clear()
        os.environ.update(environment)
        with servers.running(folder) as running:
            os.environ.update(
                DJANGO_SETTINGS_MODULE="kite.settings",
                DATABASE_URL=running.database_url,
                REDIS_URL=running.redis_url,
                KITE_RUN_DIR=name,
                KITE_SECRET_KEY=secrets.token_urlsafe(50),
                KITE_WEB_URL="https://broker.example",
                KITE_TRUSTED_PROXIES="127.0.0.1",
                KITE_ENCRYPTION_KEYS=Fernet.generate_key().decode(),
            )
            django.setup()
            from benchmarks.ticker import runs  # noqa: PLC0415 - needs Django to know the servers

            plan = runs.Plan(folder, nats, options.sockets, options.latency_sockets, options.seconds, options.only)
            summary = uvloop.run(runs.measure(plan, runs.open_logins(max(plan.sockets, plan.latency_sockets))))
    print(json.dumps(summary))
    return 0


def _allow_files(count: int) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= most < count:
        sys.exit(f"This needs {count} open files, and `ulimit -Hn` is {most}. Raise it, or ask for fewer --sockets.")
    resource.setrlimit(resource.RLIMIT_NOFILE, (count if most < 0 else most, most))


def _nats_server() -> str:
    # Debian installs it in a folder that only root has on PATH.
    found = shutil.which("nats-server") or shutil.which("/usr/sbin/nats-server")
    return found or sys.exit("The baseline needs `nats-server` on PATH: install Debian's package of that name.")
