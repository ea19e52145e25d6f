import socket

import psycopg
import pytest

from common.db import aio
from marketdata.venue_records import FixSessionSettings
from orders.gateway import server
from orders.gateway.fix_log import FixMessageLog


@pytest.mark.django_db(transaction=True)
async def test_a_gateway_whose_commit_hangs_gives_up_its_lines(monkeypatch):
    monkeypatch.setattr(server, "COMMIT_LIMIT_S", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as venue:
        line = FixSessionSettings("OURS", "THEIRS", *venue.getsockname(), "password", ("NSE",))
        async with await aio.connect("test") as own, await aio.connect("test") as other, other.transaction():
            await other.execute("LOCK orders_partition")
            with pytest.raises(psycopg.OperationalError):
                await server._serve(own, [line], FixMessageLog())
