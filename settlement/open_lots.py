"""Rebuilds clients' tax lots from their opening balances and closed days."""

from collections.abc import Mapping
from datetime import date

from django.db.models import Min

from ledger.selectors import opening_lots
from ledger.tax_lots import TaxLot, TaxLots, add_lots
from marketdata.models import Instrument
from marketdata.renames.selectors import present_key, successors_by_day
from marketdata.venues import CASH_VENUES
from risk.vocabulary import MTF, Name
from settlement.fifo import Lots
from settlement.figures import Day, decode_day
from settlement.models import Closing, OpeningPosition


class PresentKeys:
    """Finds what now identifies each security of a closed day, whose symbol or ISIN may have changed since."""

    def __init__(self) -> None:
        self._moved, self._isins = successors_by_day(), dict[Name, str]()

    def of(self, day: Day) -> dict[Name, str]:
        names, moved = day.names(), self._moved(day.day)
        if missing := {name for name in names - self._isins.keys() if name[0] in CASH_VENUES}:
            rows = Instrument.objects.filter(symbol__any={symbol for _, symbol in missing}, exchange__in=CASH_VENUES)
            self._isins |= dict.fromkeys(missing, "")
            self._isins |= {(row[0], row[1]): row[2] for row in rows.values_list("exchange", "symbol", "isin")}
        known = (name for name in names if name in moved or self._isins.get(name))
        return {name: present_key(moved, name, self._isins.get(name, "")) for name in known}


def at_opening(first_days: Mapping[str, date], *, shares_only: bool = False) -> dict[str, TaxLots]:
    """Returns the lots that clients brought. One with no date of purchase counts from the day it was brought in."""
    found, moved = opening_lots(first_days), successors_by_day()
    rows = OpeningPosition.objects.filter(client__in=list(first_days), **{"product": MTF} if shares_only else {})
    names = ("instrument__exchange", "instrument__symbol", "instrument__isin")
    positions = rows.order_by("id").values_list("client", "product", "acquired_on", "quantity", "cost_paise", *names)
    for client_id, product, acquired_on, quantity, cost, exchange, symbol, isin in positions:
        lot = TaxLot(acquired_on or first_days[client_id], quantity, cost, quantity if product == MTF else 0)
        lots, key = found.setdefault(client_id, {}), present_key(moved(first_days[client_id]), (exchange, symbol), isin)
        add_lots(lots, key, lot)
    return found


def before(days: Mapping[str, date]) -> dict[str, Lots]:
    """Returns each client's lots of shares as they stood before the day given. Held-back days count."""
    if not days:
        return {}
    closings = Closing.objects.filter(client_id__in=list(days), day__lt=max(days.values()))
    first_days = dict(closings.values_list("client_id").annotate(Min("day")))
    opening = at_opening({each: min(day, first_days.get(each, day)) for each, day in days.items()}, shares_only=True)
    found = {client_id: Lots(opening.get(client_id, {})) for client_id in days}
    keys = PresentKeys()
    for client_id, day, figures in closings.order_by("day").values_list("client_id", "day", "figures").iterator(200):
        if day < days[client_id]:
            closed = decode_day(figures).in_shares()
            found[client_id].close_day(closed, keys.of(closed))
    return found
