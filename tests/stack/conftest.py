import os
import secrets
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from sandbox.demo.background import started
from tests.stack.support import open_accounts

OFFICIAL = Path(__file__).parent / "official"


@contextmanager
def database_of_its_own():
    server, name = os.environ["DATABASE_URL"], f"kite_test_{secrets.token_hex(4)}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    """One still demo for the tests that leave it whole. It is given this run's servers, as a user's might be."""
    with database_of_its_own() as url:
        servers = {"DATABASE_URL": url, "REDIS_URL": os.environ["REDIS_URL"]}
        with started(tmp_path_factory.mktemp("demo"), "--still", variables=servers) as stack:
            yield stack


@pytest.fixture(scope="package")
def unused_traders(stack):
    return open_accounts(stack, "TC", 100)


@pytest.fixture
def new_trader(unused_traders):
    """Makes clients with ₹1,00,000 and 100 INFY, and clears their orders from the book afterwards."""
    used = []

    def new():
        used.append(unused_traders.pop())
        return used[-1]

    yield new
    for trader in used:
        trader.cancel_all()


@pytest.fixture
def trader(new_trader):
    return new_trader()


@pytest.fixture
def other(new_trader):
    return new_trader()


@pytest.fixture(scope="session")
def official_python():
    """kiteconnect pins an autobahn that Daphne cannot use, so it has an environment of its own."""
    folder, requirements = Path(sys.prefix) / "official-client", OFFICIAL / "requirements.txt"
    python, stamp = folder / "bin" / "python", folder / "installed.txt"
    if not stamp.exists() or stamp.read_text() != requirements.read_text():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "--no-deps", "-r", requirements], check=True)
        stamp.write_text(requirements.read_text())
    return python
