"""The format of an account's entries in the Redis cache."""

from datetime import date
from importlib.resources import files

import msgpack
import msgspec

from common import redis
from common.clock import midnight_us
from orders.model.account import AccountChange
from orders.model.numbering import id_before_first
from orders.model.records import Order
from risk.money import Assets, Usage
from risk.positions import PositionKey

LEASE_MS = 1000


class OpeningEntry(AccountChange, kw_only=True):
    """The first entry: the whole day so far, as one change."""

    assets: Assets
    trading_date: date | None


class CacheEntry(msgspec.Struct, array_like=True, gc=False):
    """A cache entry as it is read back. Each kind of projection unpacks only what it shows."""

    client_id: str
    seq: int
    events: list[msgspec.Raw]
    trades: msgspec.Raw
    positions: dict[PositionKey, msgspec.Raw]
    usage: Usage
    assets: Assets | None = None
    trading_date: date | None = None


pack = msgspec.msgpack.Encoder().encode
unpack_entry = msgspec.msgpack.Decoder(CacheEntry).decode
unpack_order = msgspec.msgpack.Decoder(Order).decode


def prefix() -> str:
    return redis.key("view:")


def script(name: str) -> str:
    return (files(__package__) / f"{name}.lua").read_text()


def for_script(value: object) -> bytes:
    """Packs a value for Lua. Redis's MessagePack predates the binary type, which msgspec always uses for bytes."""
    return bytes(msgpack.packb(value, use_bin_type=False))


class OrderBookDay:
    """Decides which orders are in one trading date's order book."""

    def __init__(self, trading_date: date | None) -> None:
        self.id_before_first = id_before_first(trading_date) if trading_date else 0
        self._starts_us = midnight_us(trading_date) if trading_date else 0

    def is_of_the_day(self, order: Order) -> bool:
        return order.order_id > self.id_before_first or order.is_after_market_for(self._starts_us)

    def shows(self, order: Order) -> bool:
        """Returns whether it shows. An older order does while unfinished, or if it ends today but not by expiry."""
        has_news = order.updated_us >= self._starts_us and order.code != "EXPIRED"
        return self.is_of_the_day(order) or not order.is_finished or has_news
