"""Reads recorded ticks or Kite candles as prints: a time, a price in rupees and a quantity."""

import itertools
import re
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec

from common import tabular
from common.clock import IST
from common.tabular import FileError
from sandbox.exchange.errors import ExchangeError

Print = tuple[datetime, Decimal, int]
# Its time, its prices (one for a tick; open, high, low and close for a candle) and its volume.
_Entry = tuple[datetime, list[Decimal], int]

_OHLC = ("open", "high", "low", "close")
_TIMES, _PRICES = ("timestamp", "date", "datetime", "time"), (("ltp",), ("last_price",))
_LAYOUTS = [(when, *prices, *volume) for prices in (_OHLC, *_PRICES) for volume in (["volume"], []) for when in _TIMES]
_Candle = tuple[str, Decimal, Decimal, Decimal, Decimal, Decimal]
_BEFORE_CLOCK = re.compile(r"[ T](?=\d\d?:\d\d)")
_LONGEST_CANDLE = timedelta(hours=6, minutes=15)


def read(path: Path) -> list[Print]:
    try:
        with tabular.opened(path, is_table=False) as stream:
            text = stream.read().decode("utf-8-sig")
        entries = _json_entries(text) if text.lstrip().startswith(("{", "[")) else _csv_entries(path)
        rows = sorted(entries, key=lambda row: row[0])
        if not rows:
            raise FileError("It has no prices.")
    except UnicodeError:
        raise ExchangeError(f"{path} cannot be replayed. It is not UTF-8 text.") from None
    except (FileError, RecursionError, msgspec.DecodeError) as error:
        raise ExchangeError(f"{path} cannot be replayed. {error}") from None
    return list(_ticks(rows) if len(rows[0][1]) == 1 else _candles(rows))


def _json_entries(text: str) -> Iterator[_Entry]:
    """Parses candles from Kite's reply, its bare list of candles, or the Python client's list of objects."""
    found: Any = msgspec.json.decode(text)
    for key in ("data", "candles"):
        if isinstance(found, dict):
            found = found.get(key, found)
    if not isinstance(found, list):
        raise FileError("It has no list of candles.")
    for number, given in enumerate(found, 1):
        candle = [given.get(key) for key in ("date", *_OHLC, "volume")] if isinstance(given, dict) else given
        try:
            time_text, *numbers = msgspec.convert(candle[:6], _Candle)
        except (TypeError, msgspec.ValidationError):
            raise FileError(f"Candle {number} must have a time, open, high, low, close and volume.") from None
        yield _entry(f"Candle {number}", time_text, numbers[:4], numbers[4])


def _csv_entries(path: Path) -> Iterator[_Entry]:
    rows = tabular.read_rows(path, *_LAYOUTS)
    for first in rows:
        when, *columns = next(layout for layout in _LAYOUTS if set(layout) <= set(first.headings))
        for row in itertools.chain([first], rows):
            numbers = {column: row.number(column) for column in columns}
            volume = numbers.pop("volume", Decimal(0))
            yield _entry(f"Row {row.line}", row.text(when), list(numbers.values()), volume)


def _entry(where: str, time_text: str, prices: list[Decimal], volume: Decimal) -> _Entry:
    day_text, clock_text = [*_BEFORE_CLOCK.split(time_text, maxsplit=1), "00:00"][:2]
    try:
        moment = datetime.combine(tabular.read_date(day_text), time.fromisoformat(re.sub(r"^(?=\d:)", "0", clock_text)))
    except ValueError:
        raise FileError(f"{where} has the time {time_text!r}: write it like 2021-04-13 09:15:00.") from None
    if not all(number.is_finite() and 0 <= number < 10**12 for number in (*prices, volume)):
        raise FileError(f"{where} has a price or a volume that is negative or too large.")
    return moment.replace(tzinfo=moment.tzinfo or IST), prices, int(volume)


def _ticks(rows: list[_Entry]) -> Iterator[Print]:
    """Converts ticks, whose volume is cumulative for the day, to prints. A tick with no change is left out."""
    day, last_price, counted = None, None, 0
    for moment, (price,), volume in rows:
        if moment.date() != day:
            day, last_price, counted = moment.date(), None, 0
        if price != last_price or volume > counted:
            yield moment, price, max(volume - counted, 0)
        last_price, counted = price, max(volume, counted)


def _candles(rows: list[_Entry]) -> Iterator[Print]:
    """Four prints to a candle. One that rose is taken to have touched its low first, and one that fell its high."""
    gaps = [later[0] - earlier[0] for earlier, later in itertools.pairwise(rows) if later[0] > earlier[0]]
    length = min(min(gaps, default=timedelta(minutes=1)), _LONGEST_CANDLE)
    for moment, (first, high, low, last), volume in rows:
        for quarter, price in enumerate((first, low, high, last) if last >= first else (first, high, low, last)):
            yield moment + length * quarter / 4, price, (volume + quarter) // 4
