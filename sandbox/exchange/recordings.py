"""Reads recorded ticks or Kite candles as prints: a time, a price in rupees and a quantity."""

import csv
import gzip
import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec

from common.clock import IST
from sandbox.exchange.errors import ExchangeError

MAX_BYTES = 64 * 2**20

Print = tuple[datetime, Decimal, int]
# Where it is in the file, its time, its prices (one for a tick; open, high, low and close for a candle), its volume.
_Entry = tuple[str, object, Sequence[object], object]

_TIME_COLUMNS = ("timestamp", "date", "datetime", "time")
_PRICE_COLUMNS = (("open", "high", "low", "close"), ("ltp",), ("last_price",))
_NUMBER = re.compile(r"(\d{1,12}|\d{1,3}(,\d{2,3}){0,3},\d{3})(\.\d{0,20})?([eE][+-]?0?\d)?", re.ASCII)
_LONGEST_CANDLE = timedelta(hours=6, minutes=15)


def read(path: Path) -> list[Print]:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ValueError(f"it holds more than {MAX_BYTES // 2**20} MB")
        text = data.decode("utf-8-sig")
        entries = _json_entries(text) if text.lstrip().startswith(("{", "[")) else _csv_entries(text)
        rows = sorted(map(_parse, entries), key=lambda row: row[0])
        if not rows:
            raise ValueError("it has no prices")
    except UnicodeError:
        raise ExchangeError(f"{path} cannot be replayed: it is not UTF-8 text.") from None
    except (OSError, EOFError, ValueError, RecursionError, csv.Error, msgspec.DecodeError) as error:
        raise ExchangeError(f"{path} cannot be replayed: {error}.") from None
    return list(_ticks(rows) if len(rows[0][1]) == 1 else _candles(rows))


def _json_entries(text: str) -> Iterator[_Entry]:
    """Kite's reply, its list of candles alone, or the list of objects that the Python client makes of it."""
    found: Any = msgspec.json.decode(text)
    for key in ("data", "candles"):
        if isinstance(found, dict):
            found = found.get(key, found)
    if not isinstance(found, list):
        raise ValueError("it has no list of candles")
    for number, given in enumerate(found, 1):
        candle = (
            [given.get(key) for key in ("date", *_PRICE_COLUMNS[0], "volume")] if isinstance(given, dict) else given
        )
        if not isinstance(candle, list) or len(candle) < 6:
            raise ValueError(f"candle {number} must have a time, open, high, low, close and volume")
        yield f"candle {number}", candle[0], candle[1:5], candle[5]


def _csv_entries(text: str) -> Iterator[_Entry]:
    lines = text.splitlines()
    for above, line in enumerate(lines[:20]):
        for delimiter in ",;\t":
            header = [name.strip().lower() for name in next(csv.reader([line], delimiter=delimiter), [])]
            time_column = next((name for name in _TIME_COLUMNS if name in header), None)
            price_columns = next((names for names in _PRICE_COLUMNS if set(names) <= set(header)), None)
            if time_column and price_columns:
                reader = csv.reader(lines[above + 1 :], delimiter=delimiter)
                for cells in reader:
                    if "".join(cells).strip():
                        where, row = f"line {above + 1 + reader.line_num}", dict(zip(header, cells, strict=False))
                        if "".join(cells[len(header) :]).strip():
                            raise ValueError(f"{where} has more values than the header has columns")
                        yield (
                            where,
                            row.get(time_column),
                            [row.get(name) for name in price_columns],
                            row.get("volume", 0),
                        )
                return
    raise ValueError("it needs the columns timestamp and ltp for ticks, or date, open, high, low and close for candles")


def _parse(entry: _Entry) -> tuple[datetime, list[Decimal], int]:
    where, time_text, prices, volume = entry
    try:
        moment = datetime.fromisoformat(str(time_text).strip())
    except ValueError:
        raise ValueError(f"{where} has the time {time_text!r}, which must be like 2021-04-13 09:15:00") from None
    numbers = []
    for value in (*prices, volume):
        if not _NUMBER.fullmatch(str(value).strip()):
            raise ValueError(f"{where} has {value!r} where a number like 1432.50 should be")
        numbers.append(Decimal(str(value).strip().replace(",", "")))
    return moment.replace(tzinfo=moment.tzinfo or IST), numbers[:-1], int(numbers[-1])


def _ticks(rows: list[tuple[datetime, list[Decimal], int]]) -> Iterator[Print]:
    """A tick's volume is the day's so far. One that shows nothing new is left out."""
    day, last_price, counted = None, None, 0
    for moment, (price,), volume in rows:
        if moment.date() != day:
            day, last_price, counted = moment.date(), None, 0
        if price != last_price or volume > counted:
            yield moment, price, max(volume - counted, 0)
        last_price, counted = price, max(volume, counted)


def _candles(rows: list[tuple[datetime, list[Decimal], int]]) -> Iterator[Print]:
    """Four prints to a candle. One that rose is taken to have touched its low first, and one that fell its high."""
    gaps = [later[0] - earlier[0] for earlier, later in pairwise(rows) if later[0] > earlier[0]]
    length = min(min(gaps, default=timedelta(minutes=1)), _LONGEST_CANDLE)
    for moment, (first, high, low, last), volume in rows:
        for quarter, price in enumerate((first, low, high, last) if last >= first else (first, high, low, last)):
            yield moment + length * quarter / 4, price, (volume + quarter) // 4
