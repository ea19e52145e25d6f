"""Order updates from Postgres, for a client or a ticker that has missed some."""

from collections.abc import Collection

import msgspec

from common import database
from orders import kite_format, selectors
from orders.records import Order

PAGE = 1000
KEPT_DAYS = 7


async def events_since(client_id: str, seq: int) -> list[Order]:
    return await database.in_reading_thread(selectors.events_since, client_id, seq, days=KEPT_DAYS, limit=PAGE)


class Journal:
    """The ticker's way back to what it missed."""

    async def sequences(self, client_ids: Collection[str]) -> dict[str, int]:
        return await database.in_thread(selectors.sequences, client_ids)

    async def messages_since(self, client_id: str, seq: int) -> list[tuple[int, bytes]]:
        events = await events_since(client_id, seq)
        return [(event.seq, kite_format.update(msgspec.json.encode(kite_format.order(event)))) for event in events]
