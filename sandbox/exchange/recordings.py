"""Reads recorded ticks and candles: one file as prints to replay, or a folder as recordings for the market model."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from common import tabular
from common.clock import IST, SECOND_US, timestamp_text, to_us
from common.tabular import FileError, Row
from marketdata.calendar import Calendar
from marketdata.candles.bars import DAY_S, midnight_s
from sandbox.exchange import symbols
from sandbox.exchange.errors import ExchangeError
from sandbox.market_model.assets import Security
from sandbox.market_model.errors import ModelError
from sandbox.market_model.recorded import Recording
from sandbox.market_model.sessions import Floats

MAX_FILES, MAX_FOLDER_BYTES = 2000, 128 * 1024 * 1024

Print = tuple[datetime, Decimal, int]

_SUFFIXES = (".csv", ".tsv", ".json", ".gz", ".zip")
_OHLC = ("open", "high", "low", "close")
_TIMES = (("timestamp",), ("datetime",), ("date", "time"), ("date",), ("time",))
_PRICES = ((*_OHLC, "ltp"), (*_OHLC, "last_price"), _OHLC, (*_OHLC[:3], "india_vix"), ("ltp",), ("last_price",))
# Each layout's columns of the time, and then of the numbers.
_LAYOUTS = {
    (*when, *prices, *volume): (when, (*prices, *volume))
    for prices in _PRICES
    for volume in (["volume"], [])
    for when in _TIMES
}
_SYMBOLS = ("tradingsymbol", "symbol", "stock_code", "ticker")
_ALSO_CALLED = {"expiry": "expiry_date", "strike": "strike_price", "option_type": "right", "instrument_type": "right"}
_RIGHTS = {"CALL": "CE", "CE": "CE", "PUT": "PE", "PE": "PE"}
_Candle = tuple[str, Decimal, Decimal, Decimal, Decimal, Decimal]
_MOMENT = re.compile(r"(.*?),?(?:[ T]+(\d\d?)(:\d\d\S*?) ?([AP]M)?)?", re.IGNORECASE | re.DOTALL)
_LONGEST_CANDLE = timedelta(hours=6, minutes=15)
_EXPIRY_SLACK = timedelta(days=7)  # a symbol gives only the month, and expiry weekdays have changed
_ROUNDING = 1.000001  # prices that were once 32-bit floats are this far out
_SHORTEST_CANDLE_S = 4  # one second for each of its prices


class _Entry(NamedTuple):
    where: str
    moment: datetime
    prices: list[Decimal]  # one for a tick; open, high, low and close for a candle
    volume: int  # a tick's is the day's so far
    row: Row | None = None


def read(path: Path) -> list[Print]:
    """Returns a file's prints: a time, a price in rupees and a quantity."""
    try:
        entries = sorted(_entries(path), key=lambda entry: entry.moment)
    except FileError as error:
        raise ExchangeError(f"{path} cannot be replayed. {error}") from None
    return list(_ticks(entries) if len(entries[0].prices) == 1 else _candles(entries))


def read_folder(folder: Path, calendar: Calendar) -> list[Recording]:
    """Reads every table and JSON file in or below a folder. Raises `ModelError`."""
    paths, size = _files(folder), 0
    for path in paths:
        with _naming(path), tabular.opened(path, is_table=False) as stream:
            size += stream.seek(0, os.SEEK_END)
        if size > MAX_FOLDER_BYTES:
            raise ModelError(f"{folder} holds more than {MAX_FOLDER_BYTES >> 20} MB of recordings, once unpacked.")
    return read_files(paths, calendar)


def read_files(paths: list[Path], calendar: Calendar) -> list[Recording]:
    parts: dict[tuple[Security, int], dict[Path, Floats]] = defaultdict(dict)
    for path in paths:
        with _naming(path):
            for security, length_s, table in _tables(path, calendar):
                parts[security, length_s][path] = table
    return [_joined(*kind, tables) for kind, tables in parts.items()]


def _joined(security: Security, length_s: int, tables: dict[Path, Floats]) -> Recording:
    """One recording of all the files that have a security's ticks, or its candles of one length."""
    table = np.concatenate([*tables.values()])
    table = np.unique(table, axis=0) if length_s else table[np.argsort(table[:, 0], kind="stable")]
    if length_s and (repeated_s := table[1:, 0][np.diff(table[:, 0]) == 0]).size:
        names = " and ".join(str(path) for path, each in tables.items() if repeated_s[0] in each[:, 0])
        raise ModelError(f"{names} have different candles for {timestamp_text(int(repeated_s[0]) * SECOND_US)}.")
    ohlc = np.broadcast_to(table[:, 1:-1], (len(table), 4))
    return Recording(
        security, length_s, table[:, 0].astype(np.int64), ohlc, table[:, -1] if length_s else _traded(table)
    )


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except FileError as error:
        raise ModelError(f"{path} cannot be read as a recording. {error}") from None


