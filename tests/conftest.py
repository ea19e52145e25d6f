"""Every test run gets a real Postgres and Redis, before Django reads its settings."""

import os
import secrets
import tempfile
from contextlib import ExitStack
from pathlib import Path

import django
import pytest
from cryptography.fernet import Fernet
from django.db import connection
from hypothesis import settings as hypothesis_settings

from benchmarks import official_client
from sandbox.demo import servers
from tests.browser import browser  # noqa: F401 - a fixture

TESTS = Path(__file__).resolve().parent
SHARED = TESTS.parents[1] / "shared"
# A worker takes a folder or one of these files whole, so that its demo starts once. The longest are handed out first.
LONGEST = [
    "stack",
    "driven",
    "driven/test_end_of_day.py",
    "driven/test_fail_closed.py",
    "stack/terminal",
    "conformance",
    "sandbox/backtest",
    "hosts",
    "stepped",
    "stack/test_recovery.py",
    "stack/test_back_office.py",
    "stack/test_roles.py",
    "sandbox/exchange",
    "streaming",
    "marketdata",
]

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_configure(config):
    if getattr(config.option, "numprocesses", None) and not hasattr(config, "workerinput"):
        return  # each of pytest-xdist's workers has servers of its own
    stack = ExitStack()
    config.add_cleanup(stack.close)
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kite-tests-")))
    running = stack.enter_context(servers.running(folder))
    os.environ.update(
        DJANGO_SETTINGS_MODULE="kite.settings",
        DATABASE_URL=running.database_url,
        REDIS_URL=running.redis_url,
        KITE_DATA_DIR=str(folder),
        KITE_RUN_DIR=str(servers.socket_folder(stack)),
        KITE_NAMESPACE=f"test{secrets.token_hex(4)}",
        KITE_SECRET_KEY=secrets.token_urlsafe(50),
        KITE_ENCRYPTION_KEYS=Fernet.generate_key().decode(),
        KITE_SANDBOX="1",
    )
    django.setup()


def group_of(item):
    path = item.path.resolve().relative_to(TESTS)
    return str(path if str(path) in LONGEST else path.parent)


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.xdist_group(group_of(item)))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: LONGEST.index(group) if (group := group_of(item)) in LONGEST else len(LONGEST))


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    yield
    # Worker threads keep their connections, which would stop the test database from being dropped.
    with django_db_blocker.unblock(), connection.cursor() as cursor:
        cursor.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )


@pytest.fixture
def fresh_redis(settings):
    """An empty corner of Redis."""
    settings.NAMESPACE = f"test{secrets.token_hex(4)}"


@pytest.fixture(scope="session")
def shared():
    """Finds other people's sample files, which the project may not ship."""

    def find(name):
        if not (SHARED / name).exists():
            pytest.skip(f"{name} is not beside this checkout")
        return SHARED / name

    return find


@pytest.fixture(scope="session")
def official_python():
    return official_client.python()
