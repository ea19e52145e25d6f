"""A client's cash and holdings, as plain values."""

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
        """Identifies the share. It is the same on either exchange."""
        return self.isin or f"{self.exchange}:{self.symbol}"


class Balances(msgspec.Struct):
    cash_paise: int
    holdings: list[Holding]
    pay_ins: tuple[tuple[date, int], ...] = ()  # recent pay-ins, which are in the cash but are shown separately


class OpeningHolding(msgspec.Struct, frozen=True):
    exchange: str
    symbol: str
    quantity: int
    cost_paise: int  # of the whole quantity
    acquired_on: date | None = None
