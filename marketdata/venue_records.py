"""The types that a `Venue` returns: its FIX sessions, its record of our orders and trades, and its auctions.

Prices are points. The simulated exchange imports this, so it imports no Django.
"""

from typing import Literal

import msgspec


class OrderRecord(msgspec.Struct, gc=False):
    cl_ord_id: str  # the original ClOrdID, before any modification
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
    trigger: int = 0  # these two are 0 only if the order has none
    disclosed: int = 0


class TradeRecord(msgspec.Struct, gc=False):
    trade_number: str
    cl_ord_id: str
    client: str
    token: int
    side: Literal["BUY", "SELL"]
    quantity: int
    price: int


class VenueRecords(msgspec.Struct):
    orders: list[OrderRecord]
    trades: list[TradeRecord]


class VenueChanges(VenueRecords):
    """A page of the day's trades, and of the orders that have changed, each as it stands now."""

    bookmark: str  # asks for the next page
    is_last: bool


# Where the clearing house buys in shares that were not delivered.
AUCTION_VENUE = "NSE"


class AuctionRecord(msgspec.Struct, gc=False):
    number: int
    token: int
    symbol: str
    quantity: int


class FixSessionSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One FIX session, as an entry of KITE_FIX_LINES gives it."""

    name: str  # our CompID
    target: str
    host: str
    port: int
    password: str
    venues: tuple[str, ...]
    max_in_flight: int = 200
    throttle_per_s: int = 1000
    group: int = 0  # its data centre; the lowest is preferred
    is_drop_copy: bool = False
