"""Simulated clients that trade over HTTP as real programs do, and record every reply."""

import asyncio
import contextlib
import itertools
import random
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import msgspec

from accounts.credentials import Credentials
from sandbox.demo.identity import Demo
from sandbox.population import Share

LIVE_ORDERS = 11_000
MAX_CONNECTIONS = 10_000  # beyond these a tap waits, and the wait counts in its latency
RETRYING_SHARE = 0.3
PATIENCE_S = 120
SILENT_SOCKET_S = 4
CANCELLING_SHARE = MODIFYING_SHARE = 0.05
# Of the other clients' orders, 2% are of each of the first three kinds, and 10% are for futures and options.
KINDS = ["stop", "co", "iceberg", *["derivative"] * 5, *["plain"] * 42]
IN_DOUBT = frozenset((0, 500, 504))
FINAL = ("COMPLETE", "CANCELLED", "REJECTED")


@dataclass(slots=True)
class ClientRequest:
    """One placement, modify or cancel, with all its retries."""

    client: Credentials
    key: str
    due_at: float
    cancels: str = ""  # the order's id
    order_ids: set[str] = field(default_factory=set)
    statuses: list[int] = field(default_factory=list)  # 0 where the connection failed
    answered_at: float = 0
    variety: str = "regular"
    quantity: int = 1  # of all its legs
    modifies: str = ""  # the order's id
    codes: list[str] = field(default_factory=list)  # of the replies that were errors
    lot: int = 1
    is_derivative: bool = False
    is_flood: bool = False

    @property
    def places(self) -> bool:
        return not (self.cancels or self.modifies)


@dataclass(slots=True)
class OrderUpdateTimes:
    """When a client's socket first reported an order's acknowledgement, and its final state."""

    acknowledged_at: float = 0
    ended_at: float = 0


