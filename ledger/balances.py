"""What a client has, as plain values."""

from datetime import date

import msgspec


class Holding(msgspec.Struct, frozen=True):
    exchange: str
    symbol: str
    token: int
    isin: str
    quantity: int
    cost_paise: int  # of the whole quantity
    t1: int = 0  # the part of it that is billed and has yet to be delivered

    @property
    def share(self) -> str:
        """The same on either exchange."""
        return self.isin or f"{self.exchange}:{self.symbol}"


class Balances(msgspec.Struct):
    cash_paise: int
    holdings: list[Holding]
    pay_ins: tuple[tuple[date, int], ...] = ()  # the latest parts of the cash, for those who show them apart


class OpeningHolding(msgspec.Struct, frozen=True):
    exchange: str
    symbol: str
    quantity: int
    cost_paise: int  # of the whole quantity
    acquired_on: date | None = None
