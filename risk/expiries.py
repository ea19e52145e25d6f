"""Works out how near each derivative is to its last day, and which share or future it delivers."""

from bisect import bisect_right
from collections.abc import Collection
from datetime import date, timedelta
from decimal import Decimal

from msgspec.structs import replace

from marketdata.calendar import USUAL_WEEK
from marketdata.contracts import Contract, underlying_of
from marketdata.dated import in_force
from marketdata.hours import moment_us
from marketdata.master.devolving import devolves, futures_under
from marketdata.master.selectors import index_underlyings
from marketdata.models import Instrument
from marketdata.renames.selectors import successors
from marketdata.selectors import stored_calendar
from marketdata.venues import SHARE_VENUE_OF
from risk.actions import early_expiries
from risk.margin.risk_parameters import Delivery, Devolvement, RiskParameters
from risk.margin.rules import DELIVERY_DAYS, DEVOLVEMENT_DAYS, Rules, delivery_margin, devolvement_advance
from risk.models import VarRate

_HORIZON = timedelta(days=21)


class Expiries:
    """The expiries of a batch of contracts, read in a fixed number of queries."""

    def __init__(self, contracts: Collection[Contract], day: date) -> None:
        contracts = [each for each in contracts if each.expiry]
        self._day = day
        self.indices = index_underlyings(day) if contracts else set()
        self._calendar = calendar = stored_calendar() if contracts else USUAL_WEEK
        expiries = {(each.exchange, each.expiry) for each in contracts if each.expiry}
        self._last_days = {(venue, expiry): calendar.expiry_day(expiry, venue) for venue, expiry in expiries}
        venues, ahead = {venue for venue, _ in expiries}, (day + timedelta(days=1), day + _HORIZON)
        self._days_ahead = {venue: calendar.trading_days(venue, *ahead) for venue in venues}
        self._cut_short = early_expiries(day) if contracts else {}
        near = {underlying_of(each) for each in contracts if self._is_near_delivery(each)}
        self._var = {rate.symbol: rate.percent for rate in in_force(VarRate, day, symbol__any=near)}
        shares = Instrument.objects.filter(symbol__in=near, exchange__in=SHARE_VENUE_OF.values(), is_listed=True)
        listed = shares.values_list("exchange", "symbol", "token", "isin")
        self._shares = {(venue, symbol): ((venue, symbol), token, isin) for venue, symbol, token, isin in listed}
        if missing := {(venue, name) for venue in SHARE_VENUE_OF.values() for name in near} - self._shares.keys():
            moved = successors(day, missing)
            self._shares |= {old: (new.name, new.contract.token, new.isin) for old, new in moved.items()}
        self.futures = futures_under([each for each in contracts if self._is_near_devolvement(each)])

    def days_left(self, contract: Contract) -> int:
        """Returns the trading days left, up to DELIVERY_DAYS + 1. It is 0 on the last day, and -1 after it."""
        last = self._last_days[contract.exchange, contract.expiry] if contract.expiry else date.max
        if self._cut_short and contract.exchange in SHARE_VENUE_OF:
            last = min(last, self._cut_short.get(underlying_of(contract), last))
        if last <= self._day:
            return 0 if last == self._day else -1
        return min(max(1, bisect_right(self._days_ahead[contract.exchange], last)), DELIVERY_DAYS + 1)

    def added_to(
        self,
        params: RiskParameters,
        rules: Rules | None,
        *,
        is_rebased: bool = False,
        future: RiskParameters | None = None,
    ) -> RiskParameters:
        """Adds expiry and delivery details. With no rules there is no advance margin, but the delivery still counts.

        `future` is the parameters of the contract's entry in `futures`, if it has one and that has rates.
        """
        contract, delivery = params.contract, None
        if contract.expiry is None:
            return params
        days_left = self.days_left(contract)
        if self._is_near_delivery(contract):
            share = SHARE_VENUE_OF[contract.exchange], underlying_of(contract)
            var_percent = self._var.get(share[1], Decimal(100))
            margin = delivery_margin(contract, max(0, days_left), var_percent, rules) if rules else 0
            delivery = Delivery(*self._shares.get(share, (share, 0, "")), days_left, margin, is_rebased)
        elif self._is_near_devolvement(contract):
            listed = self.futures.get(contract)
            name = contract.exchange, listed.symbol if listed else underlying_of(contract)
            devolvement = Devolvement(future, devolvement_advance(days_left, rules) if rules else 0)
            delivery = Delivery(name, listed.token if listed else 0, "", days_left, devolvement=devolvement)
        early = None if delivery or days_left else self._calendar.hours(contract.exchange, self._day).expiring_close
        stops_us = moment_us(self._day, early) if early else 0
        if days_left < 0:  # it hedges no contract that still trades
            params = replace(params, group=f"{params.group} expired", has_expired=True)
        return replace(params, delivery=delivery, is_last_day=days_left == 0, stops_trading_us=stops_us)

    def _is_near_delivery(self, contract: Contract) -> bool:
        is_on_stock = contract.exchange in SHARE_VENUE_OF and underlying_of(contract) not in self.indices
        return is_on_stock and self.days_left(contract) <= DELIVERY_DAYS

    def _is_near_devolvement(self, contract: Contract) -> bool:
        return devolves(contract, self.indices) and self.days_left(contract) <= DEVOLVEMENT_DAYS
