"""Finds the listing that an old symbol now stands for."""

from bisect import bisect_right
from collections.abc import Callable, Collection
from datetime import date
from functools import cache
from typing import Any, NamedTuple

from django.db.models import F, Q, QuerySet

from common.db.compiled import compiled
from marketdata.contracts import Contract
from marketdata.isins import nse_symbol
from marketdata.master.facts import nse_series
from marketdata.models import Instrument
from marketdata.renames.matching import SHARE_SERIES, stem_of
from marketdata.renames.models import FormerSymbol
from marketdata.venues import CASH_VENUES

Name = tuple[str, str]


class Successor(NamedTuple):
    """The listing that has taken an old one's place."""

    id: int
    contract: Contract
    isin: str
    former_id: int
    former_isin: str

    @property
    def name(self) -> Name:
        return self.contract.exchange, self.contract.symbol


Successors = dict[Name, Successor]  # by the old name


def successors(day: date = date.max, names: Collection[Name] | None = None) -> Successors:
    """Returns the successors of those names, or of all, as a record made on `day` meant them."""
    if names is None:
        return _by_old_name(_former_symbols(day))
    found = _by_old_name(_former_symbols(day, listing__symbol__any={symbol for _, symbol in names}))
    return {old: new for old, new in found.items() if old in names}


def successors_by_day() -> Callable[[date], Successors]:
    """Returns `successors` for many days, read again only for a day on the other side of a symbol's reuse."""
    reuses = cache(lambda: [day for (day,) in _days_of_reuse()])
    after = cache(lambda count: successors(reuses()[count - 1] if count else date.min))
    return lambda day: after(bisect_right(reuses(), day))


def security_keys(moved: Successors) -> dict[str, str]:
    """Maps what identified each security, which is its ISIN or else its listing, to what identifies it now."""
    return {new.former_isin or ":".join(old): new.isin or ":".join(new.name) for old, new in moved.items()}


def present_key(moved: Successors, name: Name, isin: str) -> str:
    """Returns what now identifies the security that had this name, given the ISIN that its listing has now."""
    if new := moved.get(name):
        name, isin = new.name, new.isin
    return isin or ":".join(name)


def current_names(day: date) -> dict[Name, Name]:
    """Maps each old name, as a record or a file of `day` meant it, to the present one."""
    return {old: new.name for old, new in successors(day).items()}


def present_stems() -> dict[Name, str]:
    """Maps the exchange's own symbol that a security has given up, which has no series, to the one that it has now."""
    rows = FormerSymbol.objects.filter(reused_on=None, listing__segment__in=CASH_VENUES)
    names = rows.values_list("listing__exchange", "listing__symbol", "successor__symbol")
    # A company's bonds have its symbol too, and say nothing of what its shares are called.
    shares = [each for each in names if each[0] != "NSE" or nse_series(each[1]) in SHARE_SERIES]
    stems = {(exchange, stem_of(exchange, old)): stem_of(exchange, new) for exchange, old, new in shares}
    return {old: new for old, new in stems.items() if old[1] != new}


def other_names(names: Collection[Name], day: date) -> dict[Name, list[Name]]:
    """Returns the other names under which a file of `day` may have each of these, the present one first."""
    symbols = {symbol for _, symbol in names}
    related = FormerSymbol.objects.filter(Q(listing__symbol__any=symbols) | Q(successor__symbol__any=symbols))
    groups: dict[Name, list[Name]] = {}
    rows = _former_symbols(day, successor__any=set(related.values_list("successor", flat=True)))
    for old, new in _by_old_name(rows).items():
        groups.setdefault(new.name, [new.name]).append(old)
    return {name: [each for each in group if each != name] for group in groups.values() for name in group}


def present_listing(instrument: Instrument) -> Instrument:
    """Returns an instrument's successor, or itself if it has none."""
    if instrument.is_listed:
        return instrument
    former = FormerSymbol.objects.filter(listing=instrument, reused_on=None).select_related("successor").first()
    return former.successor if former else instrument


def in_any_series(symbol: str) -> list[str]:
    """Returns the symbols that Kite would give a share or an entitlement in each of its series."""
    return [nse_symbol(symbol, each) for each in SHARE_SERIES]


def nse_listing(symbol: str) -> Instrument | None:
    """Returns the share that NSE calls `symbol`, in whichever series it is now and even if it has been renamed."""
    rows = Instrument.objects.filter(exchange="NSE", symbol__in=in_any_series(symbol))
    return next((each for each in map(present_listing, rows.order_by("-changed_at")) if each.is_listed), None)


@compiled
def _days_of_reuse() -> QuerySet[FormerSymbol, Any]:
    return FormerSymbol.objects.exclude(reused_on=None).order_by("reused_on").values_list("reused_on").distinct()


@compiled
def _former_symbols(day: date, **filters: object) -> QuerySet[FormerSymbol, Any]:
    rows = FormerSymbol.objects.filter(**filters)
    # A symbol may have been given up more than once. The first that was reused after `day` comes last, and so wins.
    held = rows.filter(Q(reused_on=None) | Q(reused_on__gt=day)).order_by(F("reused_on").desc(nulls_first=True))
    contract = (f"successor__{field}" for field in Contract.__struct_fields__)
    return held.values_list("listing__symbol", "successor", "successor__isin", "listing", "isin", *contract)


def _by_old_name(found: list[Any]) -> Successors:
    return {
        (new.exchange, symbol): Successor(pk, new, isin, former_id, former_isin)
        for symbol, pk, isin, former_id, former_isin, *fields in found
        for new in [Contract(*fields)]
    }
