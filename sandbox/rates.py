"""Made-up margin rates for whatever no loaded file covers, from the simulated exchange's own models.

They follow from the instruments table and the date alone, so the RMS and every reader get the same.
"""

import statistics
from datetime import date, time
from decimal import Decimal
from itertools import combinations
from typing import NamedTuple

from marketdata.contracts import Contract, underlying_of
from marketdata.corporate_actions import Rebase
from marketdata.hours import moment_us
from marketdata.models import Instrument
from marketdata.span import Underlying
from marketdata.venues import price_scale
from risk.margin.rules import micros
from sandbox.exchange.clearing import span
from sandbox.exchange.core import prices, state
from sandbox.exchange.demo.universe import IN_BAN, VAR_PERCENTS

SHARE_PERCENT, TRADE_FOR_TRADE_PERCENT = Decimal("12.5"), Decimal(100)
UNKNOWN_SPOT = 1000
MAX_EXPIRIES = 24
# The price scan range, the volatility scan range and the calendar spread charge.
_BY_VENUE = {"CDS": (0.015, 0.03, 0.005), "MCX": (0.08, 0.05, 0.02)}
_THIRDS = (0, 1, -1, 2, -2, 3, -3)


class Array(NamedTuple):
    price: Decimal
    delta: Decimal
    losses: list[Decimal]
    value_factor: Decimal = Decimal(1)


class MadeUpRates:
    banned = frozenset({IN_BAN})

    def __init__(self, day: date) -> None:
        self._morning_us = moment_us(day, time(9))
        self._underlyings: dict[tuple[str, str], tuple[float, Underlying]] = {}

    def var_percent(self, contract: Contract) -> Decimal:
        usual = TRADE_FOR_TRADE_PERCENT if contract.symbol.endswith("-BE") else SHARE_PERCENT
        return VAR_PERCENTS.get(contract.symbol, usual)

    def array(self, contract: Contract, ahead: Rebase, lots_before: set[int]) -> tuple[Array, Underlying]:
        """A contract's risk array and underlying.

        `ahead` has adjusted the contract, but perhaps not the instruments table. `lots_before` are the old lot sizes.
        """
        venue, name = key = contract.exchange, underlying_of(contract)
        usual = span.INDEX_RATES if name in prices.INDEX_KEYS else span.STOCK_RATES
        price_scan, volatility_scan, spread = _BY_VENUE.get(venue, usual)
        if key not in self._underlyings:
            self._underlyings[key] = _underlying(contract, name, spread, ahead, lots_before)
        spot, underlying = self._underlyings[key]
        model = state.Instrument(contract.token, venue, "", name, contract.instrument_type, "", 1, 1)
        model.strike = 0 if contract.instrument_type == "FUT" else contract.strike
        years, sigma = prices.years_left(contract.expiry, self._morning_us), prices.volatility(model)

        def value(move: float, way: int = 0) -> float:
            return prices.model_value(model, spot * (1 + move), years, sigma + way * volatility_scan)

        now = value(0)
        losses = [now - value(thirds / 3 * price_scan, way) for thirds in _THIRDS for way in (1, -1)]
        losses += [0.35 * (now - value(ranges * price_scan)) for ranges in (2, -2)]
        delta = (value(0.001) - now) / (spot * 0.001) if model.strike else 1
        return Array(_figure(now), _figure(delta), list(map(_figure, losses))), underlying


def _underlying(
    contract: Contract, name: str, spread: float, ahead: Rebase, lots_before: set[int]
) -> tuple[float, Underlying]:
    """The underlying and its spot price: its own close, or else its futures' price, or else its middle strike."""
    exchange, symbol = prices.INDEX_KEYS.get(name, f"NSE:{name}").split(":", 1)
    own = Instrument.objects.filter(exchange=exchange, symbol=symbol, last_price__gt=0).first()
    family = Instrument.objects.filter(
        exchange=contract.exchange, name=contract.name, symbol__startswith=name, is_listed=True
    )
    rows = list(family.values_list("expiry", "strike", "last_price"))
    hints = [price for _, strike, price in rows if price and not strike] or [strike for _, strike, _ in rows if strike]
    if any(ahead.lot(lot) != lot for lot in lots_before) and not family.exclude(lot_size__in=lots_before).exists():
        hints = [ahead.price(each, 1) for each in hints]  # the ex-date has begun, and its listings are yet to be loaded
    if own:
        either, hint = (ahead.price(own.last_price, 1), own.last_price), statistics.median_low(hints or [0])
        spot = min(either, key=lambda each: abs(each - hint) if hint else 0) / price_scale(own.token)
    else:
        spot = statistics.median_low(hints) / price_scale(contract.token) if hints else UNKNOWN_SPOT
    expiries = sorted({expiry for expiry, _, _ in rows if expiry})[:MAX_EXPIRIES]
    spreads = tuple((near, far, micros(_figure(spot * spread))) for near, far in combinations(expiries, 2))
    return spot, Underlying(micros(_figure(spot)), 0, spreads)


def _figure(amount: float) -> Decimal:
    return Decimal(f"{amount:.4f}")
