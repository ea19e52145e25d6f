"""What each control takes. Prices are rupees, and an instrument is named like "NSE:INFY"."""

import re
from datetime import date, datetime, time
from decimal import Decimal
from typing import Annotated, Literal

import msgspec

from common import money
from common.clock import SECOND_US
from marketdata.calendar import CalendarEntry
from marketdata.corporate_actions import AllotmentTerms
from marketdata.venues import price_scale
from sandbox.exchange.core.state import Instrument, State
from sandbox.exchange.errors import ExchangeError
from sandbox.exchange.faults import Kind
from sandbox.exchange.instrument_rows import MAX_POINTS, InstrumentRow

MAX_ROWS = 200_000
MAX_PRINTS = 1_000_000
_NUMBER = r"([0-9]{1,9}(?:\.[0-9]{1,20})?)"
_SPAN = re.compile(f"(?:{_NUMBER}d)?(?:{_NUMBER}h)?(?:{_NUMBER}m)?(?:{_NUMBER}s?)?")

Quantity = Annotated[int, msgspec.Meta(ge=1, le=10**8)]
Rows = Annotated[list[InstrumentRow], msgspec.Meta(max_length=MAX_ROWS)]


class NoArguments(msgspec.Struct, forbid_unknown_fields=True):
    pass


class Member(NoArguments):
    member: str | None = None


class Listings(NoArguments):
    with_loaded: bool = False


class RecordsQuery(Member):
    open_only: bool = False


class Changes(Member):
    after: Annotated[str, msgspec.Meta(pattern=r"^([0-9]{1,20}:[0-9]{1,12}:[0-9]{1,12})?$")] = ""


class Orders(Member):
    cl_ord_ids: Annotated[list[str], msgspec.Meta(max_length=MAX_ROWS)] = []


class Named(NoArguments):
    instrument: str


class ChangePhase(NoArguments):
    phase: Literal["PRE_OPEN", "OPEN", "CLOSING_AUCTION", "POST_CLOSE", "CLOSED"]
    venue: str | None = None


class Skip(NoArguments):
    to: str


class Advance(NoArguments):
    by: str | float


class NextDay(NoArguments):
    at: str | None = None


class CalendarEntries(NoArguments):
    entries: Annotated[tuple[CalendarEntry, ...], msgspec.Meta(max_length=MAX_ROWS)]


class Speed(NoArguments):
    speed: Annotated[float, msgspec.Meta(ge=0.01, le=3600)]


class Halt(NoArguments):
    instrument: str | None = None


class Resume(Halt):
    auction_seconds: Annotated[float, msgspec.Meta(ge=0, le=86_400)] = 0


class MovePrice(Named):
    price: Decimal
    quantity: Quantity | None = None


class Fill(Member, kw_only=True):
    order_id: str | int
    quantities: Annotated[list[Quantity], msgspec.Meta(min_length=1, max_length=10_000)] | None = None
    price: Decimal | None = None


class Holding(Member, kw_only=True):
    client: Annotated[str, msgspec.Meta(min_length=1, max_length=64)]
    instrument: str
    quantity: Annotated[int, msgspec.Meta(ge=0, le=10**12)]


class Position(Member, kw_only=True):
    client: Annotated[str, msgspec.Meta(min_length=1, max_length=64)]
    instrument: str
    quantity: Annotated[int, msgspec.Meta(ge=-(10**12), le=10**12)]


BroughtForward = Annotated[list[Position], msgspec.Meta(max_length=MAX_ROWS)]


class CorporateAction(Named):
    ex_date: date
    old_shares: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 1
    new_shares: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 1
    dividend_paise: Annotated[int, msgspec.Meta(ge=0, le=MAX_POINTS)] = 0


class Allotment(NoArguments):
    symbol: str
    ex_date: date
    terms: AllotmentTerms | None = None


class Subscription(NoArguments):
    client: str
    symbol: str
    ex_date: date
    shares: Annotated[int, msgspec.Meta(ge=0, le=10**12)]
    member: str | None = None


class Rename(NoArguments):
    venue: str
    old_symbol: str
    symbol: Annotated[str, msgspec.Meta(pattern=r"\A[ -~]{1,64}\Z")]
    token: Annotated[int, msgspec.Meta(ge=1, lt=2**32)]
    name: Annotated[str, msgspec.Meta(max_length=200)]


Renames = Annotated[list[Rename], msgspec.Meta(max_length=MAX_ROWS)]


class Ban(Named):
    lifted: bool = False


class MarketWideLimit(Named):
    shares: Annotated[int, msgspec.Meta(ge=1, le=10**12)]


class ClearFaults(NoArguments):
    kind: Kind | None = None


class Replay(NoArguments):
    # By instrument: the time, the price and the quantity of each print.
    prints: dict[str, list[tuple[datetime, Decimal, Annotated[int, msgspec.Meta(ge=0, le=10**9)]]]]


def instrument(state: State, name: str) -> Instrument:
    found = state.find(name) or state.find(name.strip().upper())
    if found is None:
        raise ExchangeError(f"The exchange lists no instrument {name!r}. Name one like NSE:INFY.")
    return found


def points(priced: Instrument, rupees: Decimal, *, rounded: bool = False) -> int:
    scale = price_scale(priced.token)
    if not rupees.is_finite() or not Decimal(1) / scale <= rupees <= MAX_POINTS // scale:
        raise ExchangeError(f"The price {rupees} must be above zero and at most {MAX_POINTS // scale}.")
    exact = round(rupees * scale) if rounded else money.to_points(rupees, scale)
    if exact is None:
        raise ExchangeError(f"The price {rupees} has more decimal places than {priced.key} trades in.")
    return exact


def span_us(given: str | float) -> int:
    """Reads a span of time: seconds, or text such as 30s, 1m or 1h30m."""
    text = str(given).replace(" ", "").lower()
    if not (found := _SPAN.fullmatch(text)) or not text:
        raise ExchangeError(f"{given!r} is not a span of time such as 30s, 1m, 1h30m or 2d.")
    parts = zip(found.groups("0"), (86_400, 3600, 60, 1), strict=True)
    return round(sum(Decimal(number) * seconds for number, seconds in parts) * SECOND_US)


def time_of_day(text: str) -> time:
    hour, colon, rest = text.strip().partition(":")
    try:
        parsed = time.fromisoformat(f"{hour:0>2}{colon}{rest}")
    except ValueError:
        parsed = None
    if parsed is None or parsed.tzinfo or not colon:
        raise ExchangeError(f"{text!r} is not a time of day in IST, such as 15:20 or 15:20:30.")
    return parsed
