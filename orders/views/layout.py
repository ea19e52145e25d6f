"""The four hashes of an account's view, and what their fields hold."""

from collections.abc import Iterable
from datetime import date
from importlib.resources import files

import msgpack
import msgspec

from common import redis
from common.clock import midnight_us
from orders import kite_format
from orders.numbering import id_before_first
from orders.records import Order, Trade
from risk.positions import Position

LEASE_MS = 1000

PORTFOLIO, ORDERS, HISTORY, TRADES = PARTS = ("portfolio", "orders", "history", "trades")
BOOKKEEPING = (b"", b"generation", b"seq", b"ticket")  # the scripts' own fields
BALANCES = b"balances"  # a view is whole once its portfolio has these
POSITION_PREFIX = b"position:"

Fields = list[bytes]  # names and values, alternately

_json = msgspec.json.Encoder().encode
pack = msgspec.msgpack.Encoder().encode
_fields_of = msgspec.structs.astuple


def prefix() -> str:
    return redis.key("view:")


def script(name: str) -> str:
    folder = files(__package__)
    return (folder / "shared.lua").read_text() + (folder / f"{name}.lua").read_text()


def for_script(value: object) -> bytes:
    """The MessagePack inside Redis predates the binary type, which is all that msgspec writes for bytes."""
    return bytes(msgpack.packb(value, use_bin_type=False))


def parts(
    positions: Iterable[Position], events: Iterable[Order], trades: Iterable[Trade], trading_date: date | None
) -> tuple[list[Fields], list[bytes]]:
    """What to write to each of PARTS, and every event as Kite's JSON. Only today's orders and trades are shown."""
    portfolio: Fields = []
    history: Fields = []
    trade_fields: Fields = []
    orders: dict[int, bytes] = {}
    shown = []
    today = (id_before_first(trading_date), midnight_us(trading_date)) if trading_date else (0, 0)
    for position in positions:
        contract = position.contract
        name = f"{contract.exchange}:{contract.symbol}:{position.product}"
        portfolio += POSITION_PREFIX + name.encode(), pack(position)
    for event in events:
        shown.append(_json(kite_format.order(event)))
        if event.is_in_book_of(*today):
            orders[event.order_id] = shown[-1]
            history += b"%d:%d" % (event.order_id, event.version), pack(_fields_of(event))
    for trade in trades:
        if trade.trade_date == trading_date:
            trade_fields += b"%019d:%d" % (trade.seq, trade.order_id), _json(kite_format.trade(trade))
    order_fields: Fields = [field for order_id, order in orders.items() for field in (b"%d" % order_id, order)]
    return [portfolio, order_fields, history, trade_fields], shown


def unpack_event(packed: bytes) -> Order:
    values = msgspec.msgpack.decode(packed)
    return msgspec.convert(dict(zip(Order.__struct_fields__, values, strict=True)), Order)
