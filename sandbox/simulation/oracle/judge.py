"""Checks each decision of the broker: it must not raise the account's shortfall."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from common.clock import SECOND_US, timestamp_text
from orders.model.records import Adjustment, Conversion, Order, Pledging, Trade, Variety, Withdrawal
from orders.model.states import FINAL, Event, State
from rms.engine.engine_state import Batch
from sandbox.simulation import ViolationError, require
from sandbox.simulation.market import SHARES, STOCK
from sandbox.simulation.oracle.facts import Account, MarketState, account_of
from sandbox.simulation.oracle.shortfall import OpenOrder, Shortfall, can_fill, is_in_old_units, shortfall

TICK_US = 50_000
SILENCE_US = 10 * SECOND_US
ROUNDING_PAISE = 100
# In these the broker chooses to put an order at risk. In the others it learns what the exchange has done.
_DECISIONS = (Event.PLACED, Event.RELEASED, Event.ROUTED, Event.MODIFY_ASKED, Event.STOP_CHANGED)


@dataclass(frozen=True)
class ClientState:
    """What has been committed about one client."""

    rows: tuple[Trade | Adjustment, ...] = ()
    orders: dict[int, OpenOrder] = field(default_factory=dict)
    transfers: int = 0  # pay-ins less payouts
    blocked: int = 0  # for withdrawals
    spared: int = 0  # the charges of the exit or the pledge that is being judged
    closing: tuple[OpenOrder, ...] = ()  # exits that are taken to have filled


@dataclass
class Gap:
    """A period during which the RMS cannot know of market changes."""

    since_us: int
    until_us: int

    def end(self, now_us: int) -> None:
        self.until_us = min(self.until_us, now_us)


class Oracle:
    def __init__(self) -> None:
        self.judged = Counter[str]()
        self._records = defaultdict[str, list[ClientState]](
            lambda: [ClientState()]
        )  # each client's, after every change
        self._plans: dict[int, Order] = {}  # the orders that belong to one
        self._before_cover: dict[int, ClientState] = {}  # by a cover's entry: before its first step in this commit
        self._truths: list[MarketState] = []
        self._gaps: list[Gap] = []
        self._leap = 0, 0  # the latest, from and to

    def observe(self, truth: MarketState) -> None:
        self._truths.append(truth)

    def excuse(self, since_us: int, longest_us: int) -> Gap:
        """Opens a period in which the RMS may act on old market data. Call its `end` once the new data has arrived."""
        self._gaps.append(gap := Gap(since_us, since_us + longest_us))
        return gap

    def leapt(self, from_us: int, to_us: int) -> None:
        """Notes a jump of the clock. Nothing runs during one, so a price from just before it is not yet a tick old."""
        self._leap = from_us, to_us

    def account(self, client_id: str) -> Account:
        return _account(client_id, self._record(client_id), self._truths[-1])

    def paid_in(self, client_id: str, paise: int) -> None:
        record = self._record(client_id)
        self._records[client_id].append(replace(record, transfers=record.transfers + paise))

    def bookmark(self, client_id: str) -> int:
        return len(self._records[client_id]) - 1

    def restored(self, client_id: str, bookmark: int, blocked: int) -> None:
        """Rolls a client back to the bookmark, as a restore does, keeping its later transfers."""
        records = self._records[client_id]
        records.append(replace(records[bookmark], transfers=records[-1].transfers, blocked=blocked))
        self._plans = {id_: each for id_, each in self._plans.items() if each.client_id != client_id}

    def paid_out(self, client_id: str, paise: int, bookmark: int, window: tuple[int, int]) -> None:
        """Checks a payout, asked of the RMS at the bookmark and answered within the window. Blocks are not counted."""
        now = self._record(client_id)
        befores = [replace(each, blocked=0, transfers=now.transfers) for each in self._records[client_id][bookmark:]]
        pairs = [(each, replace(each, transfers=now.transfers - paise)) for each in befores]
        self._judge("payout", f"A payout of {paise} paise", client_id, pairs, window)
        self._records[client_id].append(replace(now, transfers=now.transfers - paise, blocked=now.blocked - paise))

    def committed(self, batch: Batch, since_us: int, until_us: int) -> None:
        """Checks every decision in a batch, which the RMS made between those times."""
        window = since_us, until_us
        withdrawals = [(row, self.bookmark(row.client_id)) for row in batch.rows if isinstance(row, Withdrawal)]
        steps: list[Order | Trade | Adjustment] = [t for change in batch.changes.values() for t in change.trades]
        events = [event for change in batch.changes.values() for event in change.events]
        covers = {each.order_id: each.parent_id or each.order_id for each in events if each.variety is Variety.COVER}
        self._before_cover = {}
        steps += [*events, *(row for row in batch.rows if isinstance(row, Adjustment))]
        for step in sorted(steps, key=lambda each: each.seq):
            before = self._record(step.client_id)
            if not isinstance(step, Adjustment) and (entry_id := covers.get(step.order_id)):
                self._before_cover.setdefault(entry_id, before)
            if isinstance(step, Order):
                self._follow_order(step, before, batch, window)
            else:
                self._records[step.client_id].append(after := replace(before, rows=(*before.rows, step)))
                if isinstance(step, Adjustment) and isinstance(change := step.change, Conversion | Pledging):
                    after = replace(after, spared=change.charges if self._may_add_charges(change) else 0)
                    self._judge(type(change).__name__.lower(), repr(change), step.client_id, [(before, after)], window)
        for row, bookmark in withdrawals:
            # A withdrawal has no sequence number, so it is tried at every point in the batch.
            records, blocked = self._records[row.client_id], self._record(row.client_id).blocked
            befores = [replace(each, blocked=blocked) for each in records[bookmark:]]
            pairs = [(each, replace(each, blocked=blocked + row.amount_paise)) for each in befores]
            self._judge("withdrawal", f"A withdrawal of {row.amount_paise} paise", row.client_id, pairs, window)
            records.append(pairs[-1][1])

    def _may_add_charges(self, change: Conversion | Pledging) -> bool:
        """Intraday shares that are open after the close will pay a delivery's charges, converted or not."""
        if isinstance(change, Pledging):
            return True
        return change.old == "MIS" and change.symbol in SHARES and "NSE" in self._truths[-1].closed

    def _record(self, client_id: str) -> ClientState:
        return self._records[client_id][-1]

    def _follow_order(self, order: Order, before: ClientState, batch: Batch, window: tuple[int, int]) -> None:
        orders, old, new = dict(before.orders), before.orders.get(order.order_id), _open(order)
        orders.pop(order.order_id, None)
        if new.quantity:
            orders[order.order_id] = new
        self._records[order.client_id].append(after := replace(before, orders=orders))
        if order.plan_id:
            self._plans[order.order_id] = order
        if order.event not in _DECISIONS or not new.quantity or new == old or _times_out_unsent(order, batch):
            return
        truth = next(self._credible(*window))
        what = f"Order {order.order_id} ({order.side} {abs(new.quantity)} {order.symbol} {order.product})"
        what += f" tagged {order.tag}" if order.tag else ""
        require(new.is_queued or not is_in_old_units(new, truth), f"{what} was sent in the units before the ex-date.")
        account = _account(order.client_id, after, truth)
        beside = [each for each in orders.values() if each is new or (_same_side(each, new) and can_fill(each, truth))]
        if is_exit := _only_close(account, beside):
            after = replace(after, spared=max(0, new.charges - (old.charges if old else 0)))
        pairs = [(before, after)]
        if order.is_protecting and order.event is Event.PLACED:
            pairs.append((self._before_cover[order.parent_id], after))
        if is_exit and (rest := self._rest_of_spread(order, batch, account, truth)):
            others = {id_: each for id_, each in orders.items() if id_ not in rest}
            pairs.append((before, replace(after, orders=others, spared=0, closing=tuple(rest.values()))))
        self._judge("exit" if is_exit else "order", what, order.client_id, pairs, window)

    def _rest_of_spread(self, order: Order, batch: Batch, account: Account, truth: MarketState) -> dict[int, OpenOrder]:
        """The plan's exits in the same underlying, if some must wait for this order and no sequence of them is safe.

        That is so of a spread with a future in it, and of one whose deliveries tonight cancel out.
        """
        contracts = truth.contracts
        latest = self._plans | {each.order_id: each for each in batch.changes[order.client_id].events}
        latest[order.order_id] = order
        plan = [
            each
            for each in latest.values()
            if each.plan_id == order.plan_id != 0 and each.state not in FINAL
            if contracts[each.token].name == contracts[order.token].name and _only_close(account, [_unfilled(each)])
        ]
        waiting = [each for each in plan if each.state is State.PLANNED]
        has_future = any(contracts[each.token].instrument_type == "FUT" for each in (order, *waiting))
        delivers = contracts[order.token].name == STOCK and truth.days_left[order.token] == 0 and order.side == "BUY"
        return {each.order_id: _unfilled(each) for each in plan} if waiting and (has_future or delivers) else {}

    def _judge(
        self,
        kind: str,
        what: str,
        client_id: str,
        pairs: list[tuple[ClientState, ClientState]],
        window: tuple[int, int],
    ) -> None:
        """Raises unless a before-and-after pair adds no shortfall in a market state that the RMS may have used."""
        self.judged[f"judged {kind}"] += 1
        is_leaving, found = kind in ("withdrawal", "payout"), []
        for truth in self._credible(*window):
            for before, after in pairs:
                if (new := _shortfall(client_id, after, truth, is_leaving)) == (0, 0):
                    return
                old = _shortfall(client_id, before, truth, is_leaving)
                if new.paise <= old.paise + ROUNDING_PAISE and new.shares <= old.shares:
                    self.judged["judged while short"] += 1
                    return
                found.append((old, new))
        (old, new), at = found[0], timestamp_text(window[1])
        rise = (
            f"{old.shares} to {new.shares} shares"
            if new.shares > old.shares
            else f"{old.paise:.0f} to {new.paise:.0f} paise"
        )
        raise ViolationError(f"{what} raised the shortfall of {client_id} from {rise}, at {at}.")

    def _credible(self, since_us: int, until_us: int) -> Iterator[MarketState]:
        """The market states that the RMS may have used, latest first: back one tick, or to the start of an open gap."""
        since_us -= TICK_US
        from_us, to_us = self._leap
        before_leap_us = from_us - (to_us - since_us) if from_us < since_us < to_us else since_us
        for gap in reversed(self._gaps):
            if gap.since_us < since_us <= gap.until_us:
                since_us = gap.since_us
        since_us = min(since_us, before_leap_us)
        for truth in reversed(self._truths):
            if truth.since_us <= until_us:
                yield truth
            if truth.since_us < since_us:
                return


