"""The matching engine's whole state, which a snapshot encodes."""

from datetime import date
from enum import StrEnum
from typing import Any

import msgspec

from common.clock import SECOND_US
from marketdata.calendar import Calendar
from marketdata.calendar_files import shipped_calendar
from marketdata.corporate_actions import AllotmentTerms, Rebase
from marketdata.venues import VENUES, Phase, is_index
from orders.gateway.fix import OrdStatus
from sandbox.exchange.core.book import Book, Row

# The simulated traders. A member's code cannot be empty, so these are nobody's clients.
MAKER, TAKER = ":maker", ":taker"

WHOLE_MARKET = 0  # in place of a token
SPOT_SCALE = 10_000
EQUITY_VENUES = ("NSE", "BSE", "NFO", "BFO")


class Stage(StrEnum):
    """The steps of a venue's day. Members are told the coarser `Phase`."""

    CLOSED = "CLOSED"
    CALL = "CALL"
    CALL_LIMITS = "CALL_LIMITS"
    BUFFER = "BUFFER"
    OPEN = "OPEN"
    CLOSING_CALL = "CLOSING_CALL"
    CLOSING_LIMITS = "CLOSING_LIMITS"
    HALTED = "HALTED"
    BEFORE_POST_CLOSE = "BEFORE_POST_CLOSE"  # closed, though the day's trades are not yet final
    POST_CLOSE = "POST_CLOSE"


OPENING_CALLS = frozenset({Stage.CALL, Stage.CALL_LIMITS})
CLOSING_CALLS = frozenset({Stage.CLOSING_CALL, Stage.CLOSING_LIMITS})
CALLS = OPENING_CALLS | CLOSING_CALLS
LIMITS_ONLY = frozenset({Stage.CALL_LIMITS, Stage.CLOSING_LIMITS})
TRADING = CALLS | {Stage.OPEN}
AFTER_THE_CLOSE = frozenset({Stage.BEFORE_POST_CLOSE, Stage.POST_CLOSE})
PHASES = {
    Stage.CLOSED: Phase.CLOSED,
    Stage.OPEN: Phase.OPEN,
    Stage.HALTED: Phase.HALTED,
    Stage.BUFFER: Phase.BUFFER,
    Stage.POST_CLOSE: Phase.POST_CLOSE,
    **dict.fromkeys(OPENING_CALLS, Phase.PRE_OPEN),
    **dict.fromkeys(CLOSING_CALLS, Phase.CLOSING_AUCTION),
}
WORKING = frozenset({OrdStatus.NEW, OrdStatus.PARTIALLY_FILLED})


class Instrument(msgspec.Struct, array_like=True, gc=False):
    token: int
    venue: str
    symbol: str
    name: str  # for a derivative, its underlying
    kind: str  # EQ, FUT, CE or PE
    segment: str
    tick: int
    lot_size: int
    expiry: date | None = None
    strike: int = 0
    listed_price: int = 0
    previous_close: int = 0
    band_percent: int = 0  # 0 is wide open; an option's is of its underlying's price
    lower_band: int = 0
    upper_band: int = 0
    freeze_quantity: int = 0
    open_interest: int = 0  # at the start of the day
    own: bool = False  # part of the exchange's own market, not loaded by a member
    price_made_up: bool = False
    members: dict[str, int] | None = None  # an index's shares, and the units of each
    listed_multiplier: int = 1  # see `sizes.multiplier`

    @property
    def key(self) -> str:
        return f"{self.venue}:{self.symbol}"


