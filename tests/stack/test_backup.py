import os
import subprocess
from pathlib import Path

import psycopg

from sandbox.demo import servers
from tests.stack.support import database, database_of_its_own, setting

DEPLOY = Path(__file__).parents[2] / "deploy"
TABLES = ("orders_order", "orders_orderevent", "orders_trade", "ledger_balance", "accounts_client")
RULES = (
    "SELECT (SELECT count(*) FROM pg_trigger), (SELECT count(*) FROM pg_constraint), (SELECT count(*) FROM pg_indexes)"
)


def script(name, backup, database_url, files):
    variables = {"DATABASE_URL": database_url, "KITE_FILES_DIR": str(files)}
    variables["PATH"] = f"{servers.programs()}:{os.environ['PATH']}"
    return subprocess.run([DEPLOY / name, backup], env=variables, capture_output=True, text=True, check=False)


def rows(connection, client_id):
    owner = {
        "accounts_client": "id = %s",
        "orders_orderevent": "order_id IN (SELECT order_id FROM orders_order WHERE client_id = %s)",
    }
    queries = [
        f"SELECT t::text FROM {table} t WHERE {owner.get(table, 'client_id = %s')} ORDER BY 1" for table in TABLES
    ]
    return [connection.execute(query, [client_id]).fetchall() for query in queries]


def test_a_backup_of_a_running_broker_restores_whole(stack, trader, other, tmp_path):
    other.rest("SELL", price=1500)
    trader.wait(trader.place(price=1500), "COMPLETE")
    files, backup, restored = tmp_path / "files", tmp_path / "back up", tmp_path / "restored"
    (files / "documents").mkdir(parents=True)
    (files / "documents" / "note.pdf").write_bytes(b"%PDF")
    assert script("backup.sh", backup, setting(stack, "DATABASE_URL"), files).returncode == 0

    with database_of_its_own() as url:
        assert (result := script("restore.sh", backup, url, restored)).returncode == 0, result.stderr
        with database(stack) as original, psycopg.connect(url) as copy:
            assert all(kept := rows(copy, trader.credentials.user_id))
            assert kept == rows(original, trader.credentials.user_id)
            assert copy.execute(RULES).fetchone() == original.execute(RULES).fetchone()
        assert (restored / "documents" / "note.pdf").read_bytes() == b"%PDF"

        assert "has tables already" in script("restore.sh", backup, url, tmp_path / "again").stderr
        with (backup / "database.dump").open("ab") as dump:
            dump.write(b"x")
        assert "unfinished or damaged" in script("restore.sh", backup, url, tmp_path / "again").stderr
