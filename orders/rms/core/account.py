"""One account in memory, and how it is rebuilt from its rows."""

from collections.abc import Mapping
from datetime import date

import msgspec

from common.buckets import Bucket
from ledger.balances import Balances
from marketdata.contracts import Contract
from orders.numbering import id_before_first
from orders.records import Key, Order, Trade, TradeIdentity
from risk.portfolio import Portfolio
from risk.positions import Position

Contracts = Mapping[tuple[str, str], Contract]


class StoredAccount(msgspec.Struct):
    client_id: str
    balances: Balances
    seq: int = 0
    orders: list[Order] = []  # all that are unfinished, and perhaps others
    trades: list[Trade] = []  # all that the ledger has yet to take
    keys: list[Key] = []


class Account:
    __slots__ = ("bucket", "client_id", "keys", "orders", "portfolio", "seq", "trades")

    def __init__(self, stored: StoredAccount, contracts: Contracts, trading_date: date | None) -> None:
        self.client_id = stored.client_id
        self.seq = stored.seq
        self.bucket: Bucket | None = None
        self.keys = {key.key: key for key in stored.keys}
        self.trades: set[TradeIdentity] = set()
        self.portfolio = portfolio = Portfolio(stored.balances)
        self.orders: dict[int, Order] = {}

        for trade in sorted(stored.trades, key=lambda trade: trade.seq):
            self.book(portfolio.position(contracts[trade.exchange, trade.symbol], trade.product), trade, trading_date)
        for order in stored.orders:
            self.adopt(order, contracts[order.exchange, order.symbol])

    def adopt(self, order: Order, contract: Contract) -> None:
        self.orders[order.order_id] = order
        position = self.portfolio.position(contract, order.product)
        if order.held_quantity:
            self.portfolio.hold(position, order.side, order.held_quantity, order.held_quantity * order.held_price)

    def book(self, position: Position, trade: Trade, trading_date: date | None) -> None:
        # An earlier day's fill that arrives after today's counts as today's, so as not to restate the opening figures.
        is_carried = trade.trade_date != trading_date and not (position.bought or position.sold)
        self.trades.add(trade.identity)
        self.portfolio.book(position, trade.side, trade.quantity, trade.price)
        if is_carried:
            position.begin_day()

    def set_hold(self, order: Order, quantity: int, price: int) -> bool:
        """Returns whether that changed it."""
        if has_changed := quantity != order.held_quantity or price != order.held_price:
            points = quantity * price - order.held_quantity * order.held_price
            self.portfolio.hold(self.position_of(order), order.side, quantity - order.held_quantity, points)
            order.held_quantity, order.held_price = quantity, price
        return has_changed

    def position_of(self, order: Order) -> Position:
        return self.portfolio.positions[order.exchange, order.symbol, order.product]

    def begin_day(self, trading_date: date, now_us: int) -> None:
        first = id_before_first(trading_date)
        self.orders = {id_: order for id_, order in self.orders.items() if id_ > first or not order.is_finished}
        self.keys = {name: key for name, key in self.keys.items() if key.expires_us > now_us}
        self.portfolio.begin_day()