class InstrumentState(msgspec.Struct, array_like=True):
    """An instrument's order book and statistics for today. It is created on first use."""

    last_price: int
    fair_price: int  # what the simulated traders think it is worth
    open_interest: int
    open_interest_high: int
    open_interest_low: int
    updated_us: int = 0
    book: Book = msgspec.field(default_factory=Book)
    buy_stops: list[tuple[int, int]] = []  # sorted (trigger, order id)
    sell_stops: list[tuple[int, int]] = []  # sorted (-trigger, order id)
    simulated: list[int] = []  # the simulated traders' orders
    quoted_us: int = 0
    skew: int = 0  # how far a control has pushed a derivative from its model price
    anchor: tuple[int, int] = (0, 0)  # an index's level, and its basket's value then; a value of 0 holds it still
    last_quantity: int = 0
    last_trade_us: int = 0
    open: int = 0
    high: int = 0
    low: int = 0
    volume: int = 0
    turnover: int = 0
    trades: int = 0
    minutes: list[list[int]] = []  # [minute, turnover, volume] of the latest minutes of continuous trading
    auction_close: int = 0  # the closing price, once the closing auction or the end of normal trading has fixed it
    reference_price: int = 0  # this and the next two are for `price_protection`
    window_prices: int = 0
    window_trades: int = 0
    marked_s: int = 0  # when the model's traders last brought it up to date
    is_on_demand: bool = False  # it is quoted only while somebody wants it
    printed_s: int = 0  # the latest second of the model's that it has traded through


class OrderTerms(msgspec.Struct, array_like=True, frozen=True, gc=False):
    order_type: str
    quantity: int
    price: int = 0
    trigger: int = 0
    disclosed: int = 0
    ioc: bool = False
    auction: int = 0  # the number of the buy-in auction that it is an offer in


