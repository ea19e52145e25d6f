"""Reading Kite's instruments CSV."""

import re
from decimal import Decimal
from pathlib import Path

from common.money import to_points
from common.tabular import CONTROL, FileError, Row, read_rows
from marketdata.contracts import MAX_TOKEN, Listing
from marketdata.venues import SEGMENT_CODES, price_scale

HEADINGS = (
    *("instrument_token", "exchange_token", "tradingsymbol", "name", "last_price", "expiry"),
    *("strike", "tick_size", "lot_size", "instrument_type", "segment", "exchange"),
)
_TRADING_EXCHANGES = SEGMENT_CODES.keys() - {"INDICES"}
EXCHANGES = _TRADING_EXCHANGES | {"GLOBAL", "NSEIX"}  # these two have only indices
MAX_RUPEES = 10**9
MAX_LOT_SIZE = 10**9
MAX_NAME_LENGTH = 128

CURRENCY_MULTIPLIER = 1000
# How many of the units that the price is quoted for make one lot: GOLD is a kilogram, priced by the 10 grams.
MCX_MULTIPLIERS = {
    "GOLD": 100,
    "GOLDM": 10,
    "GOLDTEN": 1,
    "GOLDGUINEA": 1,
    "GOLDPETAL": 1,
    "SILVER": 30,
    "SILVERM": 5,
    "SILVERMIC": 1,
    "CRUDEOIL": 100,
    "CRUDEOILM": 10,
    "NATURALGAS": 1250,
    "NATGASMINI": 250,
    "COPPER": 2500,
    "ALUMINIUM": 5000,
    "ALUMINI": 1000,
    "LEAD": 5000,
    "LEADMINI": 1000,
    "ZINC": 5000,
    "ZINCMINI": 1000,
    "MENTHAOIL": 360,
}

_TYPES = ("EQ", "FUT", "CE", "PE")
# A symbol goes into FIX fields and CSV cells, so it is printable ASCII and cannot begin a formula.
_SYMBOL = re.compile(r"[A-Za-z0-9][ -~]{0,63}")
_SEGMENT = re.compile(r"[A-Z][A-Z-]{1,15}")
_UNDERLYING = re.compile(r"\D*")
_ZERO = Decimal(0)


def read_listings(path: Path) -> list[Listing]:
    """Reads an instruments file, dropping exact duplicates. Raises `FileError` at the first fault."""
    by_name: dict[tuple[str, str], tuple[int, Listing]] = {}
    by_token: dict[int, tuple[int, Listing]] = {}
    for row in read_rows(path, HEADINGS):
        listing = _listing(row)
        entry = (row.line, listing)
        line, earlier = by_name.setdefault((listing.exchange, listing.symbol), entry)
        if earlier != listing:
            raise row.refusal("tradingsymbol", f"is also on row {line}, with other values")
        line, earlier = by_token.setdefault(listing.token, entry)
        if earlier != listing:
            raise row.refusal("instrument_token", f"also belongs to {earlier.symbol} on row {line}")
    if not by_token:
        raise FileError("The file has headings but no instruments.")
    return [listing for _, listing in by_token.values()]


def _listing(row: Row) -> Listing:
    exchange, segment = row.text("exchange").upper(), row.text("segment").upper()
    symbol, name, kind = row.text("tradingsymbol"), row.text("name"), row.text("instrument_type").upper()
    if not _SYMBOL.fullmatch(symbol):
        raise row.refusal("tradingsymbol", "must be 1 to 64 printable ASCII characters, a letter or digit first")
    if len(name) > MAX_NAME_LENGTH or CONTROL.search(name):
        raise row.refusal("name", f"must be at most {MAX_NAME_LENGTH} characters, with no control characters")
    if not _SEGMENT.fullmatch(segment):
        raise row.refusal("segment", "is not a code such as NSE or NFO-OPT")
    if kind not in _TYPES:
        raise row.refusal("instrument_type", f"is not one of {', '.join(_TYPES)}")

    is_tradable = segment != "INDICES"
    if exchange not in (_TRADING_EXCHANGES if is_tradable else EXCHANGES):
        raise row.refusal("exchange", "is not an exchange that Kite lists")
    token = _token(row, exchange if is_tradable else segment)
    scale = price_scale(token)
    tick, strike = read_points(row, "tick_size", scale), read_points(row, "strike", scale)
    lot_size, expiry = row.whole("lot_size"), row.date("expiry")
    if is_tradable and not tick:
        raise row.refusal("tick_size", "must be above 0")
    if not is_tradable <= lot_size <= MAX_LOT_SIZE:
        raise row.refusal("lot_size", f"must be from {is_tradable:d} to {MAX_LOT_SIZE:,}")
    if kind != "EQ" and expiry is None:
        raise row.refusal("expiry", "must be given for a future or an option")
    multiplier = multiplier_of(exchange, symbol) if is_tradable else 1
    last_price = round(_rupees(row, "last_price") * scale)
    return Listing(token, exchange, symbol, name, kind, segment, tick, lot_size, multiplier, expiry, strike, last_price)


def _token(row: Row, venue: str) -> int:
    token = row.whole("instrument_token")
    if not 0 < token <= MAX_TOKEN:
        raise row.refusal("instrument_token", f"must be from 1 to {MAX_TOKEN}")
    # The token's low byte sets the scale of every price, so a damaged one must not get in.
    if token != row.whole("exchange_token") * 256 + SEGMENT_CODES[venue]:
        raise row.refusal(
            "instrument_token", f"is not `exchange_token` times 256 plus {SEGMENT_CODES[venue]} ({venue})"
        )
    return token


def _rupees(row: Row, column: str) -> Decimal:
    rupees = row.number(column, blank=_ZERO)
    if not 0 <= rupees <= MAX_RUPEES:
        raise row.refusal(column, f"must be from 0 to {MAX_RUPEES:,}")
    return rupees


def read_points(row: Row, column: str, scale: int) -> int:
    points = to_points(_rupees(row, column), scale)
    if points is None:
        raise row.refusal(column, f"is not a multiple of {Decimal(1) / scale}")
    return points


def multiplier_of(exchange: str, symbol: str) -> int:
    if exchange in ("CDS", "BCD"):
        return CURRENCY_MULTIPLIER
    if exchange == "MCX" and (underlying := _UNDERLYING.match(symbol)):
        return MCX_MULTIPLIERS.get(underlying[0], 1)
    return 1
