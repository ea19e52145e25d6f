"""The exchange's own instruments. NSE's shares and the indices have their public tokens; the rest are made up."""

import csv
import zlib
from calendar import monthrange
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from decimal import Decimal
from importlib.resources import files
from itertools import islice
from typing import NamedTuple

import msgspec

from marketdata.calendar import Calendar
from marketdata.venues import SEGMENT_CODES, price_scale
from sandbox.exchange.core.state import Instrument
from sandbox.market_model import liquidity
from sandbox.market_model.assets import FIRST_VIX, VIX
from sandbox.market_model.chain import CHAINS, around, expiry_weekday, weekly_expiries


class Share(msgspec.Struct):
    symbol: str
    token: int
    name: str
    tick: int
    close: int  # rupees
    isin: str
    weight: int
    indices: str  # besides NIFTY 50, which has them all


class Example(msgspec.Struct):
    """A security that is listed to show a rule of the market. It is on NSE alone, and in no index."""

    symbol: str
    token: int
    name: str
    tick: int
    lot_size: int
    close: int  # rupees
    isin: str
    band_percent: int
    var_percent: Decimal  # with the extreme loss margin
    liveliness: float  # how far its price moves, where a share's moves by 1
    fund: str  # `equity` or `liquid`, if it is one


class Product(NamedTuple):
    """The contracts on one underlying."""

    name: str
    venue: str
    lot_size: int
    future_tick: int
    strike_step: int = 0  # rupees
    # The busy options. An index also lists the rest of its chain.
    strikes_each_side: int = 0
    weeklies: int = 0
    monthly_options: int = 0
    spot: float = 0  # rupees, where the underlying is not listed
    expiry_day: int = 0  # of the month, on MCX


def _rows(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader(files(__package__).joinpath(name).read_text().splitlines()))


SHARES = msgspec.convert(_rows("shares.csv"), list[Share], strict=False)
EXAMPLES = {each.symbol: each for each in msgspec.convert(_rows("examples.csv"), list[Example], strict=False)}
ISINS = {share.symbol: share.isin for share in SHARES} | {symbol: each.isin for symbol, each in EXAMPLES.items()}
VAR_PERCENTS = {symbol: each.var_percent for symbol, each in EXAMPLES.items()}
IN_BAN = "SAIL"

# Token, venue, symbol, level, and how `shares.csv` marks its members.
INDICES = (
    (256265, "NSE", "NIFTY 50", 25_000, ""),
    (260105, "NSE", "NIFTY BANK", 57_000, "BANK"),
    (257801, "NSE", "NIFTY FIN SERVICE", 27_000, "FIN"),
    (259849, "NSE", "NIFTY IT", 36_000, "IT"),
    (265, "BSE", "SENSEX", 82_000, "SENSEX"),
)
PRODUCTS = (
    Product("NIFTY", "NFO", 65, 10, 50, 10, weeklies=2, monthly_options=1),
    Product("BANKNIFTY", "NFO", 30, 20, 100, 10, monthly_options=2),
    Product("SENSEX", "BFO", 20, 5, 100, 10, weeklies=1, monthly_options=1),
    Product("HDFCBANK", "NFO", 650, 5, 10, 5, monthly_options=1),
    Product("INFY", "NFO", 400, 10, 20, 5, monthly_options=1),
    Product("RELIANCE", "NFO", 500, 10, 10, 5, monthly_options=1),
    Product("SBIN", "NFO", 750, 10, 10, 5, monthly_options=1),
    Product("TCS", "NFO", 225, 10, 20, 5, monthly_options=1),
    Product("USDINR", "CDS", 1, 25, spot=90),
    Product("EURINR", "CDS", 1, 25, spot=104),
    Product("CRUDEOIL", "MCX", 1, 100, spot=5_800, expiry_day=19),
    Product("GOLD", "MCX", 1, 100, spot=130_000, expiry_day=5),
    Product("SILVER", "MCX", 1, 100, spot=180_000, expiry_day=5),
    Product(IN_BAN, "NFO", 4700, 1, 5, 2, monthly_options=1),
)

WEEKLY_MONTHS = "123456789OND"
MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
VIX_TOKEN = 264969
_OPTION_TICK = 5
_QUIET = 0.1  # the open interest of the other expiries, where a busy one's is 1


def made_up_token(venue: str, symbol: str) -> int:
    """A token above the exchanges' own, and below 2**31."""
    return (2_000_000 + zlib.crc32(f"{venue}:{symbol}".encode()) % 6_000_000) * 256 + SEGMENT_CODES[venue]


