"""Reads order updates from Postgres, for sockets that have missed some."""

from collections.abc import Collection

import msgspec

from common.db import aio
from orders import kite_format, selectors, updates
from orders.cache import layout


class OrderUpdateLog:
    """The order updates in Postgres, which has them all. Redis only delivers them sooner."""

    async def sequences(self, client_ids: Collection[str]) -> dict[str, int]:
        """Returns the number of each client's latest update, leaving out a client that has had none."""
        return await aio.in_thread(selectors.sequences, client_ids)

    async def messages_since(self, client_id: str, seq: int) -> list[tuple[int, bytes]]:
        """Returns the next page of packed updates, with their numbers."""
        events = await updates.events_since(client_id, seq)
        return [(event.seq, layout.pack(event)) for event in events]

    def as_text(self, message: bytes) -> str:
        """Returns what a socket is sent for a packed update."""
        return msgspec.json.encode({"type": "order", "data": kite_format.order(layout.unpack_order(message))}).decode()
