"""The four hashes of an account's view, and what their fields hold."""

from collections.abc import Iterable
from datetime import date
from importlib.resources import files

import msgpack
import msgspec

from common import redis
from common.clock import midnight_us
from orders.numbering import id_before_first
from orders.records import Order, Trade
from risk.money import Usage
from risk.positions import Position

LEASE_MS = 1000

PORTFOLIO, ORDERS, HISTORY, TRADES = PARTS = ("portfolio", "orders", "history", "trades")
BOOKKEEPING = (b"", b"generation", b"seq", b"ticket")  # the scripts' own fields
BALANCES = b"balances"  # the account's assets; a view is whole once its portfolio has these
USAGE = b"usage"
POSITION_PREFIX = b"position:"

Fields = list[bytes]  # names and values, alternately

pack = msgspec.msgpack.Encoder().encode
unpack_order = msgspec.msgpack.Decoder(Order).decode
unpack_trade = msgspec.msgpack.Decoder(Trade).decode


def prefix() -> str:
    return redis.key("view:")


def script(name: str) -> str:
    folder = files(__package__)
    return (folder / "shared.lua").read_text() + (folder / f"{name}.lua").read_text()


def for_script(value: object) -> bytes:
    """The MessagePack inside Redis predates the binary type, which is all that msgspec writes for bytes."""
    return bytes(msgpack.packb(value, use_bin_type=False))


class Writer:
    """Lays out changes for one trading date, whose orders and trades are shown."""

    def __init__(self, trading_date: date | None) -> None:
        self._trading_date = trading_date
        self._first_id = id_before_first(trading_date) if trading_date else 0
        self._starts_us = midnight_us(trading_date) if trading_date else 0

    def is_of_the_day(self, order: Order) -> bool:
        return order.order_id > self._first_id or order.is_after_market_for(self._starts_us)

    def shows(self, order: Order) -> bool:
        """An earlier day's order shows too while it is unfinished, and if it ends today other than by expiring."""
        has_news = order.updated_us >= self._starts_us and order.code != "EXPIRED"
        return self.is_of_the_day(order) or not order.is_finished or has_news

    def parts(
        self,
        usage: Usage | None,
        positions: Iterable[Position],
        events: Iterable[tuple[Order, bytes]],
        trades: Iterable[Trade],
    ) -> list[Fields]:
        """What to write to each of PARTS. Each event comes with its packed form; a later field replaces an earlier."""
        portfolio: Fields = [USAGE, pack(usage)]
        orders: Fields = []
        history: Fields = []
        trade_fields: Fields = []
        for position in positions:
            contract = position.contract
            portfolio += f"position:{contract.exchange}:{contract.symbol}:{position.product}".encode(), pack(position)
        for event, packed in events:
            order_id = b"%d" % event.order_id
            orders += order_id, packed
            # By the sequence numbers, a reader finds the orders that have changed since it last looked.
            history += b"%b:%d" % (order_id, event.version), packed, b"%d" % event.seq, order_id
        for trade in trades:
            if trade.trade_date == self._trading_date:
                trade_fields += b"%019d:%b:%d" % (trade.seq, trade.trade_number.encode(), trade.order_id), pack(trade)
        return [portfolio, orders, history, trade_fields]
