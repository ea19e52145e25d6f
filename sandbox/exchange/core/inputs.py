"""Everything that can change the engine. The journal is a list of these, each with its market time."""

from datetime import date

import msgspec

from marketdata.calendar import Calendar
from marketdata.corporate_actions import AllotmentTerms
from sandbox.exchange.core.state import Ban, CorporateAction, Instrument, OrderTerms, Request, Stage


class _Input(msgspec.Struct, array_like=True):
    pass


class NewOrder(_Input, tag=1):
    request: Request
    terms: OrderTerms
    refusal: str = ""  # why it must be rejected, if that was settled before it reached the engine


class Replace(_Input, tag=2):
    request: Request
    original: str
    terms: OrderTerms
    refusal: str = ""


class Cancel(_Input, tag=3):
    request: Request
    original: str
    refusal: str = ""


class Start(_Input, tag=4):
    engine: int
    still: bool
    has_market_rules: bool = False


class Tick(_Input, tag=5):
    """Time has passed. Indices are computed on each step."""

    steps: int = 0


class SetSpeed(_Input, tag=6):
    speed: float


class SetStage(_Input, tag=7):
    venue: str
    stage: Stage
    cutoff_us: int = 0


class NewDay(_Input, tag=8):
    day: date


class Reset(_Input, tag=9):
    pass


class Halt(_Input, tag=10):
    token: int


class Reopen(_Input, tag=11):
    token: int
    auction_ends_us: int


class ListInstruments(_Input, tag=12):
    instruments: list[Instrument]
    spots: dict[str, int]
    widens: bool = False  # they are strikes that the day's move has called for, which a reset takes away


class Quotation(_Input, tag=13):
    """The simulated traders replace their orders with a ladder around `fair_price`."""

    token: int
    fair_price: int
    step: int
    lots: list[int]  # best bid, best ask, second bid and so on
    take_lots: int = 0  # then one of them buys this much, or sells if it is negative


class MovePrice(_Input, tag=14):
    """The simulated traders trade through the book to a price, and then at it."""

    token: int
    price: int
    quantity: int
    skew: int = 0
    hold: bool = False  # keeps an index there, whatever its members do
    takes_stops: bool = False  # they also trade, at that price, with the stops that it sets off


class MoveSpot(_Input, tag=15):
    name: str
    price: int


class Rebase(_Input, tag=16):
    """Gives an instrument another previous close, and so another band."""

    token: int
    previous_close: int
    lasting: bool = False  # outlives a reset
    restarts: bool = False  # its volume too begins again


class FillOrder(_Input, tag=17):
    """A simulated trader trades with one order, wherever it stands in the queue."""

    order_id: int
    quantity: int
    price: int


class SetHolding(_Input, tag=18):
    owner: str
    symbol: str
    quantity: int


class SetPosition(_Input, tag=40):
    owner: str
    token: int
    quantity: int


class SetActions(_Input, tag=41):
    actions: list[CorporateAction]


class SetAllotment(_Input, tag=42):
    symbol: str
    ex_date: date
    terms: AllotmentTerms | None  # None calls it off


class SetSubscription(_Input, tag=43):
    """`owner` takes up shares with the rights entitlement `symbol`, which ends on `ex_date`."""

    owner: str
    symbol: str
    ex_date: date
    shares: int


class Rename(_Input, tag=44):
    venue: str
    old_symbol: str
    symbol: str
    token: int
    name: str


class SetCalendar(_Input, tag=50):
    calendar: Calendar


class TripBreaker(_Input, tag=60):
    """An index has moved by `percent`, which halts the equity venues: for the day, if the two times are 0."""

    index: str
    percent: int
    auction_us: int = 0
    reopens_us: int = 0


class CutHaltShort(_Input, tag=61):
    """Begins the auction that follows a circuit breaker's halt now."""

    reopens_us: int


class SetBan(_Input, tag=62):
    name: str
    ban: Ban


class SetMarketWideLimit(_Input, tag=63):
    name: str
    shares: int


class Mark(_Input, tag=70):
    """The simulated traders bring an instrument up to date: they trade among themselves, and replace their orders."""

    token: int
    fair_price: int
    orders: list[tuple[int, int]]  # price and lots, which are negative for an offer
    marked_s: int = 0
    prints: list[tuple[int, int, int]] = []  # second, price and lots. Only the last can reach a member's order
    is_usual: bool = False  # they will mark it again soon, whether or not anybody asks
    # `prints` show only the turning points, so these sum up all the trading that they stand for.
    turnover: int = 0
    trades: int = 0
    last_lots: int = 0


class Rescale(_Input, tag=71):
    """From now on, an underlying's price is the model's times this factor."""

    name: str
    factor: float
    is_tick: bool = False  # of a recording or a live feed


class FixCloses(_Input, tag=72):
    closes: dict[int, int]  # by token


class SetModel(_Input, tag=73):
    name: str


Input = (
    NewOrder
    | Replace
    | Cancel
    | Start
    | Tick
    | SetSpeed
    | SetStage
    | NewDay
    | Reset
    | Halt
    | Reopen
    | ListInstruments
    | Quotation
    | MovePrice
    | MoveSpot
    | Rebase
    | FillOrder
    | SetHolding
    | SetPosition
    | SetActions
    | SetAllotment
    | SetSubscription
    | Rename
    | SetCalendar
    | TripBreaker
    | CutHaltShort
    | SetBan
    | SetMarketWideLimit
    | Mark
    | Rescale
    | FixCloses
    | SetModel
)
