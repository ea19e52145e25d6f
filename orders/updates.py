"""Order updates from Postgres, for a client or a ticker that has missed some."""

from collections.abc import Collection

import msgspec

from common import database
from orders import kite_format, selectors
from orders.records import Order
from orders.views import layout

PAGE = 1000
KEPT_DAYS = 7


async def events_since(client_id: str, seq: int) -> list[Order]:
    return await database.in_reading_thread(selectors.events_since, client_id, seq, days=KEPT_DAYS, limit=PAGE)


class Journal:
    """Lets the ticker read order updates, and get back those it missed."""

    async def sequences(self, client_ids: Collection[str]) -> dict[str, int]:
        return await database.in_thread(selectors.sequences, client_ids)

    async def messages_since(self, client_id: str, seq: int) -> list[tuple[int, bytes]]:
        events = await events_since(client_id, seq)
        return [(event.seq, layout.pack(event)) for event in events]

    def as_text(self, message: bytes) -> str:
        return msgspec.json.encode({"type": "order", "data": kite_format.order(layout.unpack_order(message))}).decode()
