"""The auctions in which the clearing house is buying shares that were not delivered."""

import msgspec

VENUE = "NSE"


class AuctionRecord(msgspec.Struct, gc=False):
    number: int
    token: int
    symbol: str
    quantity: int
