"""What a benchmark needs from inside the broker under test."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import Self

import msgspec
from django.db import connection
from django.db.models import Sum

from common import database
from console.onboarding import open_account
from marketdata.models import Instrument
from marketdata.prices import latest_quotes_blocking
from marketdata.subscription import subscribed
from marketdata.ticker import account_messages
from orders.models import AccountSequence, Order
from orders.states import FINAL, State
from reconciliation import verification
from sandbox.demo.identity import Demo


def open_accounts(demo: Demo, count: int) -> list[str]:
    """Each reads its funds once, as a client would, so that the RMS has a view to keep current for every one."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_setting('fsync'), current_setting('synchronous_commit')")
        if cursor.fetchone() != ("on", "on"):
            raise RuntimeError("Commits are not durable, so the figures would mean nothing.")
    authorizations = [
        open_account(client_id=f"BM{number:05}", name="Benchmark", cash_paise=10**12, with_password=False).authorization
        for number in range(count)
    ]
    with demo.session() as session:
        for authorization in authorizations:
            session.get(f"{demo.api}/user/margins", headers={"Authorization": authorization}).raise_for_status()
    return authorizations


def shares() -> list[tuple[str, int, int]]:
    """Symbol, last price and tick."""
    listed = list(Instrument.objects.filter(segment="NSE").order_by("symbol"))
    quotes = latest_quotes_blocking([share.token for share in listed])
    return [(share.symbol, quotes[share.token].last_price, share.tick) for share in listed]


def differences(replies: Iterable[bytes]) -> list[str]:
    returned = [int(msgspec.json.decode(reply)["data"]["order_id"]) for reply in replies]
    found = verification.verify()
    if len(set(returned)) != len(returned):
        found.append("An order id was returned twice.")
    lost = set(returned) - set(Order.objects.values_list("order_id", flat=True))
    return found + [f"Order {order_id} was returned and is not stored." for order_id in lost]


class Updates(AsyncExitStack):
    """Counts the order updates that the RMS publishes to the tickers."""

    count = rejected = filled = 0
    last_at = 0.0

    async def __aenter__(self) -> Self:
        self.count = await database.in_thread(_events_committed)
        messages = await self.enter_async_context(subscribed(account_messages.channel()))

        async def count() -> None:
            async for message in messages:
                self.count += message.count(b'{"type":"order"')
                self.rejected += message.count(b'"status":"REJECTED"')
                self.filled += message.count(b'"status":"COMPLETE"')
                self.last_at = time.perf_counter()

        self.callback(asyncio.create_task(count()).cancel)
        return self

    async def all_published(self) -> float:
        """When the last update came, once no order awaits the exchange and every committed event has been seen."""
        for _ in range(200):
            await asyncio.sleep(0.1)
            is_quiet = time.perf_counter() > self.last_at + 0.2
            if is_quiet and await database.in_thread(_is_settled, self.count):
                return self.last_at
        raise RuntimeError("Some orders never got their last update.")


def _events_committed() -> int:
    return int(AccountSequence.objects.aggregate(events=Sum("seq"))["events"] or 0)


def _is_settled(published: int) -> bool:
    return published == _events_committed() and not Order.objects.exclude(state__in=[*FINAL, State.OPEN]).exists()
