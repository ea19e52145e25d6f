"""Reads order updates from Postgres, for a client or a ticker that has missed some."""

from common.db import aio
from orders import selectors
from orders.model.records import Order

PAGE = 1000
KEPT_DAYS = 7


async def events_since(client_id: str, seq: int) -> list[Order]:
    return await aio.in_reading_thread(selectors.events_since, client_id, seq, days=KEPT_DAYS, limit=PAGE)
