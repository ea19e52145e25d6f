"""Finds a share's listings and derivatives."""

from datetime import date

from django.db.models import Q

from marketdata.contracts import underlying_of
from marketdata.models import Instrument
from marketdata.venues import CASH_VENUES

STOCK_DERIVATIVE_VENUES = ("NFO", "BFO")


def listings_of(symbol: str, isin: str) -> list[Instrument]:
    """Returns a share's listings on both exchanges, matched by ISIN, or by symbol where either ISIN is unknown."""
    same = Q(isin=isin) | Q(symbol=symbol, isin="") if isin else Q(symbol=symbol)
    return list(Instrument.objects.filter(same, exchange__in=CASH_VENUES))


def derivatives_of(symbol: str, expiring_from: date) -> list[Instrument]:
    """Returns a share's derivatives, delisted ones too, so both old and new names after a corporate action."""
    rows = Instrument.objects.filter(exchange__in=STOCK_DERIVATIVE_VENUES, symbol__startswith=symbol)
    return [row for row in rows.filter(expiry__gte=expiring_from) if underlying_of(row.contract) == symbol]
