"""A member's orders and trades of the day, from the exchange's own records. Prices are points."""

from typing import Literal

import msgspec


class OrderRecord(msgspec.Struct, gc=False):
    cl_ord_id: str  # the first of its chain
    order_id: str
    client: str
    token: int
    side: Literal["BUY", "SELL"]
    quantity: int
    price: int
    filled: int
    status: Literal["OPEN", "COMPLETE", "CANCELLED", "REJECTED"]
    received: int  # how many NewOrderSingles carried this id
    is_waiting: bool = False  # a stop that has yet to be triggered


class TradeRecord(msgspec.Struct, gc=False):
    trade_number: str
    cl_ord_id: str
    client: str
    token: int
    side: Literal["BUY", "SELL"]
    quantity: int
    price: int


class Records(msgspec.Struct):
    orders: list[OrderRecord]
    trades: list[TradeRecord]


class Changes(Records):
    """A page of the day's trades, and of the orders that have changed, each as it stands now."""

    bookmark: str  # asks for the next page
    is_last: bool
