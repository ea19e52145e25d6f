"""The engine's in-memory state, and the batch of changes that it has yet to commit."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from datetime import date

import msgspec
from msgspec.structs import replace

from common.clock import SECOND_US
from marketdata.calendar import USUAL_WEEK
from marketdata.contracts import Contract
from marketdata.feed.packets import Quote
from marketdata.hours import moment_us
from marketdata.venues import Phase
from orders.model.account import Account, AccountChange
from orders.model.commands import BY_BROKER, ItemResult, VenueRequest
from orders.model.numbering import date_of, id_before_first, partition_of
from orders.model.records import Day, Key, Order, Row, Validity
from orders.model.states import FINAL, TRANSITIONS, Event, IllegalTransitionError, State
from risk.last_prices import LastPrices
from risk.limits import RiskLimits, cut_offs, delivery_cut_off
from risk.margin.risk_parameters import RiskParameters
from risk.obligations import NOTHING_CLOSED, Closes
from risk.unbooked_actions import UnbookedAction
from risk.vocabulary import Name, RiskRejection

_INHERITED = (
    *("client_id", "app_id", "wants_postbacks", "algo_id", "tag", "variety", "exchange", "symbol", "token"),
    *("side", "product", "price", "worst_price", "protection_bp", "source"),
)


class EngineConfig(msgspec.Struct, frozen=True):
    """The engine's settings that come from the deployment."""

    secret: bytes = b""  # makes the times of the peak-margin snapshots unpredictable
    needs_collateral: bool = False  # no position is opened until the broker's own collateral is known


class Batch(msgspec.Struct):
    """The changes for one transaction, and the requests to send to the exchange once it has committed."""

    changes: dict[str, AccountChange] = {}
    events: int = 0
    keys: list[Key] = []
    rows: list[Row] = []
    adjusted: set[str] = set()  # accounts that have changed otherwise than by an order
    awaited_by: list[str] = []  # accounts that the loader will read again once this is committed
    instructions: list[VenueRequest] = []
    day: Day | None = None  # if it has changed
    invalidates_cache: bool = False  # by a new day, or new rates


