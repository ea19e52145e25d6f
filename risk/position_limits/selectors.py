"""Reads the ban lists and the market-wide limits. Only a sandbox may trade stock derivatives without them."""

from collections.abc import Collection
from datetime import date

from django.conf import settings

from marketdata.contracts import Contract, underlying_of
from marketdata.dated import in_force
from marketdata.master.selectors import index_underlyings
from marketdata.models import Instrument
from marketdata.span import Underlying
from marketdata.venues import SHARE_VENUE_OF
from risk.margin.risk_parameters import MICROS_PER_PAISA, Ban, PositionRules
from risk.models import BanList, MarketWideLimit
from risk.position_limits.checks import BAN_LIST_MISSING, POSITION_LIMIT_UNKNOWN
from risk.vocabulary import products_on

MADE_UP = "/made up"  # ends the name of a margin group whose rates are simulated
MOST_NAMED = 5


class PositionRulesReader:
    """The position rules of a batch of contracts, read in two queries."""

    def __init__(
        self, contracts: Collection[Contract], indices: Collection[str], day: date, simulated_bans: Collection[str]
    ) -> None:
        """`simulated_bans` are what a sandbox's exchange bans on a day that has no list."""
        self._simulated_bans = simulated_bans
        stocks = {underlying_of(each) for each in contracts if each.exchange in SHARE_VENUE_OF}.difference(indices)
        lists = list(BanList.objects.filter(since__gte=day).order_by("since")[:2]) if stocks else []
        self._today = next((each for each in lists if each.since == day), None)
        self._next = next((each for each in lists if each.since > day), self._today)
        self._limits = {row.underlying: row.shares for row in in_force(MarketWideLimit, day, underlying__any=stocks)}
        self._indices = indices
        self._made: dict[tuple[str, str, int], PositionRules] = {}

    def of(self, contract: Contract, span: Underlying) -> PositionRules | None:
        if contract.exchange not in SHARE_VENUE_OF:
            return None
        key = contract.exchange, underlying_of(contract), span.price
        if key not in self._made:
            self._made[key] = self._rules(*key)
        return self._made[key]

    def _rules(self, exchange: str, name: str, price: int) -> PositionRules:
        is_index = name in self._indices  # and so is traded on one exchange
        groups = tuple(
            (f"{venue}/{name}{ending}", product)
            for venue in ([exchange] if is_index else SHARE_VENUE_OF)
            for ending in (("", MADE_UP) if settings.SANDBOX else ("",))
            for product in products_on(venue)
        )
        if is_index:
            return PositionRules(name, groups, max(1, price // MICROS_PER_PAISA))
        market_wide = self._limits.get(name, 0 if settings.SANDBOX else None)
        return PositionRules(name, groups, 0, market_wide, self._ban(name, self._today), self._ban(name, self._next))

    def _ban(self, name: str, ban_list: BanList | None) -> Ban:
        if ban_list is None and not settings.SANDBOX:
            return Ban.UNKNOWN
        return Ban.BANNED if name in (ban_list.symbols if ban_list else self._simulated_bans) else Ban.CLEAR


def listed_stocks(day: date) -> set[str]:
    """Returns the stocks that have futures which trade on that day."""
    futures = Instrument.objects.filter(
        exchange__in=SHARE_VENUE_OF, instrument_type="FUT", is_listed=True, expiry__gte=day
    )
    return {underlying_of(each.contract) for each in futures} - index_underlyings(day)


def missing_files(day: date) -> dict[str, str]:
    """Returns a message for the staff about each file whose lack stops new positions, by rejection code."""
    if settings.SANDBOX or not (stocks := listed_stocks(day)):
        return {}
    found = {}
    if not BanList.objects.filter(since=day).exists():
        found[BAN_LIST_MISSING] = (
            f"No F&O ban list (`ban`) is loaded for {day}, so no position in a stock's derivatives can be raised."
        )
    limited = MarketWideLimit.objects.filter(since__lte=day).values_list("underlying", flat=True).distinct()
    if lacking := sorted(stocks.difference(limited)):
        names = ", ".join(lacking[:MOST_NAMED]) + (f" and {more} more" if (more := len(lacking[MOST_NAMED:])) else "")
        found[POSITION_LIMIT_UNKNOWN] = (
            f"No market-wide position limit (`mwpl`) is loaded for {names}, so no position in them can be raised."
        )
    return found
