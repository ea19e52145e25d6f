"""Checks deposits, GTTs, cancel-all and the end of day, which the load does not use, for a client of each RMS."""

import asyncio
import json
import operator
import subprocess
from collections.abc import Sequence
from typing import Any

from accounts.credentials import Credentials
from common.db.aio import in_thread
from ledger import services as ledger
from ops.models import Second
from orders import client as rms
from orders.model.commands import StatusQuery
from orders.model.numbering import partition_of
from sandbox import control, population
from sandbox.demo.background import KITE
from sandbox.drill.drill_log import DrillLog
from sandbox.drill.hosts.deployment import HIGH, LOW
from sandbox.drill.hosts.scenarios import until
from sandbox.drill.load_clients import LoadClients
from sandbox.exchange.client import Market

DEPOSIT_PAISE = 1234_00


class FeatureChecks:
    def __init__(self, crowd: LoadClients, clients: Sequence[Credentials], market: Market, record: DrillLog) -> None:
        self._crowd, self._market, self._record = crowd, market, record
        self._clients = [next(each for each in clients if partition_of(each.user_id) in half) for half in (LOW, HIGH)]

    async def leave_gtts(self) -> None:
        """Creates a GTT for each client, which will place a resting order when it fires."""
        self._share = share = (await in_thread(population.shares))[0]
        name = {"exchange": "NSE", "tradingsymbol": share.symbol}
        self._trigger, limit = (
            share.price + sign * (share.price // 100 // share.tick) * share.tick for sign in (1, -1)
        )
        condition = name | {"trigger_values": [self._trigger / 100], "last_price": share.price / 100}
        order = name | {"transaction_type": "BUY", "quantity": 1, "order_type": "LIMIT", "product": "CNC"}
        form = {
            "type": "single",
            "condition": json.dumps(condition),
            "orders": json.dumps([order | {"price": limit / 100}]),
        }
        await self._each("/gtt/triggers", "POST", **form)

    async def finish(self) -> None:
        await self._fire_gtts()
        await self._deposit()
        await self._each("/orders/cancel-all", "POST")
        await self._check_books("Cancel-all reaches each RMS", "CANCELLED")
        owners = (await in_thread(Second.objects.latest, "at")).reading["owners"]
        self._record.check("The watch process follows every RMS", f"{len(owners)} owners", len(owners) == 3)

    async def _fire_gtts(self) -> None:
        await asyncio.to_thread(self._market.move_price, f"NSE:{self._share.symbol}", f"{self._trigger / 100:.2f}")
        await self._check_books("GTTs from before the cut each fire once", "OPEN")

    async def _deposit(self) -> None:
        """Checks that each RMS learns of a deposit. It does so by LISTEN, which does not survive a promotion."""
        names = [client.user_id for client in self._clients]

        def available() -> list[int]:
            accounts = (rms.blocking(rms.ask(StatusQuery(name))).account for name in names)
            return [account.available_paise for account in accounts if account]

        before = await asyncio.to_thread(available)
        for name in names:
            await in_thread(ledger.deposit, client_id=name, amount_paise=DEPOSIT_PAISE, key=f"drill:{name}")
        await until(lambda: all(map(operator.ne, available(), before)), "the deposits")
        gains = [now - then for now, then in zip(await asyncio.to_thread(available), before, strict=True)]
        self._record.check("Each RMS hears of a deposit", f"{gains} paise", gains == [DEPOSIT_PAISE] * 2)

    async def _check_books(self, what: str, status: str) -> None:
        for _ in range(60):
            found = [[order["status"] for order in book] for book in await self._each("/orders")]
            if holds := found == [[status]] * len(self._clients):
                break
            await asyncio.sleep(0.5)
        self._record.check(what, found, holds)

    async def _each(self, path: str, method: str = "GET", **form: object) -> list[Any]:
        return [await self._crowd.call(client, path, method, **form) for client in self._clients]


def close_the_day(market: Market, record: DrillLog) -> None:
    record.say("Closing the market, and running the end of day")
    market.close()
    control.catch_up()
    night = subprocess.run([*KITE, "eod"], capture_output=True, text=True, check=False)
    record.check(
        "The end of day holds", (night.stderr or night.stdout).strip().rpartition("\n")[2], not night.returncode
    )