class Request(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The session, member, client and instrument of an order request."""

    session: str
    member: str
    cl_ord_id: str
    client: str
    token: int
    venue: str
    symbol: str
    side: str


class Order(msgspec.Struct, array_like=True, gc=False):
    id: int
    request: Request  # the one that placed it
    terms: OrderTerms
    session: str  # where its reports go: the session of its latest accepted request
    cl_ord_id: str  # of that request
    entered_us: int
    status: str = OrdStatus.NEW
    filled: int = 0
    filled_value: int = 0
    waiting: bool = False  # for its trigger
    text: str = ""
    reject_reason: str = ""
    received: int = 1

    @property
    def leaves(self) -> int:
        return self.terms.quantity - self.filled if self.status in WORKING else 0

    @property
    def owner(self) -> str:
        return f"{self.request.member}:{self.request.client}"


class Fill(msgspec.Struct, array_like=True, gc=False):
    """A member's side of a trade."""

    trade_number: int
    order_id: int
    price: int
    quantity: int
    traded_us: int


class Orders(msgspec.Struct, array_like=True):
    """One trading day's orders from members."""

    by_id: dict[int, Order] = {}
    chains: dict[str, int] = {}  # "member:ClOrdID", for every accepted request
    fills: list[Fill] = []
    changes: list[int] = []  # the order of each report, in turn


class Venue(msgspec.Struct, array_like=True):
    stage: Stage = Stage.CLOSED
    cutoff_us: int = 0  # when expiring contracts stop, or the shares that have no closing auction
    continuous_ended_us: int = 0
    done: bool = False  # has closed for the day


class Breaker(msgspec.Struct, array_like=True):
    """A halt of the equity venues by a circuit breaker. Both times are 0 if it lasts for the day."""

    auction_us: int
    reopens_us: int
    stage: Stage = Stage.HALTED


class Ban(msgspec.Struct, array_like=True, frozen=True):
    """The days on which no client may increase its position in a stock's derivatives."""

    first: date
    last: date = date.max


class CorporateAction(msgspec.Struct, array_like=True):
    symbol: str
    ex_date: date
    rebase: Rebase


class Allotment(msgspec.Struct, array_like=True):
    """The shares that a corporate action on `symbol` brings."""

    symbol: str
    ex_date: date
    terms: AllotmentTerms
    owed: dict[str, int] = {}  # by "member:client"
    is_credited: bool = False


# By "member:client", then by symbol: a share is one holding, whichever venue it was bought on.
Shares = dict[str, dict[str, int]]


class State(msgspec.Struct):
    engine: int = 0
    seq: int = 0
    run: int = 0
    still: bool = False
    time_us: int = 0
    speed: float = 1.0
    first_day: date = date.min
    previous_day: date = date.min
    day: date = date.min
    steps: int = 0  # of the simulated traders
    last_order_id: int = 0
    last_trade_number: int = 0
    last_exec_id: int = 0
    instruments_version: int = 0
    instruments: dict[int, Instrument] = {}
    tokens: dict[str, int] = {}  # by "VENUE:SYMBOL"
    spots: dict[str, int] = {}  # each underlying, at SPOT_SCALE; the price counts only where it is not itself listed
    listed_spots: dict[str, int] = {}
    indices: list[int] = []  # those computed from members
    boards: dict[int, InstrumentState] = {}
    venues: dict[str, Venue] = msgspec.field(default_factory=lambda: {venue: Venue() for venue in VENUES})
    halts: dict[int, int] = {}  # by token: when its reopening auction ends, or 0 before that has begun
    today: Orders = msgspec.field(default_factory=Orders)
    yesterday: Orders = msgspec.field(default_factory=Orders)
    positions: dict[str, dict[int, int]] = {}  # in derivatives, by owner and token
    holdings: Shares = {}
    unsettled: list[Shares] = []  # each earlier day's deliveries, oldest first; several after a settlement holiday
    actions: list[CorporateAction] = []  # still to come
    lot_sizes: dict[str, int] = {}  # of the underlyings whose lots an action has changed
    unadjusted: dict[int, Instrument] = {}  # by token: the loaded contracts that actions have changed, as they were
    calendar: Calendar = msgspec.field(default_factory=shipped_calendar)  # until the broker sends its own
    # Set by `Start`. A journal that was written without gross settlement or LPP must replay without them.
    has_market_rules: bool = False
    protection_window: int = 0
    breaker: Breaker | None = None
    breaches: list[int] = []  # the percentages that have halted the market today, negative for a fall
    previous_highs: dict[int, int] = {}  # by token: the last trading day's, of securities that settle gross
    bans: dict[str, Ban] = {}  # by underlying
    market_wide_limits: dict[str, int] = {}  # by underlying, in shares
    successors: dict[str, str] = {}  # by former key: the listing's key now
    underlyings: dict[str, str] = {}  # likewise, for the names of underlyings
    retiring: dict[int, int] = {}  # by token: the token that has replaced it today
    allotments: list[Allotment] = []
    early_expiries: dict[str, date] = {}  # by underlying: the eve of its merger or demerger
    model: str = ""  # that the simulated traders have been following
    model_since_s: int = 0  # 0 if from the first
    scales: dict[str, list[tuple[int, float]]] = {}  # by underlying: from each second on, its price over the model's
    closes: dict[int, int] = {}  # by token: today's closing prices, where the model has fixed them
    has_wider_chains: bool = False
    pauses: list[tuple[int, int]] = []  # the first second and the end of each circuit breaker's halt
    other_pauses: dict[str, list[tuple[int, int]]] = {}  # likewise, by the scopes of `core.pauses`
    anchors: dict[int, tuple[date, int]] = {}  # by token: a day and its previous close, which place it in the model
    stale_closes: set[int] = set()  # loaded instruments whose previous close the model has yet to work out

    def find(self, key: str) -> Instrument | None:
        """Returns the listing that has this key, or that had it before a rename."""
        return self.instruments.get(self.tokens.get(self.successors.get(key, key), 0))

    def security_of(self, symbol: str) -> str:
        """Returns the depository's name for a share, which follows its symbol on NSE."""
        return self.successors.get(f"NSE:{symbol}", "").removeprefix("NSE:") or symbol

    def find_order(self, member: str, cl_ord_id: str) -> Order | None:
        chain = f"{member}:{cl_ord_id}"
        for orders in (self.today, self.yesterday):
            if chain in orders.chains:
                return orders.by_id[orders.chains[chain]]
        return None

    def last_price(self, instrument: Instrument) -> int:
        board = self.boards.get(instrument.token)
        return instrument.previous_close if board is None else board.last_price

    def last_day(self, contract: Instrument) -> date | None:
        """Returns a contract's listed expiry, or the earlier day to which a holiday or a merger has moved it."""
        if not self.has_market_rules:
            return contract.expiry
        last = contract.expiry and self.calendar.expiry_day(contract.expiry, contract.venue)
        if last and self.early_expiries and contract.venue in EQUITY_VENUES:
            return min(last, self.early_expiries.get(contract.name, last))
        return last

    def expires_today(self, contract: Instrument) -> bool:
        """Whether today is a contract's last day."""
        return self.last_day(contract) == self.day

    def venue_stage(self, venue: str) -> Stage:
        stage = self.venues[venue].stage
        if stage in AFTER_THE_CLOSE:
            is_held = stage is Stage.POST_CLOSE and not self.breaker and WHOLE_MARKET not in self.halts
            return stage if is_held else Stage.CLOSED
        if self.breaker and stage is not Stage.CLOSED and venue in EQUITY_VENUES:
            stage = self.breaker.stage
        if stage in (Stage.CLOSED, Stage.HALTED) or WHOLE_MARKET not in self.halts:
            return stage
        return Stage.CALL if self.halts[WHOLE_MARKET] else Stage.HALTED

    def stage(self, instrument: Instrument) -> Stage:
        venue = self.venues.get(instrument.venue)
        if venue is None:
            return Stage.CLOSED
        stage = venue.stage
        if stage in AFTER_THE_CLOSE:
            return Stage.CLOSED if instrument.token in self.halts else self.venue_stage(instrument.venue)
        if self.breaker and stage is not Stage.CLOSED and instrument.venue in EQUITY_VENUES:
            stage = self.breaker.stage
        past_cutoff = self.time_us >= venue.cutoff_us
        if stage is Stage.OPEN:
            if past_cutoff and venue.cutoff_us and self.expires_today(instrument) and self.stops_early(instrument):
                return Stage.CLOSED
        elif stage in CLOSING_CALLS and instrument.symbol not in self.spots:
            stage = Stage.CLOSED if past_cutoff else Stage.OPEN
        elif stage in OPENING_CALLS and instrument.strike:
            stage = Stage.BUFFER
        if self.halts and stage not in (Stage.CLOSED, Stage.HALTED):
            reopenings = [self.halts[token] for token in (WHOLE_MARKET, instrument.token) if token in self.halts]
            if reopenings:
                return Stage.CALL if all(reopenings) else Stage.HALTED
        return stage

    def has_closed(self, instrument: Instrument) -> bool:
        """Whether an instrument has stopped trading at a close that the model has fixed."""
        has_ended = instrument.token in self.closes and self.venues[instrument.venue].continuous_ended_us
        return bool(has_ended) and self.stage(instrument) not in TRADING

    def stops_early(self, instrument: Instrument) -> bool:
        """Whether a contract stops before its venue does on its last day."""
        listed = self.find(f"NSE:{instrument.name}")
        return listed is None or (self.has_market_rules and is_index(listed.token))

    def rescale(self, name: str, factor: float, *, is_tick: bool = False) -> None:
        """Notes an underlying's new scale. A recording's ticks are many, so each replaces any other of its minute."""
        scales, second = self.scales.setdefault(name, []), self.time_us // SECOND_US
        if is_tick and scales and scales[-1][0] // 60 == second // 60:
            second = scales.pop()[0]
        scales.append((second, factor))

    def anchor(self, listing: Instrument) -> None:
        """Makes the model's prices for a share or an index that it does not know go on from its previous close."""
        self.stale_closes.discard(listing.token)
        if self.model and not listing.expiry:
            self.anchors[listing.token] = self.day, listing.previous_close

    def reported_tokens(self) -> set[int]:
        """The instruments whose trading the bhavcopy shows.

        Working out the model's day for every option and every loaded instrument would take too long. So these are shown
        if a member has traded them, and never because somebody happened to look.
        """
        if not self.model:
            return set(self.boards)
        filled = {self.today.by_id[fill.order_id].request.token for fill in self.today.fills}
        return {token for token, each in self.instruments.items() if token in filled or (each.own and not each.strike)}

    def banned_on(self, day: date) -> list[str]:
        return sorted(name for name, ban in self.bans.items() if ban.first <= day <= ban.last)


def encode_book(book: Book) -> list[Row]:
    return book.rows()


def decode_book(_: type, rows: Any) -> Book:
    return Book(rows)
