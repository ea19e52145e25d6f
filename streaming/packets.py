"""Kite's binary ticker format. Everything is big-endian, and a packet's length tells its kind."""

import struct
from collections.abc import Collection
from typing import Literal

from common.clock import SECOND_US
from marketdata.depth import five_levels
from marketdata.feed.packets import Quote
from marketdata.venues import SEGMENT_CODES, is_index

Mode = Literal["ltp", "quote", "full"]

HEARTBEAT = b"\x00"

# The Java and JavaScript clients read every field as signed.
_MAX_FIELD = 2**31 - 1
_MAX_ORDERS = 2**15 - 1
# Clients divide a CDS price by ten million, where ours is in ten-thousandths. Every other divisor is our scale.
_CDS_FACTOR = 1000

_LAYOUTS = {count: struct.Struct(f">H{count}i") for count in (2, 7, 8, 11, 46)}


def encode(quote: Quote, mode: Mode) -> bytes:
    """Encodes one packet, prefixed with its two-byte length."""
    factor = _CDS_FACTOR if quote.token & 0xFF == SEGMENT_CODES["CDS"] else 1
    fields = [quote.token, quote.last_price * factor]
    if mode != "ltp":
        fields += _index_fields(quote, mode) if is_index(quote.token) else _tradable_fields(quote, mode, factor)
    layout = _LAYOUTS[len(fields)]
    try:
        return layout.pack(4 * len(fields), *fields)
    except struct.error:
        return layout.pack(4 * len(fields), *(max(-_MAX_FIELD, min(field, _MAX_FIELD)) for field in fields))


def frame(packets: Collection[bytes]) -> bytes:
    return len(packets).to_bytes(2) + b"".join(packets)


def _index_fields(quote: Quote, mode: Mode) -> list[int]:
    change = quote.last_price - quote.previous_close if quote.previous_close else 0
    fields = [quote.high, quote.low, quote.open, quote.previous_close, change]
    return [*fields, quote.updated_us // SECOND_US] if mode == "full" else fields


def _tradable_fields(quote: Quote, mode: Mode, factor: int) -> list[int]:
    fields = [quote.last_quantity, quote.average_price * factor, quote.volume, quote.buy_quantity, quote.sell_quantity]
    fields += (quote.open * factor, quote.high * factor, quote.low * factor, quote.previous_close * factor)
    if mode == "full":
        fields += (quote.last_trade_us // SECOND_US, quote.open_interest)
        fields += (quote.open_interest_high, quote.open_interest_low, quote.updated_us // SECOND_US)
        for price, quantity, orders in five_levels(quote.bids) + five_levels(quote.asks):
            # The number of orders takes two bytes, and two of padding follow it.
            fields += (quantity, price * factor, min(orders, _MAX_ORDERS) << 16)
    return fields