class EngineState:
    """The accounts, risk parameters, prices and market state that every part of the engine shares."""

    def __init__(self, quote: Callable[[int], Quote | None], day: Day | None, last_ids: dict[int, int]) -> None:
        self.quote = quote
        self.day = day
        self.last_ids = last_ids  # by partition
        self.accounts: dict[str, Account] = {}
        self.contracts: dict[Name, Contract] = {}  # the listed ones that have been asked for
        self.params: dict[Name, RiskParameters] = {}  # of those, and of all that accounts have traded or pledged
        self.awaits_rates = False  # some risk parameters are known to be out of date
        self.awaiting_ledger: set[str] = set()  # accounts that have had a posting, and are being read again
        self.actions: Sequence[UnbookedAction] = ()
        self.prices = LastPrices(quote)
        self.halt: RiskRejection | None = None  # while there is one, orders can be cancelled and nothing else is done
        self.broker_used_paise = 0  # of its collateral at the clearing corporation
        self.broker_close_only: RiskRejection | None = None
        self.calendar = USUAL_WEEK  # loaded with the limits, and set before them
        self.set_limits(RiskLimits())
        self.phases: dict[str, Phase] = {}
        self.post_close: set[str] = set()  # the venues in that session, whose phase here is CLOSED
        self.phase_dates: dict[str, date] = {}  # the trading date for which each venue last announced its phase
        self.now_us = 0  # real time, plus `ahead_us`
        self.ahead_us = 0  # the time that a sandbox's exchange has stepped through
        self.held_us = 0  # the market time, while a sandbox's exchange holds its clock
        self.origin = BY_BROKER  # of whatever is being applied
        self.pending_follow_up: dict[int, Order] = {}  # for `FollowUp`, before the batch is taken
        self.ended_steps: list[Order] = []  # of plans, that `Planner` is to look at before the batch is taken
        self.batch = Batch()
        self._keys_by_lifetime: defaultdict[int, deque[Key]] = defaultdict(deque)

    @property
    def trading_date(self) -> date | None:
        """The exchange's trading date, or None until it has sent one."""
        return self.day.trading_date if self.day else None

    @property
    def closed_today(self) -> Closes:
        return self.day.closed_today if self.day else NOTHING_CLOSED

    @property
    def market_us(self) -> int:
        return self.held_us or self.now_us - self.ahead_us + (self.day.clock_offset_us if self.day else 0)

    def set_limits(self, limits: RiskLimits) -> None:
        self.limits = limits
        self.cut_offs = cut_offs(limits, self.day.trading_date, self.calendar) if self.day else {}
        self.delivery_cut_off_us, self.devolvement_cut_off_us = (
            delivery_cut_off(limits, venue, self.day.trading_date, self.calendar) if self.day else 0
            for venue in ("NFO", "MCX")
        )

    def is_of_an_earlier_day(self, order: Order) -> bool:
        return self.day is not None and date_of(order.order_id) < self.day.trading_date

    def open_us(self, venue: str) -> int | None:
        """Returns when the venue's continuous trading begins today, or None if it does not."""
        if (day := self.trading_date) is None or not self.calendar.is_trading_day(day, venue):
            return None
        return moment_us(day, self.calendar.hours(venue, day).open)

    def is_past_cut_off(self, venue: str) -> bool:
        return self.market_us >= self.cut_offs[venue]

    def remember(
        self,
        account: Account,
        name: str,
        lifetime_s: int,
        fingerprint: int = 0,
        order_id: int = 0,
        parts: tuple[ItemResult, ...] = (),
    ) -> None:
        key = Key(account.client_id, name, fingerprint, order_id, self.now_us + lifetime_s * SECOND_US)
        if parts:
            key.parts = msgspec.json.encode(parts).decode()
        account.keys[name] = key
        self.batch.keys.append(key)
        self._keys_by_lifetime[lifetime_s].append(key)

    def replace_key(self, account: Account, name: str, lifetime_s: int, number: int) -> None:
        """Stores a key, replacing any earlier write in this batch, because one statement cannot write a key twice."""
        old = account.keys.get(name)
        self.batch.keys = [key for key in self.batch.keys if key is not old]
        self.remember(account, name, lifetime_s, order_id=number)

    def forget_expired_keys(self) -> None:
        """Drops expired idempotency keys. Keys that were loaded from Postgres stay until the new day."""
        for keys in self._keys_by_lifetime.values():
            while keys and keys[0].expires_us <= self.now_us:
                key = keys.popleft()
                if (known := self.accounts[key.client_id].keys).get(key.key) is key:
                    del known[key.key]

    def register_order(self, account: Account, order: Order) -> None:
        """Gives a new order its id. Record its first event next."""
        partition = partition_of(order.client_id)
        order.order_id = self.last_ids[partition] = self.last_ids[partition] + 1
        account.add(order)
        if order.ttl_minutes:
            self.pending_follow_up[order.order_id] = order

    def child_order(self, parent: Order) -> Order:
        """Drafts the leg that follows an order: a day order with the same side and price, and no quantity yet."""
        kept = {name: getattr(parent, name) for name in _INHERITED}
        order = Order(order_id=0, key="", validity=Validity.DAY, placed_us=self.market_us, quantity=0, **kept)
        order.parent_id, order.leg = parent.parent_id or parent.order_id, parent.leg + 1
        order.requested_us, order.placed_by = self.now_us, BY_BROKER.actor
        return order

    def record(self, order: Order, event: Event, state: State, code: str = "", message: str = "") -> AccountChange:
        """Records an order event. This is the only way an order changes, so state, hold and audit trail agree."""
        if state is not order.state and state not in TRANSITIONS[order.state]:
            raise IllegalTransitionError(f"Order {order.order_id} cannot go from {order.state} to {state} by {event}.")
        account = self.accounts[order.client_id]
        order.state, order.event, order.code, order.message = state, event, code, message
        origin = self.origin
        order.actor, order.device, order.address = origin.actor, origin.device, origin.address
        if order.asked_quantity and state is not State.MODIFY_PENDING:
            order.forget_modify()
        if state in FINAL:
            order.cancel_wanted = False

        quantity, price = order.hold_needed()
        if quantity != order.held_quantity or price != order.held_price:
            account.set_hold(order, self.params[order.exchange, order.symbol], quantity, price)
        if account.reduce_only_orders and order.is_finished:
            account.reduce_only_orders.pop(order.order_id, None)
        if order.plan_id and order.is_finished and account.leave_plan(order):
            self.ended_steps.append(order)

        change = self.batch.changes.get(order.client_id)
        if change is None:
            change = self.batch.changes[order.client_id] = AccountChange(order.client_id, 0)
        order.seq = change.seq = account.seq = account.seq + 1
        order.version, order.updated_us = order.version + 1, self.market_us
        change.events.append(replace(order))
        self.batch.events += 1
        return change

    def begin_day(self, day: Day) -> None:
        self.day = self.batch.day = day
        self.batch.invalidates_cache = True
        self.set_limits(self.limits)
        self.last_ids = {partition: id_before_first(day.trading_date, partition) for partition in self.last_ids}
        for account in self.accounts.values():
            account.begin_day(day.trading_date, self.now_us, self.params)
            account.portfolio.closed_today = day.closed_today
