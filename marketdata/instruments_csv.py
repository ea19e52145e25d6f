"""Writing Kite's instruments CSV, and the same list as JSON."""

import gzip
from datetime import datetime
from functools import lru_cache

import msgspec
from django.db import connection

from marketdata.models import Instrument
from marketdata.selectors import listings_changed_at
from marketdata.venues import SEGMENT_CODES, price_scale

# The clients want a number in every numeric column. The quote mark keeps a spreadsheet from running a name.
_COPY = """
    COPY (
        SELECT token AS instrument_token, token / 256 AS exchange_token, symbol AS tradingsymbol,
            NULLIF(CASE WHEN left(name, 1) IN ('=', '+', '-', '@') THEN '''' || name ELSE name END, '') AS name,
            trim_scale(last_price / scale) AS last_price, to_char(expiry, 'YYYY-MM-DD') AS expiry,
            trim_scale(strike / scale) AS strike, trim_scale(tick / scale) AS tick_size,
            lot_size, instrument_type, segment, exchange
        FROM marketdata_instrument
        JOIN unnest(%(codes)s::int[], %(scales)s::numeric[]) AS venue (code, scale) ON code = token & 255
        WHERE is_listed AND %(exchange)s IN (exchange, '')
        ORDER BY token
    ) TO STDOUT (FORMAT csv, HEADER, FORCE_QUOTE (name))
"""


def gzipped_csv(exchange: str) -> bytes:
    """Returns the gzipped CSV of one exchange's listed instruments, or of all if `exchange` is blank."""
    return _build(exchange, listings_changed_at())


@lru_cache(maxsize=16)
def _build(exchange: str, as_of: datetime | None) -> bytes:
    codes = list(SEGMENT_CODES.values())
    parameters = {"exchange": exchange, "codes": codes, "scales": [price_scale(code) for code in codes]}
    with connection.cursor() as cursor, cursor.copy(_COPY, parameters) as copy:
        text = b"".join(copy)
    # The JavaScript client would read a final newline as one more instrument.
    return gzip.compress(text.removesuffix(b"\n"), compresslevel=3)


def gzipped_json_lines() -> bytes:
    """Returns every listed instrument as a line of JSON, with the keys that Zerodha's kite-mcp-server reads."""
    return _build_json_lines(listings_changed_at())


@lru_cache(maxsize=1)
def _build_json_lines(as_of: datetime | None) -> bytes:
    listed = Instrument.objects.filter(is_listed=True).order_by("token")
    return gzip.compress(msgspec.json.Encoder().encode_lines(map(_as_json, listed.iterator())), compresslevel=3)


def _as_json(instrument: Instrument) -> dict[str, object]:
    scale = price_scale(instrument.token)
    return {
        "id": f"{instrument.exchange}:{instrument.symbol}",
        "instrument_token": instrument.token,
        "exchange_token": instrument.token // 256,
        "tradingsymbol": instrument.symbol,
        "exchange": instrument.exchange,
        "isin": instrument.isin,
        "name": instrument.name,
        "last_price": instrument.last_price / scale,
        "strike": instrument.strike / scale,
        "tick_size": instrument.tick / scale,
        "lot_size": instrument.lot_size,
        "multiplier": instrument.multiplier,
        "instrument_type": instrument.instrument_type,
        "segment": instrument.segment,
        "expiry_date": instrument.expiry or "",
        "active": True,
    }
