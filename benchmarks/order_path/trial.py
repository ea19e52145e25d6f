"""One run at one rate."""

import asyncio
import contextlib
import itertools
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec
import psutil
from django.db import connection

from accounts.credentials import Credentials
from benchmarks.order_path.updates import Updates
from orders import models, selectors
from orders.records import Order, Trade
from reconciliation import compare
from sandbox import control, load, population, venue
from sandbox.demo.background import Stack

P99_LIMIT_MS = 100
DRAIN_LIMIT_S = 1


@dataclass
class Trial:
    rate: int
    result: load.Result
    rejected: int
    filled: int
    drain_s: float
    cpu_us: dict[str, float]

    @property
    def holds(self) -> bool:
        is_timely = self.result.percentile_ms(99) < P99_LIMIT_MS and self.drain_s < DRAIN_LIMIT_S
        return is_timely and not self.result.failed and not self.rejected and self.filled * 3 >= self.result.sent

    def __str__(self) -> str:
        return (
            f"{self.rate:6} orders/s for {self.result.seconds:2.0f} s: p50 {self.result.percentile_ms(50):6.1f} ms, "
            f"p99 {self.result.percentile_ms(99):6.1f} ms, shed {self.result.failed + self.rejected}, "
            f"last update after {max(0, self.drain_s):.2f} s, {sum(self.cpu_us.values()):.0f} µs of CPU each"
            f"{'' if self.holds else '  (does not hold)'}"
        )


class Bench:
    def __init__(self, stack: Stack, clients: Sequence[Credentials], shares: Sequence[population.Share]) -> None:
        self.requests = itertools.cycle(list(_requests(clients, shares)))
        self.differences: list[str] = []
        self.checked = 0
        self._stack, self._clients = stack, clients
        self._replies: list[bytes] = []
        self._generator = load.Load(stack.demo.api)

    async def trial(self, rate: int, seconds: float) -> Trial:
        async with Updates() as updates:
            cpu, ends_at = _cpu_seconds(self._stack), time.perf_counter() + seconds
            result = await self._generator.at_rate(self.requests, rate, seconds)
            cpu_us = {name: (used - cpu[name]) * 1e6 / result.sent for name, used in _cpu_seconds(self._stack).items()}
            drain_s = await updates.all_published() - ends_at
        self._replies += result.bodies
        return Trial(rate, result, updates.rejected, updates.filled, drain_s, cpu_us)

    async def begin_afresh(self) -> None:
        """Each long trial starts, as the baseline does, on empty tables and with its accounts warm."""
        await self.check()
        await asyncio.to_thread(control.reset)
        await asyncio.to_thread(_checkpoint)
        await asyncio.to_thread(population.look_at_funds, self._stack.demo, self._clients)
        await self.trial(len(self._clients), 2)

    async def check(self) -> None:
        replies, self._replies = self._replies, []
        self.differences += await asyncio.to_thread(_differences, replies)
        self.checked += len(replies)


def _checkpoint() -> None:
    """Postgres then reuses its log files, as a server that has been running for a while does."""
    with connection.cursor() as cursor:
        cursor.execute("CHECKPOINT")


def _differences(replies: Sequence[bytes]) -> list[str]:
    orders, trades = (
        selectors.records(Order, models.Order.objects.all()),
        selectors.records(Trade, models.Trade.objects.all()),
    )
    theirs = venue.records()
    found = [*compare.order_differences(orders, theirs.orders), *compare.trade_differences(trades, theirs.trades)]
    returned = {int(msgspec.json.decode(reply)["data"]["order_id"]) for reply in replies}
    if len(returned) != len(replies):
        found.append("An order id was returned twice.")
    return found + [f"Order {lost} was returned and is not stored." for lost in returned - {o.order_id for o in orders}]


def _requests(clients: Sequence[Credentials], shares: Sequence[population.Share]) -> Iterator[bytes]:
    """Of each 17 orders, six trade with each other and the others rest in the book."""
    chance = random.Random(1)
    traders = {"SELL": itertools.cycle(clients[::2]), "BUY": itertools.cycle(clients[1::2])}
    for _ in range(3000):
        orders = []
        for share in chance.choices(shares, k=3):
            quantity = chance.randint(1, 20)
            orders += [(share, side, quantity, share.price) for side in traders]
        for share in chance.choices(shares, k=11):
            side, away = chance.choice([("BUY", -1), ("SELL", 1)])
            orders.append((share, side, chance.randint(1, 20), share.price + away * share.tick * chance.randint(1, 30)))
        for share, side, quantity, limit in orders:
            form = {"exchange": "NSE", "tradingsymbol": share.symbol, "transaction_type": side, "quantity": quantity}
            form |= {"product": "MIS", "order_type": "LIMIT", "price": f"{limit / 100:.2f}", "validity": "DAY"}
            yield load.request("POST", "/orders/regular", {"Authorization": next(traders[side]).authorization}, form)


def _cpu_seconds(stack: Stack) -> dict[str, float]:
    used = {"load generator": time.process_time()}
    for pid_file in sorted((stack.folder / "pids").glob("*.pid")):
        parent = psutil.Process(stack.pid(pid_file.stem))
        used[pid_file.stem] = sum(parent.cpu_times()[:4])
        for child in parent.children():
            with contextlib.suppress(psutil.NoSuchProcess):
                used[pid_file.stem] += sum(child.cpu_times()[:2])
    return used