def cash_market() -> Iterator[Instrument]:
    for share in SHARES:
        for venue, token in (("NSE", share.token), ("BSE", made_up_token("BSE", share.symbol))):
            listed = Instrument(token, venue, share.symbol, share.name, "EQ", venue, share.tick, 1)
            listed.listed_price, listed.band_percent = share.close * 100, 10
            yield listed
    for token, venue, symbol, level, mark in INDICES:
        members = {f"NSE:{each.symbol}": each.weight * 10**6 // each.close for each in SHARES if mark in each.indices}
        yield Instrument(token, venue, symbol, symbol, "EQ", "INDICES", 1, 1, listed_price=level * 100, members=members)
    yield Instrument(VIX_TOKEN, "NSE", VIX, VIX, "EQ", "INDICES", 1, 1, listed_price=round(FIRST_VIX * 100))
    for each in EXAMPLES.values():
        listed = Instrument(each.token, "NSE", each.symbol, each.name, "EQ", "NSE", each.tick, each.lot_size)
        listed.listed_price, listed.band_percent = each.close * 100, each.band_percent
        yield listed


def contracts(product: Product, day: date, spot: float, calendar: Calendar) -> Iterator[Instrument]:
    """The contracts that should be listed on a day, with strikes around the spot price."""
    monthlies = _monthly_expiries(product, day, calendar)
    for expiry in monthlies:
        yield contract(product, "FUT", expiry, 0, calendar)
    if not product.strike_step:
        return
    busy = busy_expiries(product, day, calendar)
    for expiry, strikes in sorted(_strikes(product, day, spot, calendar).items()):
        for strike in strikes:
            popularity = float(liquidity.popularity(strike, spot)) * (1 if expiry in busy else _QUIET)
            for kind in ("CE", "PE"):
                yield contract(product, kind, expiry, strike, calendar, popularity)


def busy_expiries(product: Product, day: date, calendar: Calendar) -> set[date]:
    """The expiries whose options trade most."""
    monthlies = _monthly_expiries(product, day, calendar)[: product.monthly_options]
    return {*monthlies, *_weekly_expiries(product.venue, product.weeklies, day, calendar)}


def busy_distances(day: date, calendar: Calendar) -> dict[tuple[str, date | None], float]:
    """How many rupees from the spot price the busy options lie, by underlying and expiry."""
    return {
        (product.name, expiry): (product.strikes_each_side + 0.5) * product.strike_step
        for product in PRODUCTS
        if product.strike_step
        for expiry in busy_expiries(product, day, calendar)
    }


def _strikes(product: Product, day: date, spot: float, calendar: Calendar) -> dict[date, Sequence[int]]:
    """The options' strikes, by expiry."""
    busy, step = busy_expiries(product, day, calendar), product.strike_step
    if (chain := CHAINS.get(product.name)) is None:
        return dict.fromkeys(busy, around(spot, step, product.strikes_each_side))
    monthlies = _monthly_expiries(product, day, calendar)
    near = {*busy, *monthlies[: chain.monthlies], *_weekly_expiries(product.venue, chain.weeklies, day, calendar)}
    far = (monthly_expiry(product, month, calendar) for month in chain.far_months(monthlies[-1]))
    return {
        **{expiry: chain.strikes(spot, step, is_busy=expiry in busy) for expiry in near},
        **{expiry: chain.far_strikes(spot) for expiry in far},
    }


def contract(
    product: Product, kind: str, expiry: date, strike: float, calendar: Calendar, popularity: float = 1
) -> Instrument:
    """A future, whose strike is 0, or an option. `popularity` scales its open interest."""
    venue, month = product.venue, expiry.month - 1
    is_monthly = not strike or expiry == monthly_expiry(product, expiry, calendar)
    series = MONTHS[month] if is_monthly else f"{WEEKLY_MONTHS[month]}{expiry:%d}"
    symbol = f"{product.name}{expiry:%y}{series}{f'{strike:.10g}' if strike else ''}{kind}"
    token = made_up_token(venue, symbol)
    segment, tick = (f"{venue}-OPT", _OPTION_TICK) if strike else (f"{venue}-FUT", product.future_tick)
    listed = Instrument(token, venue, symbol, product.name, kind, segment, tick, product.lot_size, expiry)
    listed.strike, listed.band_percent = round(strike * price_scale(token)), 10
    listed.open_interest = int((10_000 + token // 256 % 10_000) * popularity) * product.lot_size
    return listed


def _monthly_expiries(product: Product, day: date, calendar: Calendar) -> list[date]:
    months = (divmod(day.year * 12 + day.month - 1 + ahead, 12) for ahead in range(4))
    expiries = (monthly_expiry(product, date(year, month + 1, 1), calendar) for year, month in months)
    return [expiry for expiry in expiries if expiry >= day][:3]


def monthly_expiry(product: Product, month: date, calendar: Calendar) -> date:
    """The expiry in the month that a day is in."""
    last = month.replace(day=monthrange(month.year, month.month)[1])
    if product.expiry_day:
        return calendar.expiry_day(last.replace(day=product.expiry_day))
    if product.venue in ("NFO", "BFO"):
        late = (last.weekday() - expiry_weekday(product.venue, last)) % 7
        return calendar.expiry_day(last - timedelta(days=late), product.venue)
    # Two working days before the month's last.
    last = calendar.expiry_day(last, product.venue)
    for _ in range(2):
        last = calendar.expiry_day(last - timedelta(days=1), product.venue)
    return last


def _weekly_expiries(venue: str, weeks: int, day: date, calendar: Calendar) -> list[date]:
    return list(islice(weekly_expiries(venue, day, calendar), weeks))
