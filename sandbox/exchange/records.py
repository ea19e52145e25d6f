"""What the control API takes and gives in bulk. Prices are points at the instrument's scale."""

from datetime import date
from typing import Annotated, Literal

import msgspec

MAX_POINTS = 10**10

Points = Annotated[int, msgspec.Meta(ge=0, le=MAX_POINTS)]
Name = Annotated[str, msgspec.Meta(max_length=200)]


class InstrumentRow(msgspec.Struct, gc=False):
    """One row of `POST /instruments`."""

    token: Annotated[int, msgspec.Meta(ge=1, lt=2**32)]
    exchange: Name
    symbol: Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
    name: Name
    instrument_type: Name
    segment: Name
    tick: Points
    lot_size: Annotated[int, msgspec.Meta(ge=0, le=10**8)]
    expiry: date | None = None
    strike: Points = 0
    last_price: Points = 0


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


class TradeRecord(msgspec.Struct, gc=False):
    trade_number: str
    cl_ord_id: str
    client: str
    token: int
    side: Literal["BUY", "SELL"]
    quantity: int
    price: int


class Records(msgspec.Struct):
    """A member's orders and trades of the current trading day."""

    orders: list[OrderRecord]
    trades: list[TradeRecord]
