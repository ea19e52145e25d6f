"""Accounts with a day's orders behind them, and the trading that keeps them changing."""

import asyncio
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from accounts.credentials import Credentials
from benchmarks import crowd
from benchmarks.order_path.updates import Updates
from orders.model.states import State
from orders.models import Order
from sandbox import load
from sandbox.population import Share

SIDES = ("BUY", "SELL")
CONNECTIONS = 100


class Group(NamedTuple):
    """Accounts of one size."""

    orders: int
    clients: Sequence[Credentials]
    shares: Sequence[Share]  # that they have orders in


async def fill(api: str, group: Group) -> None:
    """Of each five orders, two trade with a neighbour's and three rest."""
    requests = []
    for number, (index, client) in itertools.product(range(group.orders), enumerate(group.clients)):
        share, side = group.shares[(number + number // len(group.shares)) % len(group.shares)], SIDES[index % 2]
        ticks = 0 if number % 5 < 2 else (2 + number % 29) * (-1 if side == "BUY" else 1)
        requests.append(crowd.limit_order(client, share, side, 10, share.price + ticks * share.tick))
    async with Updates() as updates:
        result = await load.LoadGenerator(api, CONNECTIONS).each_of(requests)
        await updates.all_published()
    if result.failed or updates.rejected:
        raise RuntimeError(f"{result.failed + updates.rejected} of the accounts' orders were not placed.")


async def changes(group: Group, traders: Sequence[Credentials]) -> Iterator[bytes]:
    """In each three requests: a modify in one of the group's accounts, and others' trade that moves a last price."""
    resting = [await asyncio.to_thread(_resting, client) for client in group.clients]
    in_turn = [each for row in zip(*resting, strict=False) for each in row]
    modifies = (
        load.request("PUT", f"/orders/regular/{order_id}", {"Authorization": authorization}, {"quantity": quantity})
        for quantity in itertools.cycle((11, 10))
        for authorization, order_id in in_turn
    )
    trades = (
        [crowd.limit_order(each, share, side, 1, share.price + ticks * share.tick) for each, side in pair]
        for ticks in itertools.cycle((1, 0))
        for share in group.shares
        for pair in [zip(traders, SIDES, strict=True)]
    )
    return (request for modify, trade in zip(modifies, trades, strict=True) for request in (modify, *trade))


def _resting(client: Credentials) -> list[tuple[str, int]]:
    ids = Order.objects.filter(client_id=client.user_id, state=State.OPEN).values_list("order_id", flat=True)
    return [(client.authorization, order_id) for order_id in ids]