class LoadClients:
    """The drill's clients. Every tenth has little cash and only buys, so any error in blocking margin overspends."""

    def __init__(
        self,
        fronts: list[Demo],
        clients: Sequence[Credentials],
        shares: Sequence[Share],
        contracts: Sequence[tuple[Share, int]],
    ) -> None:
        self.taps: list[ClientRequest] = []
        self.heard: dict[str, OrderUpdateTimes] = {}
        self.listeners: set[str] = set()  # the clients who hold a socket
        self.socket_faults = Counter[str]()
        self.is_retrying_eagerly = False
        self.resting: deque[ClientRequest] = deque()
        self.fronts = fronts  # each request goes to any of these hosts, as through a load balancer
        self._shares, self._contracts = shares, contracts
        self._chance = random.Random(1)
        self._turns = itertools.cycle(enumerate(clients))
        self._tasks: set[asyncio.Task[None]] = set()
        self.http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=MAX_CONNECTIONS), timeout=aiohttp.ClientTimeout(7)
        )

    async def trade(self, rate_at: Callable[[float], float], seconds: float) -> list[ClientRequest]:
        """Sends `rate_at(elapsed)` requests a second, however slowly they are answered (an open loop)."""
        first, started_at = len(self.taps), time.monotonic()
        due_at = started_at
        while due_at < started_at + seconds:
            while due_at <= time.monotonic() and due_at < started_at + seconds:
                self._start(self._tap(due_at))
                due_at += 1 / rate_at(due_at - started_at)
            await asyncio.sleep(0.003)
        return self.taps[first:]

    async def finish(self) -> None:
        await asyncio.gather(*self._tasks)

    def with_sockets(self, taps: Sequence[ClientRequest]) -> list[ClientRequest]:
        return [tap for tap in taps if tap.client.user_id in self.listeners]

    @contextlib.asynccontextmanager
    async def flooding(self, client: Credentials, at_once: int) -> AsyncIterator[None]:
        """Has one client send waves of `at_once` sell orders, each wave as soon as the last is answered."""
        form = self._form(self._shares[0], "SELL", product="CNC", validity="IOC")

        async def flood() -> None:
            while not is_over:
                wave = [self._new_tap(client, time.monotonic(), is_flood=True) for _ in range(at_once)]
                await asyncio.gather(
                    *(self._ask(tap, "POST", "/orders/regular", form, is_persistent=False) for tap in wave)
                )

        is_over = False
        waves = asyncio.create_task(flood())
        try:
            yield
        finally:
            is_over = True
            await waves

    def _new_tap(self, client: Credentials, due_at: float, **terms: Any) -> ClientRequest:
        self.taps.append(tap := ClientRequest(client, f"tap-{len(self.taps)}", due_at, **terms))
        return tap

    def _probe(self, client: Credentials) -> None:
        """Sends an IOC order that is priced not to fill."""
        tap, form = self._new_tap(client, time.monotonic()), self._form(self._shares[0], validity="IOC")
        self._start(self._ask(tap, "POST", "/orders/regular", form, is_persistent=False))

    async def until_acknowledged(self, probers: Sequence[Credentials]) -> None:
        """Places an order every 100 ms until a client sees one acknowledged by the exchange."""
        first, turns, names = len(self.taps), itertools.cycle(probers), {each.user_id for each in probers}
        while not any(
            heard.acknowledged_at
            for tap in self.taps[first:]
            if tap.client.user_id in names and tap.places
            for each in tap.order_ids
            if (heard := self.heard.get(each))
        ):
            self._probe(next(turns))
            await asyncio.sleep(0.1)

    @contextlib.asynccontextmanager
    async def trading(self, rate: float) -> AsyncIterator[None]:
        trading = asyncio.create_task(self.trade(lambda _: rate, 3600))
        try:
            yield
        finally:
            trading.cancel()
        await self.finish()

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    def _front(self) -> Demo:
        return self._chance.choice(self.fronts)

    async def call(self, client: Credentials, path: str, method: str = "GET", **form: object) -> Any:
        headers = {"Authorization": client.authorization}
        async with self.http.request(method, self._front().api + path, data=form or None, headers=headers) as reply:
            reply.raise_for_status()
            return msgspec.json.decode(await reply.read())["data"]

    async def listen(self, client: Credentials, tokens: Sequence[int]) -> None:
        """Holds a ticker socket for ever, and checks that updates come once and in order across reconnects."""
        self.listeners.add(client.user_id)
        seen, patience = 0, aiohttp.ClientWSTimeout(ws_receive=SILENT_SOCKET_S, ws_close=0.1)
        while True:
            query = {"api_key": client.api_key, "access_token": client.access_token, "since": str(seen)}
            with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                async with self.http.ws_connect(self._front().ticker, params=query, timeout=patience) as socket:
                    await socket.send_json({"a": "subscribe", "v": tokens})
                    async for message in socket:
                        if message.type is aiohttp.WSMsgType.TEXT:
                            seen = self._hear(msgspec.json.decode(message.data), seen)
            await asyncio.sleep(self._chance.uniform(0.2, 2))

    def _hear(self, message: dict[str, Any], seen: int) -> int:
        if message["type"] != "order":
            return seen
        order, now = message["data"], time.monotonic()
        if order["sequence"] != seen + 1:
            self.socket_faults["skipped" if order["sequence"] > seen else "repeated"] += 1
        heard = self.heard.setdefault(order["order_id"], OrderUpdateTimes())
        if order["exchange_order_id"]:
            heard.acknowledged_at = heard.acknowledged_at or now
        if order["status"] in FINAL:
            heard.ended_at = heard.ended_at or now
        return int(order["sequence"])

    async def _tap(self, due_at: float) -> None:
        chance, (number, client) = self._chance, next(self._turns)
        tap, is_persistent = self._new_tap(client, due_at), number % 10 < 10 * RETRYING_SHARE
        if self.resting and chance.random() < MODIFYING_SHARE:
            self._start(self._modify(chance.choice(self.resting), due_at, is_persistent=is_persistent))
        if self.resting and chance.random() < CANCELLING_SHARE:
            oldest = self.resting.popleft()
            tap.client, tap.cancels = oldest.client, min(oldest.order_ids)
            await self._ask(tap, "DELETE", f"/orders/regular/{tap.cancels}", {}, is_persistent=is_persistent)
            return

        side, ticks = chance.choice(["BUY", "SELL"]), chance.choice([0, chance.randint(1, 30)])
        has_room, tap.quantity = len(self.resting) < LIVE_ORDERS, chance.randint(1, 9)
        rests, share, kind = ticks > 0 and has_room, chance.choice(self._shares), chance.choice(KINDS)
        terms: dict[str, object] = {"validity": "DAY" if rests or not ticks else "IOC"}
        if is_poor(number):
            side, rests, terms["product"] = "BUY", False, "CNC"
        elif kind == "stop" and has_room:
            ticks, rests, terms = -40, True, {"order_type": "SL", "trigger_price": _price(share, side, -35)}
        elif kind == "co":
            ticks, rests, tap.variety, terms = 0, False, kind, {"trigger_price": _price(share, side, 35)}
        elif kind == "iceberg":
            ticks, rests, tap.variety, tap.quantity, terms = 0, False, kind, 3 * tap.quantity, {"iceberg_legs": 3}
        elif kind == "derivative":
            share, tap.lot = chance.choice(self._contracts)
            tap.quantity, tap.is_derivative = tap.lot, True
            terms |= {"exchange": "NFO", "product": "NRML"}
        path, form = f"/orders/{tap.variety}", self._form(share, side, ticks, quantity=tap.quantity, **terms)
        asking = [self._ask(tap, "POST", path, form, is_persistent=is_persistent)]
        if is_persistent and self.is_retrying_eagerly:
            asking.append(self._ask(tap, "POST", path, form, is_persistent=False))
        await (asyncio.gather(*asking) if asking[1:] else asking[0])
        if rests and tap.order_ids:
            self.resting.append(tap)

    async def _modify(self, placed: ClientRequest, due_at: float, *, is_persistent: bool) -> None:
        order_id, quantity = min(placed.order_ids), placed.quantity + placed.lot * self._chance.randint(1, 3)
        tap = self._new_tap(placed.client, due_at, modifies=order_id, quantity=quantity)
        await self._ask(tap, "PUT", f"/orders/regular/{order_id}", {"quantity": quantity}, is_persistent=is_persistent)

    @staticmethod
    def _form(share: Share, side: str = "BUY", ticks: int = 30, **terms: object) -> dict[str, object]:
        form = {"exchange": "NSE", "tradingsymbol": share.symbol, "transaction_type": side, "order_type": "LIMIT"}
        return form | {"product": "MIS", "quantity": 1, "price": _price(share, side, ticks)} | terms

    async def _ask(
        self, tap: ClientRequest, method: str, path: str, form: dict[str, object], *, is_persistent: bool
    ) -> None:
        """Sends a request, and retries while its outcome is unknown. A persistent client also retries a 429 or 503."""
        headers = {"Authorization": tap.client.authorization, "Idempotency-Key": tap.key}
        is_in_doubt = False
        while time.monotonic() < tap.due_at + PATIENCE_S:
            try:
                async with self.http.request(method, self._front().api + path, data=form, headers=headers) as reply:
                    status, body, wait_s = reply.status, await reply.read(), float(reply.headers.get("Retry-After", 1))
            except (aiohttp.ClientError, TimeoutError):
                status, body, wait_s = 0, b"", 1
            tap.statuses.append(status)
            if status == 200:
                tap.order_ids.add(msgspec.json.decode(body)["data"]["order_id"])
            elif body.startswith(b"{"):
                tap.codes.append(msgspec.json.decode(body)["code"])
            is_in_doubt |= status in IN_DOUBT
            if status not in (0, 429, 500, 503, 504) or not (is_in_doubt or is_persistent):
                tap.answered_at = tap.answered_at or time.monotonic()
                return
            await asyncio.sleep(wait_s * self._chance.uniform(0.5, 1.5))


def _price(share: Share, side: str, ticks: int) -> str:
    """A price that is `ticks` better, for that side, than the one at which the clients trade."""
    return f"{(share.price + ticks * share.tick * (-1 if side == 'BUY' else 1)) / 100:.2f}"


def is_poor(number: int) -> bool:
    return number % 10 == 9