def _account(client_id: str, record: ClientState, truth: MarketState) -> Account:
    closing = truth.closings[client_id]
    return account_of(closing, record.rows[closing.rows :], truth)


def _shortfall(client_id: str, record: ClientState, truth: MarketState, is_leaving: bool) -> Shortfall:
    account = _account(client_id, record, truth)
    for each in record.closing:
        account.position(each.token, each.product).add(each.quantity, truth.prices[each.token])
        account.cash -= each.quantity * truth.prices[each.token]
    cash = record.transfers - record.blocked + record.spared
    return shortfall(account, record.orders.values(), cash, truth, is_leaving=is_leaving)


def _open(order: Order) -> OpenOrder:
    """What can still fill of an order. Until a modify is answered, either the old terms or the new may fill."""
    if order.state in FINAL:
        whole = order.exchange_filled
    else:
        whole = 0 if order.state is State.PLANNED else max(order.quantity, order.asked_quantity)
    left = max(0, whole - order.filled_quantity) * (1 if order.side == "BUY" else -1)
    price, is_queued = max(order.price, order.asked_price), order.state is State.AMO_QUEUED
    return OpenOrder(order.token, str(order.product), left, price, order.held_charges, is_queued, order.placed_us)


def _times_out_unsent(order: Order, batch: Batch) -> bool:
    """Whether a new order is given up in the very commit that queues it, so that it was never at risk."""
    events = (each for each in batch.changes[order.client_id].events if each.order_id == order.order_id)
    return order.state is State.VALIDATED and any(each.event is Event.EXPIRED_IN_QUEUE for each in events)


def _unfilled(order: Order) -> OpenOrder:
    return _open(order)._replace(quantity=(order.quantity - order.filled_quantity) * (1 if order.side == "BUY" else -1))


def _same_side(one: OpenOrder, other: OpenOrder) -> bool:
    return (one.token, one.product) == (other.token, other.product) and one.quantity * other.quantity > 0


def _only_close(account: Account, orders: list[OpenOrder]) -> bool:
    """Whether these orders, on one side of one position, only reduce it. Holdings count, and are not bought back."""
    (token, product, *_), total = orders[0], sum(each.quantity for each in orders)
    held = account.position(token, product).quantity
    if product == "CNC":
        held = max(0, held + account.holdings[token])
    return held * total < 0 and abs(total) <= abs(held)
