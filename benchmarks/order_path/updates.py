"""Following the far end of the order path."""

import asyncio
import math
import time
from contextlib import AsyncExitStack
from typing import Self

import msgspec
from django.db.models import Sum

from common.db import aio
from marketdata.subscription import subscribed
from orders import client
from orders.cache import account_messages
from orders.model.states import State
from orders.models import AccountSequence


class Updates(AsyncExitStack):
    """Counts the order updates that the RMS publishes to the tickers."""

    count = rejected = filled = 0
    last_at = 0.0

    async def __aenter__(self) -> Self:
        self.count = await aio.in_thread(_events_committed)
        messages = await self.enter_async_context(subscribed(account_messages.channel()))

        pack = msgspec.msgpack.encode

        async def count() -> None:
            async for message in messages:
                self.count += sum([len(run.messages) for run in account_messages.decode(message) if run.seq > 0])
                # Searching the packed orders leaves more of the two cores to the broker than reading them would.
                self.rejected += message.count(pack(State.REJECTED)) + message.count(pack(State.NOT_PLACED))
                self.filled += message.count(pack(State.COMPLETE))
                self.last_at = time.perf_counter()

        self.callback(asyncio.create_task(count()).cancel)
        return self

    async def all_published(self) -> float:
        """When the last update came, once no order awaits the exchange and every committed event has been seen."""
        for _ in range(100):
            await asyncio.sleep(0.1)
            is_quiet = time.perf_counter() > self.last_at + 0.2
            if is_quiet and await _is_settled(self.count):
                return self.last_at
        return math.inf


def _events_committed() -> int:
    return int(AccountSequence.objects.aggregate(events=Sum("seq"))["events"] or 0)


async def _is_settled(published: int) -> bool:
    is_waiting = any(each.in_flight or any(each.lane_depths) for each in await client.rms_statuses())
    return not is_waiting and published == await aio.in_thread(_events_committed)