def _files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise ModelError(f"{folder} is not a folder.")
    tables = (path for path in folder.rglob("*") if path.suffix.lower() in _SUFFIXES and path.is_file())
    shown = (
        path for path in tables if not any(part.startswith((".", "__")) for part in path.relative_to(folder).parts)
    )
    paths = sorted(itertools.islice(shown, MAX_FILES + 1))
    if not paths:
        raise ModelError(f"{folder} has no recordings: they are files that end in {', '.join(_SUFFIXES)}.")
    if len(paths) > MAX_FILES:
        raise ModelError(f"{folder} holds more than {MAX_FILES:,} files.")
    return paths


def _tables(path: Path, calendar: Calendar) -> Iterator[tuple[Security, int, Floats]]:
    """Each security in a file, with its candles' length and a table of its times, prices and volumes."""
    found: dict[Security, list[tuple[float, ...]]] = defaultdict(list)
    entries = _entries(path)
    first = next(entries)
    plain = {re.sub(r"\W+", "_", heading).lower(): heading for heading in (first.row.headings if first.row else ())}
    columns = {_ALSO_CALLED.get(name, name): heading for name, heading in plain.items()}
    is_named = any(each in columns for each in _SYMBOLS)
    in_name = None if is_named else symbols.in_file_name(path.name, calendar)
    token = columns.get("instrument_token") or columns.get("token")
    for entry in itertools.chain([first], entries):
        prices = [float(price) for price in entry.prices]
        if not min(prices):
            raise FileError(f"{entry.where} has a price of 0.")
        if len(prices) > 1 and (max(prices) > prices[1] * _ROUNDING or min(prices) < prices[2] / _ROUNDING):
            raise FileError(f"{entry.where} has a price above its high or below its low.")
        if in_name and token and entry.row and first.row and entry.row.text(token) != first.row.text(token):
            raise FileError(
                f"{entry.where} has another `{token}`. A file of several instruments needs a `symbol` column."
            )
        security = in_name or _named_by(entry, columns, calendar)
        if security.expiry and security.expiry + _EXPIRY_SLACK < entry.moment.date():
            raise FileError(f"{entry.where} is dated after the contract's expiry, which reads as {security.expiry}.")
        found[security].append((to_us(entry.moment) // SECOND_US, *prices, entry.volume))
    tables = {security: np.array(_in_order(rows)) for security, rows in found.items()}
    length_s = 0 if len(first.prices) == 1 else _candle_length([table[:, 0] for table in tables.values()])
    return ((security, length_s, table) for security, table in tables.items())


def _in_order(rows: list[tuple[float, ...]]) -> list[tuple[float, ...]]:
    """Sorts rows by time. Ticks of one second keep their order, or reverse it in a file that has the newest first."""
    return sorted(rows[::-1] if rows[0][0] > rows[-1][0] else rows, key=lambda row: row[0])


def _named_by(entry: _Entry, columns: dict[str, str], calendar: Calendar) -> Security:
    """The security that a row names: by its symbol, or by its underlying, expiry, strike and right."""
    row = entry.row
    if row is None:
        raise FileError("It does not say what was recorded.")
    symbol = row.code(next(columns[each] for each in _SYMBOLS if each in columns))
    security = symbols.named(symbol, calendar)
    if security.expiry or "expiry_date" not in columns or not (expiry := row.date(columns["expiry_date"])):
        return security
    right = row.text(columns["right"]).upper() if "right" in columns else ""
    strike = row.number(columns["strike_price"], blank=Decimal(0)) if "strike_price" in columns else 0
    if strike < 0 or bool(strike) != (right in _RIGHTS):
        raise FileError(f"{entry.where} must have both a `strike_price` and a `right` of Call or Put, or neither.")
    return symbols.contract(security.name, _RIGHTS.get(right, "FUT"), expiry, float(strike))


def _candle_length(starts_s: list[Floats]) -> int:
    """The shortest time from one of a security's candles to its next, or a day if all begin at midnight."""
    gaps = np.concatenate([np.diff(each) for each in starts_s])
    if not gaps.all():
        raise FileError("It has two candles for one time. A file of several instruments needs a `symbol` column.")
    if not any(((each - midnight_s(0)) % DAY_S).any() for each in starts_s):
        return DAY_S
    shortest = int(min(gaps, default=60))
    if shortest < _SHORTEST_CANDLE_S:
        raise FileError(f"Its candles are shorter than {_SHORTEST_CANDLE_S} seconds. Give their closes as `ltp`.")
    return DAY_S if shortest > _LONGEST_CANDLE.seconds else shortest


def _traded(ticks: Floats) -> Floats:
    """What each tick adds to its day's volume."""
    days = np.split(ticks[:, -1], np.flatnonzero(np.diff((ticks[:, 0] - midnight_s(0)) // DAY_S)) + 1)
    return np.concatenate([np.diff(np.maximum.accumulate(day), prepend=0) for day in days])


def _entries(path: Path) -> Iterator[_Entry]:
    """Yields at least one entry, or raises `FileError`."""
    try:
        with tabular.opened(path, is_table=False) as stream:
            text = stream.read().decode("utf-8-sig")
        entries = _json_entries(text) if text.lstrip().startswith(("{", "[")) else _csv_entries(path)
        if (first := next(entries, None)) is None:
            raise FileError("It has no prices.")
    except UnicodeError:
        raise FileError("It is not UTF-8 text.") from None
    except (RecursionError, msgspec.DecodeError) as error:
        raise FileError(str(error)) from None
    return itertools.chain([first], entries)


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
    rows = tabular.read_rows(path, *_LAYOUTS, by_spelling=True)
    for first in rows:
        when, columns = next(parts for layout, parts in _LAYOUTS.items() if set(layout) <= set(first.headings))
        for row in itertools.chain([first], rows):
            numbers = {
                column: row.number(column, blank=Decimal(0) if column == "volume" else None) for column in columns
            }
            volume = numbers.pop("volume", Decimal(0))
            yield _entry(f"Row {row.line}", " ".join(map(row.text, when)), list(numbers.values()), volume, row)


def _entry(where: str, time_text: str, prices: list[Decimal], volume: Decimal, row: Row | None = None) -> _Entry:
    try:
        moment = _moment(time_text[:80])
    except ValueError as error:
        cause = ", whose day or month could come first" if isinstance(error, tabular.AmbiguousDateError) else ""
        raise FileError(f"{where} has the time {time_text[:80]!r}{cause}: write it like 2021-04-13 09:15:00.") from None
    if len(prices) > len(_OHLC):
        # Beside a last price they are the day's so far: saved quotes are ticks, and a day's own row is its candle.
        prices = prices[:-1] if moment.time() == time.min else prices[-1:]
    if not all(number.is_finite() and 0 <= number < 10**12 for number in (*prices, volume)):
        raise FileError(f"{where} has a price or a volume that is negative or too large.")
    return _Entry(where, moment, prices, int(volume), row)


def _moment(text: str) -> datetime:
    match = _MOMENT.fullmatch(text)
    day_text, hour, rest, half = match.groups("") if match else ("",) * 4
    day, hours = tabular.read_date(day_text), int(hour or 0)
    if not 1990 <= day.year <= 2100:
        raise ValueError(text)
    clock = time.fromisoformat(f"{hours % 12 + 12 * (half.upper() == 'PM') if half else hours:02}{rest}")
    return datetime.combine(day, clock, clock.tzinfo or IST)


def _ticks(entries: list[_Entry]) -> Iterator[Print]:
    """Converts ticks, whose volume is cumulative for the day, to prints. A tick with no change is left out."""
    day, last_price, counted = None, None, 0
    for _, moment, (price,), volume, _ in entries:
        if moment.date() != day:
            day, last_price, counted = moment.date(), None, 0
        if price != last_price or volume > counted:
            yield moment, price, max(volume - counted, 0)
        last_price, counted = price, max(volume, counted)


def _candles(entries: list[_Entry]) -> Iterator[Print]:
    """Four prints to a candle. One that rose is taken to have touched its low first, and one that fell its high."""
    gaps = (later.moment - earlier.moment for earlier, later in itertools.pairwise(entries))
    length = min(min(filter(None, gaps), default=timedelta(minutes=1)), _LONGEST_CANDLE)
    for _, moment, (first, high, low, last), volume, _ in entries:
        for quarter, price in enumerate((first, low, high, last) if last >= first else (first, high, low, last)):
            yield moment + length * quarter / 4, price, (volume + quarter) // 4
