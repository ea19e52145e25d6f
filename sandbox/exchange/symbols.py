"""Works out which security a symbol or a file's name means, in the market model's terms."""

import re
from datetime import date
from functools import lru_cache

from common.tabular import FileError
from marketdata.calendar import Calendar
from marketdata.venues import VENUES
from sandbox.exchange.core.prices import INDEX_KEYS
from sandbox.exchange.demo import universe
from sandbox.exchange.demo.universe import MONTHS, WEEKLY_MONTHS, Product
from sandbox.market_model.assets import EQUITY, VIX, Security

_CONTRACT = re.compile(
    rf"(?P<name>.+?)(?P<year>\d\d)((?P<month>{'|'.join(MONTHS)})|(?P<digit>[{WEEKLY_MONTHS}])(?P<day>[0-3]\d))"
    r"(FUT|(?P<strike>[1-9]\d*(\.\d+)?)(?P<right>[CP]E))"
)
_VENUE_FIRST = re.compile(rf"^({'|'.join(VENUES)})[:_ -]")
_EXTENSIONS = re.compile(r"(\.[A-Z]+)+$")
_CONTRACT_WORD = re.compile(r"\w*\d(FUT|[CP]E?)|FUT(URES?)?|OPT(IONS?)?|[CP]E|CALL|PUT")
# The words of a file's name that tell no instrument from another.
_PLAIN_WORDS = r"""\d{4}.* | \(\d+\) | \d*(M|MINS?|MINUTES?|S|SECONDS?|H|HOURS?|D|DAYS?|YEARS?)
    | DAILY|INTRADAY|TICKS?|CANDLES?|OHLCV?|DATA|HISTORY|HISTORICAL|PRICES?|QUOTES?|INDEX|SPOT|EQ|PART\d*"""
_PLAIN_WORD = re.compile(_PLAIN_WORDS, re.VERBOSE)
_BETWEEN_WORDS = re.compile(rf"[_\ ]+ | -(?=({_PLAIN_WORDS})(\b|_))", re.VERBOSE)


def _squashed(text: str) -> str:
    return re.sub(r"[\W_]", "", text.upper())


_INDICES = {name: key.partition(":") for name, key in INDEX_KEYS.items()}
_INDEX_NAMES = {*_INDICES, VIX, *(each[2] for each in universe.INDICES)}
_NAMES = {
    **{_squashed(name): name for name in (*universe.ISINS, *_INDEX_NAMES, *(each.name for each in universe.PRODUCTS))},
    **{_squashed(symbol): name for name, (_, _, symbol) in _INDICES.items()},
    "VIX": VIX,
}


def asset_name(symbol: str) -> str:
    """The model's name for a share or an index, such as `NIFTY` for `NSE:NIFTY 50` or `nifty50`."""
    plain = _VENUE_FIRST.sub("", symbol.strip().upper())
    return _NAMES.get(_squashed(plain), plain)


def contract(name: str, kind: str, expiry: date, strike: float) -> Security:
    return Security(name, _product(name).venue, kind, expiry, strike, is_index=name in _INDEX_NAMES)


@lru_cache(maxsize=4096)
def named(symbol: str, calendar: Calendar) -> Security:
    """The security that one of Kite's trading symbols means. Raises `FileError`."""
    match = _CONTRACT.fullmatch(plain := asset_name(symbol))
    if not match:
        venue = _product(plain).venue
        return Security(plain, EQUITY if venue in ("NFO", "BFO") else venue, is_index=plain in _INDEX_NAMES)
    name, year = asset_name(match["name"]), 2000 + int(match["year"])
    if match["month"]:
        expiry = universe.monthly_expiry(_product(name), date(year, MONTHS.index(match["month"]) + 1, 1), calendar)
    else:
        try:
            expiry = date(year, WEEKLY_MONTHS.index(match["digit"]) + 1, int(match["day"]))
        except ValueError:
            raise FileError(f"The symbol {symbol} has an expiry that is not a date.") from None
    return contract(name, match["right"] or "FUT", expiry, float(match["strike"] or 0))


def in_file_name(file_name: str, calendar: Calendar) -> Security:
    """The security that a file's name begins with, as in `INFY_20210413.csv.gz`. Raises `FileError`."""
    stem = _VENUE_FIRST.sub("", _EXTENSIONS.sub("", file_name.upper()))
    words = _BETWEEN_WORDS.sub(" ", stem).split(" ")
    count = next((count for count in range(len(words), 0, -1) if _squashed("".join(words[:count])) in _NAMES), 1)
    security, rest = named("".join(words[:count]), calendar), words[count:]
    is_a_contracts = not security.expiry and any(map(_CONTRACT_WORD.fullmatch, rest))
    is_another_index = security.is_index and not security.expiry and not all(map(_PLAIN_WORD.fullmatch, rest[:1]))
    is_nameless = _PLAIN_WORD.fullmatch(security.name) or not re.search("[A-Z]", security.name)
    if is_a_contracts or is_another_index or is_nameless:
        raise FileError(
            "Its name does not say what it records. Name it like INFY.csv, NIFTY_20250312.csv or "
            "NIFTY2531322500CE.csv, or add a `symbol` column."
        )
    return security


def _product(name: str) -> Product:
    """The terms of the contracts on an underlying. Those of one that is not built in are only a venue."""
    venue = "BFO" if INDEX_KEYS.get(name, "").startswith("BSE") else "NFO"
    return next((each for each in universe.PRODUCTS if each.name == name), Product(name, venue, 1, 1))
