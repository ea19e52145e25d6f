"""Everything that the RMS knows, and the batch of changes that it has yet to commit."""

from collections.abc import Callable
from datetime import date

import msgspec
from msgspec.structs import replace

from common.venues import Phase
from common.wire.feed import Quote
from marketdata.contracts import Contract
from orders.commands import Instruction
from orders.numbering import id_before_first, partition_of
from orders.records import Key, Order, Trade
from orders.rms.core.account import Account
from orders.states import FINAL, MOVES, Event, IllegalMoveError, State
from risk.portfolio import PositionKey
from risk.positions import Position


class Day(msgspec.Struct, frozen=True):
    trading_date: date
    open_since: date  # no order older than this is unfinished
    clock_offset_us: int  # market time less real time


class AccountChange(msgspec.Struct, gc=False):
    """Copies, because memory moves on while the batch is being committed."""

    seq_before: int
    events: list[Order] = []  # the order as each event left it
    trades: list[Trade] = []
    positions: dict[PositionKey, Position] = {}


class Batch(msgspec.Struct):
    """One transaction, and the instructions that may leave once it has committed."""

    changes: dict[str, AccountChange] = {}
    events: int = 0
    keys: list[Key] = []
    instructions: list[Instruction] = []
    day: Day | None = None  # if it has changed
    begins_day: bool = False


class Books:
    def __init__(self, quote: Callable[[int], Quote | None], day: Day | None, last_ids: dict[int, int]) -> None:
        self.quote = quote
        self.day = day
        self.last_ids = last_ids  # by partition
        self.accounts: dict[str, Account] = {}
        self.contracts: dict[tuple[str, str], Contract] = {}
        self.phases: dict[str, Phase] = {}
        self.now_us = 0  # real time
        self.batch = Batch()

    @property
    def trading_date(self) -> date | None:
        """None until the exchange has first been heard from."""
        return self.day.trading_date if self.day else None

    @property
    def market_us(self) -> int:
        return self.now_us + (self.day.clock_offset_us if self.day else 0)

    def new_order_id(self, client_id: str) -> int:
        partition = partition_of(client_id)
        self.last_ids[partition] += 1
        return self.last_ids[partition]

    def record(self, order: Order, event: Event, state: State, code: str = "", message: str = "") -> AccountChange:
        """The only way an order changes: its state, its hold and its audit event move together."""
        if state is not order.state and state not in MOVES[order.state]:
            raise IllegalMoveError(f"Order {order.order_id} cannot go from {order.state} to {state} by {event}.")
        account = self.accounts[order.client_id]
        order.state, order.event, order.code, order.message = state, event, code, message
        if state is not State.MODIFY_PENDING:
            order.forget_modify()
        if state in FINAL:
            order.cancel_wanted = False

        has_moved = account.set_hold(order, *order.hold_needed()) or event is not Event.ACCEPTED

        change = self.batch.changes.get(order.client_id)
        if change is None:
            change = self.batch.changes[order.client_id] = AccountChange(account.seq)
        account.seq += 1
        order.seq, order.version, order.updated_us = account.seq, order.version + 1, self.market_us
        change.events.append(replace(order))
        if has_moved:
            key = (order.exchange, order.symbol, order.product)
            change.positions[key] = replace(account.portfolio.positions[key])
        self.batch.events += 1
        return change

    def begin_day(self, day: Day) -> None:
        self.day = self.batch.day = day
        self.batch.begins_day = True
        self.last_ids = {partition: id_before_first(day.trading_date, partition) for partition in self.last_ids}
        for account in self.accounts.values():
            account.begin_day(day.trading_date, self.now_us)
