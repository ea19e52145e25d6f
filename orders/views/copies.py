"""What one process keeps of a view's parts, so that only what has changed is fetched and rendered again."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Any

import msgspec

from common.web import envelope
from common.wire.feed import Quote
from ledger.balances import Balances
from marketdata import prices
from orders import kite_format
from orders.views import layout
from risk import kite_format as portfolio_format
from risk.kite_format import Summary
from risk.money import Assets, Usage
from risk.positions import Position
from risk.terms import CNC

Hash = dict[bytes, bytes]

_NO_ASSETS, _NO_USAGE = Assets(Balances(0, [])), Usage(0, 0, 0, 0)
_json = msgspec.json.Encoder().encode
_unpack_position = msgspec.msgpack.Decoder(Position).decode
_unpack_assets = msgspec.msgpack.Decoder(Assets).decode
_unpack_usage = msgspec.msgpack.Decoder(Usage).decode


class Copy:
    """One part as it stood at `seq`, in the view that was built under `ticket`."""

    ticket = seq = b""
    size = 0  # about how many bytes of memory it can come to take

    def take(self, fields: Hash) -> None:
        """All of the part's fields at first, and later at least those that have changed."""
        raise NotImplementedError


class History(Copy):
    """Of one order. It is not kept."""

    def take(self, fields: Hash) -> None:
        self.fields = fields


class _Rows(Copy):
    """Rows of JSON, in the order of their fields' names."""

    def __init__(self) -> None:
        self.rows: Hash = {}
        self._reply = b""

    def reply(self) -> bytes:
        if not self._reply:
            self._reply = envelope.success_of_rows(self.rows.values())
        return self._reply

    def _update(self, rows: Hash) -> None:
        if not rows:
            return
        added = sorted(name for name in rows if name not in self.rows)
        is_in_order = not added or added[0] > next(reversed(self.rows), b"")
        self.size += sum(2 * len(rows[name]) + 300 for name in added)
        self.rows.update(dict.fromkeys(added, b"") | rows)
        if not is_in_order:
            self.rows = dict(sorted(self.rows.items()))
        self._reply = b""


class OrderBook(_Rows):
    def __init__(self) -> None:
        super().__init__()
        self._tags: dict[bytes, str] = {}

    def take(self, fields: Hash) -> None:
        orders = {name: layout.unpack_order(packed) for name, packed in fields.items() if name}
        self._update({name: _json(kite_format.order(order)) for name, order in orders.items()})
        self._tags.update((name, order.tag) for name, order in orders.items() if order.tag)

    def reply_for_tag(self, tag: str) -> bytes:
        return envelope.success_of_rows([row for name, row in self.rows.items() if self._tags.get(name) == tag])


class TradeBook(_Rows):
    def take(self, fields: Hash) -> None:
        new = fields.keys() - self.rows.keys() - {b""}  # a trade never changes
        self._update({name: _json(kite_format.trade(layout.unpack_trade(fields[name]))) for name in new})

    def rows_of(self, order_id: int) -> list[bytes]:
        ending = b":%d" % order_id
        return [row for name, row in self.rows.items() if name.endswith(ending)]


class Portfolio(Copy):
    def take(self, fields: Hash) -> None:
        self.now = Standing(fields)
        self.size = 4000 + 4000 * len(self.now.summary.positions) + 8 * len(fields[layout.BALANCES])


class Standing:
    """A portfolio at one moment, with the last replies that were made of it."""

    def __init__(self, fields: Hash) -> None:
        self._packed = [packed for name, packed in fields.items() if name.startswith(layout.POSITION_PREFIX)]
        held = [*map(_unpack_position, self._packed)]
        self.summary = Summary(_unpack_assets(fields[layout.BALANCES]), _unpack_usage(fields[layout.USAGE]), held)

    @cached_property
    def positions(self) -> "Priced":
        return Priced({each.contract.token for each in self.summary.positions}, _Positions(self.summary, self._packed))

    @cached_property
    def funds(self) -> "Priced":
        summary = self.summary
        on_margin = {each.contract.token for each in summary.positions if each.quantity and each.product is not CNC}
        return Priced(on_margin, lambda quotes: portfolio_format.funds(summary, quotes))


class Priced:
    """A reply that depends on prices too. It is made again only when a quote has changed."""

    def __init__(self, tokens: set[int], show: Callable[[dict[int, Quote]], Any]) -> None:
        self.tokens = frozenset(tokens)
        self.show = show
        self._pick: Callable[[prices.Packed], object] = itemgetter(*tokens) if tokens else len
        self._quotes: object = None
        self._reply = b""

    def reply(self, packed: prices.Packed) -> bytes:
        """`packed` has every token, or none if there are no prices to be had."""
        quotes = self._pick(packed) if packed else ()
        if quotes != self._quotes or not self._reply:
            self._reply, self._quotes = envelope.success(self.show(prices.unpacked(packed, self.tokens))), quotes
        return self._reply


class _Positions:
    def __init__(self, summary: Summary, packed: list[bytes]) -> None:
        self._summary = summary
        self._held = sorted(
            ((each.contract.exchange, each.contract.symbol, each.product), each.contract.token, its)
            for each, its in zip(summary.positions, packed, strict=True)
        )

    def __call__(self, quotes: dict[int, Quote]) -> dict[str, list[Any]]:
        if self._summary.assets.at_close:
            return portfolio_format.positions(self._summary, quotes)
        net: list[msgspec.Raw] = []
        day: list[msgspec.Raw] = []
        for _, token, packed in self._held:
            quote = quotes.get(token)
            rows = _position_rows(packed, (quote.previous_close, quote.last_price) if quote else None)
            net += rows[0]
            day += rows[1]
        return {"net": net, "day": day}


@lru_cache(maxsize=20_000)
def _position_rows(packed: bytes, close_and_last: tuple[int, int] | None) -> tuple[list[msgspec.Raw], ...]:
    position = _unpack_position(packed)
    token = position.contract.token
    quotes = {token: Quote(token, 0, *close_and_last)} if close_and_last else {}
    shown = portfolio_format.positions(Summary(_NO_ASSETS, _NO_USAGE, [position]), quotes)
    return tuple([msgspec.Raw(_json(row)) for row in shown[book]] for book in ("net", "day"))
