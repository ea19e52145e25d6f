"""Works out which security a symbol or a file's name means, in the market model's terms."""

import re
from calendar import monthrange
from datetime import date, timedelta
from functools import lru_cache

from common.tabular import FileError
from marketdata.calendar import Calendar
from marketdata.venues import VENUES
from sandbox.exchange.core.prices import INDEX_KEYS
from sandbox.exchange.demo import universe
from sandbox.market_model.assets import EQUITY, VIX, Security
from sandbox.market_model.chain import expiry_weekday

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKLY_MONTHS = "123456789OND"
_CONTRACT = re.compile(
    rf"(?P<name>.+?)(?P<year>\d\d)((?P<month>{'|'.join(_MONTHS)})|(?P<digit>[{_WEEKLY_MONTHS}])(?P<day>[0-3]\d))"
    r"(FUT|(?P<strike>[1-9]\d*(\.\d+)?)(?P<right>[CP]E))"
)
_VENUE_FIRST = re.compile(rf"^({'|'.join(VENUES)})[:_ -]")
_EXTENSIONS = re.compile(r"(\.[A-Z]+)+$")
_CONTRACT_WORDS = {"FUT", "FUTURE", "FUTURES", "OPT", "OPTION", "OPTIONS", "CE", "PE", "CALL", "PUT"}


def _squashed(text: str) -> str:
    return re.sub(r"[\W_]", "", text.upper())


_INDICES = {name: key.partition(":") for name, key in INDEX_KEYS.items()}
_INDEX_NAMES = {*_INDICES, VIX, *(each[2] for each in universe.INDICES)}
_NAMES = {
    **{_squashed(name): name for name in (*universe.ISINS, *_INDEX_NAMES, *(each.name for each in universe.PRODUCTS))},
    **{_squashed(symbol): name for name, (_, _, symbol) in _INDICES.items()},
    "VIX": VIX,
}
_CONTRACT_VENUES = {name: "BFO" for name, (venue, _, _) in _INDICES.items() if venue == "BSE"} | {
    each.name: each.venue for each in universe.PRODUCTS
}


def asset_name(symbol: str) -> str:
    """The model's name for a share or an index, such as `NIFTY` for `NSE:NIFTY 50` or `nifty50`."""
    plain = _VENUE_FIRST.sub("", symbol.strip().upper())
    return _NAMES.get(_squashed(plain), plain)


def contract(name: str, kind: str, expiry: date, strike: float) -> Security:
    return Security(name, _CONTRACT_VENUES.get(name, "NFO"), kind, expiry, strike, is_index=name in _INDEX_NAMES)


@lru_cache(maxsize=4096)
def named(symbol: str, calendar: Calendar) -> Security:
    """The security that one of Kite's trading symbols means. Raises `FileError`."""
    match = _CONTRACT.fullmatch(plain := asset_name(symbol))
    if not match:
        venue = _CONTRACT_VENUES.get(plain, "NFO")
        return Security(plain, EQUITY if venue in ("NFO", "BFO") else venue, is_index=plain in _INDEX_NAMES)
    name, year = asset_name(match["name"]), 2000 + int(match["year"])
    if match["month"]:
        expiry = _monthly_expiry(_CONTRACT_VENUES.get(name, "NFO"), year, _MONTHS.index(match["month"]) + 1, calendar)
    else:
        try:
            expiry = date(year, _WEEKLY_MONTHS.index(match["digit"]) + 1, int(match["day"]))
        except ValueError:
            raise FileError(f"The symbol {symbol} has an expiry that is not a date.") from None
    return contract(name, match["right"] or "FUT", expiry, float(match["strike"] or 0))


def in_file_name(file_name: str, calendar: Calendar) -> Security:
    """The security that a file's name begins with, as in `INFY_20210413.csv.gz`. Raises `FileError`."""
    stem = _VENUE_FIRST.sub("", _EXTENSIONS.sub("", file_name.upper()))
    words = re.split(r"[_ ]+|-(?=\d{4})", stem)
    starts = ("".join(words[:count]) for count in range(len(words), 0, -1))
    security = named(next((start for start in starts if _squashed(start) in _NAMES), words[0]), calendar)
    is_vague = not security.expiry and _CONTRACT_WORDS.intersection(words)
    if is_vague or not re.search("[A-Z]", security.name):
        raise FileError(
            "Begin its name with a trading symbol, such as INFY or NIFTY25MARFUT, or add a `symbol` column."
        )
    return security


def _monthly_expiry(venue: str, year: int, month: int, calendar: Calendar) -> date:
    last = date(year, month, monthrange(year, month)[1])
    if venue in ("NFO", "BFO"):
        last -= timedelta(days=(last.weekday() - expiry_weekday(venue, last)) % 7)
    return calendar.expiry_day(last, venue)
