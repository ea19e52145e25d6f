import pytest


@pytest.fixture
def desk(db, client, fresh_redis, tmp_path, monkeypatch):
    from tests.triggers.support import Desk  # noqa: PLC0415 - needs Django set up

    return Desk(client, tmp_path, monkeypatch)
