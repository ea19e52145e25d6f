"""Real servers of this test's own, whose synchronous standby never comes."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from common.db.connections import AsyncConnection, Connection
from sandbox.demo import servers
from sandbox.demo.children import stop, wait_until

WAITERS = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    children = []
    with ExitStack() as stack:
        url = servers._start_postgres(tmp_path_factory.mktemp("primary"), stack, children)
        stack.callback(stop, *children)
        yield conninfo_to_dict(url) | {"autocommit": True}


@pytest.fixture
def admin(server):
    with psycopg.connect(**server) as admin:
        admin.execute("CREATE TABLE IF NOT EXISTS fills (n int); TRUNCATE fills")
        yield admin
        await_standby(admin, "")


def await_standby(admin, name):
    admin.execute(f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
    admin.execute("SELECT pg_reload_conf()")
    wait_until(lambda: admin.execute("SHOW synchronous_standby_names").fetchone() == (name,), "the reload", [])
    admin.execute("CHECKPOINT")  # it is the checkpointer that tells commits to wait


def commit_alone(server):
    Connection.to_primary(server).execute("INSERT INTO fills VALUES (1)")


def commit_a_transaction(server):
    with Connection.to_primary(server) as connection, connection.transaction():
        connection.execute("INSERT INTO fills VALUES (1)")


def commit_from_a_loop(server):
    async def commit():
        await (await AsyncConnection.to_primary(server)).execute("INSERT INTO fills VALUES (1)")

    asyncio.run(commit())


@pytest.mark.parametrize("commit", [commit_alone, commit_a_transaction, commit_from_a_loop])
def test_a_cancelled_wait_for_the_standby_is_no_commit(server, admin, commit):
    await_standby(admin, "absent")
    with ThreadPoolExecutor() as threads:
        committing = threads.submit(commit, server)
        wait_until(lambda: admin.execute(f"SELECT pg_cancel_backend(pid) {WAITERS}").rowcount, "the commit", [])
        with pytest.raises(psycopg.OperationalError, match="may not survive a promotion"):
            committing.result()


def test_a_severed_commit_fails_and_stays_unseen(server, admin):
    await_standby(admin, "absent")
    connection = Connection.to_primary(server)
    with ThreadPoolExecutor() as threads:
        committing = threads.submit(connection.execute, "INSERT INTO fills VALUES (1)")
        wait_until(lambda: admin.execute(f"SELECT {WAITERS}").rowcount, "the commit", [])
        connection.sever()
        with pytest.raises(psycopg.OperationalError):
            committing.result()
    assert not admin.execute("SELECT FROM fills").rowcount


def test_of_several_hosts_one_is_used_only_while_it_can_commit(server, admin, tmp_path):
    both = server | {"host": f"{tmp_path},{server['host']}"}

    def works(action):
        try:
            return action()
        except psycopg.OperationalError:
            return None

    connection = Connection.to_primary(both)
    await_standby(admin, "absent")
    wait_until(lambda: not works(lambda: connection.execute("SELECT")), "the connection to be dropped", [])
    with pytest.raises(psycopg.OperationalError, match="No host of DATABASE_URL can commit"):
        Connection.to_primary(both)
    await_standby(admin, "")
    wait_until(lambda: works(lambda: Connection.to_primary(both)), "the primary", [])
