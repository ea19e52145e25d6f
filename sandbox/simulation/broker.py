"""The real RMS core and gateway rules, each in a pretended process that can crash."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from common.wire.feed import Quote
from common.wire.fix import Fields, Tag
from ledger.balances import Balances, Holding
from ledger.charges.rates import Brokerage, Levies, Plan, Segment, SideRates
from orders.commands import Attach, Command, Instruction
from orders.gateway.relay import Copy, Line, LineSettings, Relay
from orders.numbering import PARTITIONS, id_before_first, partition_of
from orders.records import Key, Order, Trade
from orders.rms.core.account import StoredAccount
from orders.rms.core.admission import Limits
from orders.rms.core.books import Batch, Day
from orders.rms.core.machine import Machine
from risk.limits import Profile
from risk.margin.terms import MILLION, Terms
from sandbox.simulation.timeline import DAY, Pipe, Timeline
from sandbox.simulation.venue import BAND, DROP_COPY, HUNG_UP, LINES, PRICE, SHARE, Connection, Venue

CLIENTS = ("AB0001", "AB0002", "AB0003")
CASH_PAISE = 60 * PRICE
HOLDING = 30
CONTRACTS = {(SHARE.exchange, SHARE.symbol): SHARE}
_LEVIES = Levies(Segment.DELIVERY, *[SideRates(1_000_000, 30_700, 1_000, 150_000, 180_000_000)] * 2)
_TERMS = Terms(
    SHARE, "INFY", intraday_rate=200_000, sale_credit=MILLION, carried_levies=_LEVIES, intraday_levies=_LEVIES
)
TERMS = {_TERMS.name: _TERMS}
PROFILE = Profile(Plan("standard", {Segment.DELIVERY: Brokerage(300_000, 2_000)}))
QUOTE = Quote(SHARE.token, 0, PRICE, PRICE, *BAND)

Reply = Callable[[Any], object]


@dataclass
class Database:
    """What has been committed. It has no constraints, so that only the code under test can keep it right."""

    day: Day | None = None
    orders: dict[int, Order] = field(default_factory=dict)
    events: list[Order] = field(default_factory=list)
    trades: list[Trade] = field(default_factory=list)
    keys: list[Key] = field(default_factory=list)
    copies: list[Copy] = field(default_factory=list)
    positions: dict[str, int] = field(default_factory=dict)
    owner: "Rms | None" = None

    def commit(self, batch: Batch) -> None:
        self.day = batch.day or self.day
        self.keys += batch.keys
        for change in batch.changes.values():
            self.orders.update((event.order_id, event) for event in change.events)
            self.events += change.events
            self.trades += change.trades

    def account(self, client_id: str) -> StoredAccount:
        holding = Holding(SHARE.exchange, SHARE.symbol, SHARE.token, "", HOLDING, HOLDING * PRICE)
        orders = [copy(order) for order in self.orders.values() if order.client_id == client_id]
        trades = [trade for trade in self.trades if trade.client_id == client_id]
        keys = [key for key in self.keys if key.client_id == client_id]
        seq = max((order.seq for order in orders), default=0)
        return StoredAccount(client_id, Balances(CASH_PAISE, [holding]), seq, orders, trades, keys, profile=PROFILE)


class Rms:
    """Applies, commits and releases as `orders.rms.server` does."""

    def __init__(self, timeline: Timeline, database: Database, on_commit: Callable[[Batch], object]) -> None:
        self.is_alive = True
        self.gateway: Pipe | None = None
        self._timeline, self._database, self._on_commit = timeline, database, on_commit
        self._replies: list[tuple[Reply, Any]] = []
        self._is_committing = False
        self._frozen_until = 0.0
        last_ids = {partition: id_before_first(DAY, partition) for partition in range(PARTITIONS)}
        for order in database.orders.values():
            last_ids[partition_of(order.client_id)] = max(order.order_id, last_ids[partition_of(order.client_id)])
        self.machine = Machine({SHARE.token: QUOTE}.get, database.day, last_ids, Limits())
        self.machine.books.contracts.update(CONTRACTS)
        self.machine.admit([database.account(client_id) for client_id in CLIENTS], TERMS)
        database.owner = self
        timeline.every(0.25, self._tick, lambda: self.is_alive)

    def receive(self, command: Command, reply: Reply) -> None:
        if self.is_alive:
            self._replies.append((reply, self.machine.apply(command, self._timeline.now_us)))
            self._begin_commit()

    def attach(self, gateway: Pipe | None) -> None:
        self.gateway = gateway
        self.machine.router.lines.lose_all()

    def stop(self, *, frozen_s: float = 0) -> None:
        """A commit in progress may still go through. A frozen owner releases it when it wakes, and a dead one never."""
        self.is_alive = False
        self._frozen_until = frozen_s and self._timeline.time() + frozen_s

    def _tick(self) -> None:
        self.machine.tick(self._timeline.now_us)
        self._begin_commit()

    def _begin_commit(self) -> None:
        if not self._is_committing:
            batch, replies, self._replies = self.machine.take_batch(self._timeline.now_us), self._replies, []
            if replies or batch.changes or batch.instructions:
                self._is_committing = True
                self.start_commit(batch, replies)

    def start_commit(self, batch: Batch, replies: list[tuple[Reply, Any]]) -> None:
        self._timeline.call_later(self._timeline.delay(), self._end_commit, batch, replies)

    def _end_commit(self, batch: Batch, replies: list[tuple[Reply, Any]]) -> None:
        if self._database.owner is not self or (not self.is_alive and self._timeline.chance.random() < 0.3):
            return
        self._database.commit(batch)
        self._on_commit(batch)
        if self.is_alive:
            self.release(batch, replies)
            self._is_committing = False
            self._begin_commit()
        elif self._frozen_until:
            self._timeline.call_at(max(self._frozen_until, self._timeline.time()), self.release, batch, replies)

    def release(self, batch: Batch, replies: list[tuple[Reply, Any]]) -> None:
        if self.gateway is not None:
            for instruction in batch.instructions:
                self.gateway.send(instruction)
        for reply, answer in replies:
            reply(answer)


class Gateway:
    """Follows the owner and keeps its positions as `orders.gateway.server` does."""

    def __init__(self, timeline: Timeline, database: Database, venue: Venue, run: int) -> None:
        self.is_alive = True
        self._timeline, self._database, self._venue = timeline, database, venue
        settings = [LineSettings(name, "", "", 0, "", ("NSE",), 3, group=group) for name, group in LINES.items()]
        settings.append(LineSettings(DROP_COPY, "", "", 0, "", ("NSE",), is_drop_copy=True))
        self._expected = {line.name: database.positions.get(line.name, 1) for line in settings}
        self._relay = Relay([Line(line, self._expected[line.name]) for line in settings], self._transmit, str(run))
        self._connections: dict[str, Connection] = {}
        self._rms: Rms | None = None
        self._pipes: tuple[Pipe, ...] = ()
        timeline.every(0.25, self._heartbeat, lambda: self.is_alive)

    def crash(self) -> None:
        """What it had already written still arrives."""
        self.is_alive = False
        for connection in self._connections.values():
            connection.up.send(HUNG_UP)
        if self._pipes:
            self._pipes[0].send(HUNG_UP)

    def _heartbeat(self) -> None:
        database = self._database
        database.positions = self._relay.positions()
        database.copies += self._relay.take_copies()
        if database.owner is not None and database.owner is not self._rms:
            self._attach(database.owner)
        self._relay.challenge_lines()
        for name, expected in self._expected.items():
            if name not in self._connections and (new := self._venue.log_on(name, expected, partial(self._read, name))):
                self._connections[name] = new
                self._relay.logged_on(name)

    def _attach(self, rms: Rms) -> None:
        def to_rms(message: tuple[int, Any] | None) -> None:
            if message is None:
                if rms.gateway is back:
                    rms.attach(None)
            elif isinstance(message[1], Attach):
                if self.is_alive:
                    rms.attach(back)
            elif message[0] or rms.gateway is back:
                rms.receive(message[1], lambda _: back.send(message[0]))

        def from_rms(message: Instruction | int) -> None:
            if self.is_alive and isinstance(message, int):
                self._relay.confirm(message)
            elif self.is_alive and isinstance(message, Instruction):
                self._relay.instruct(out, message)

        self._rms = rms
        self._pipes = out, back = Pipe(self._timeline, to_rms), Pipe(self._timeline, from_rms)
        self._relay.attach(out, range(PARTITIONS))

    def _transmit(self, name: str, text: str) -> None:
        connection = self._connections.get(name)
        if connection is not None and self._timeline.time() >= connection.swallows_until:
            connection.up.send(text)

    def _read(self, name: str, fields: Fields | None) -> None:
        if not self.is_alive:
            return
        if fields is None:
            del self._connections[name]
            self._relay.logged_out(name)
        else:
            self._expected[name] = int(fields[Tag.MSG_SEQ_NUM]) + 1
            self._relay.receive(name, fields)
