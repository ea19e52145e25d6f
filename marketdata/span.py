"""The types of SPAN rates, and the interface through which a simulated venue makes them up."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import Protocol

import msgspec

from marketdata.contracts import Contract
from marketdata.corporate_actions import Rebase


class Underlying(msgspec.Struct, frozen=True, array_like=True, gc=False):
    price: int  # for one unit of the price, not of quantity
    short_minimum: int
    spreads: tuple[tuple[date, date, int], ...]  # by priority: two expiries, and the charge for a whole delta


class SpanArray(Protocol):
    """A contract's SPAN risk array, in rupees."""

    @property
    def price(self) -> Decimal: ...
    @property
    def delta(self) -> Decimal: ...
    @property
    def value_factor(self) -> Decimal: ...
    @property
    def losses(self) -> Sequence[Decimal]: ...


class SimulatedRates(Protocol):
    """Makes up the rates that no file has given. Only a sandbox has one."""

    banned: frozenset[str]  # the stocks in ban on a day for which no list is loaded

    def var_percent(self, contract: Contract) -> Decimal: ...
    def array(self, contract: Contract, ahead: Rebase, lots_before: set[int]) -> tuple[SpanArray, Underlying]: ...
