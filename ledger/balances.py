"""What a client has, as plain values."""

import msgspec


class Holding(msgspec.Struct, frozen=True):
    exchange: str
    symbol: str
    token: int
    isin: str
    quantity: int  # settled
    cost_paise: int  # of the whole quantity


class Balances(msgspec.Struct):
    cash_paise: int
    holdings: list[Holding]


class OpeningHolding(msgspec.Struct, frozen=True):
    exchange: str
    symbol: str
    quantity: int
    cost_paise: int  # of the whole quantity
