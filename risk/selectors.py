"""Reads the risk parameters of a batch of contracts, and clients' profiles, in a fixed number of queries."""

from collections.abc import Collection
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from functools import cache
from itertools import chain

from django.conf import settings
from django.db.models import Q, QuerySet
from msgspec.structs import replace

from accounts import mtf_consent
from accounts.models import Client
from common.clock import midnight_us
from common.db.compiled import compiled
from ledger.charges.rates import segment_of
from ledger.charges.selectors import Schedule, plans_of
from marketdata import venue
from marketdata.contracts import Contract, underlying_of
from marketdata.corporate_actions import Rebase
from marketdata.dated import in_force, query_in_force
from marketdata.master.eligibility import Eligibility
from marketdata.master.facts import Kind, SecurityFacts
from marketdata.master.selectors import facts_of
from marketdata.models import DayPrice, FreezeLimit, Instrument, LotSize, PriceBand
from marketdata.selectors import stored_calendar
from marketdata.span import SimulatedRates, SpanArray, Underlying
from marketdata.venues import CASH_VENUES, VENUES, price_scale
from risk import rebasing
from risk.actions import actions_booked_from, ended_shares, pending_actions
from risk.expiries import Expiries
from risk.limits import Profile, RiskLimits
from risk.margin.risk_parameters import MILLION, MissingParameters, RiskParameters, unrated
from risk.margin.rules import DELIVERY_DAYS, MarginContext, Rules, micros, per_million, risk_of
from risk.models import (
    CorporateAction,
    ExposureRate,
    Limit,
    Restriction,
    RiskArray,
    Rule,
    SpanUnderlying,
    VarRate,
)
from risk.position_limits.selectors import MADE_UP, PositionRulesReader
from risk.segment_rates import SegmentRates, unset_levies
from risk.vocabulary import Access, Name

# The exchange as a SPAN file names it, and the family of contracts if they are not on equities.
SPAN_VENUES = {
    "NFO": ("NSE", ""),
    "BFO": ("BSE", ""),
    "CDS": ("NSE", "currency"),
    "BCD": ("BSE", "currency"),
    "NCO": ("NSE", "commodity"),
    "MCX": ("MCX", "commodity"),
}


class _UnratedError(Exception):
    """A contract has no rates. The message completes a sentence that begins with the symbol."""


def profiles_of(client_ids: Collection[str], day: date) -> dict[str, Profile]:
    """Returns each client's profile. The empty id has the limits of the broker, and of a client with none."""
    everyone = {"", *client_ids}
    limits: dict[str, dict[str, int]] = {"": {}}
    for limit in in_force(Limit, day, client_id__any=everyone):
        if limit.value is not None:
            limits.setdefault(limit.client_id, {})[limit.name] = limit.value
    segments: dict[str, dict[str, Access]] = {"": {}}
    for row in in_force(Restriction, day, client_id__any=everyone, name=""):
        segments.setdefault(row.client_id, {})[row.exchange] = Access(row.access)

    plans = plans_of(everyone, day)
    without_ddpi = set()
    for client_id, has_ddpi, chosen in _unusual_clients(client_ids):
        unchosen = {venue: Access.CLOSE_ONLY for venue in VENUES if venue not in chosen}
        own = segments.setdefault(client_id, {})
        own |= {venue: each for venue, each in unchosen.items() if own.get(venue) is not Access.BANNED}
        if not has_ddpi:
            without_ddpi.add(client_id)

    def profile(client_id: str) -> Profile:
        both = [*segments[""].items(), *segments.get(client_id, {}).items()]
        strictest = dict(sorted(both, key=lambda pair: list(Access).index(pair[1])))
        shut: dict[str, Access] = {venue: each for venue, each in strictest.items() if each is not Access.OPEN}
        own_limits = RiskLimits(**limits[""] | limits.get(client_id, {}))
        return Profile(plans[client_id], own_limits, shut, client_id in without_ddpi)

    usual = profile("")
    profiles = {
        each: profile(each) if each in limits or each in segments or plans[each] is not usual.plan else usual
        for each in everyone
    }
    usual_without_mtf = replace(usual, needs_mtf_consent=True)
    for each in mtf_consent.lacking(everyone - {""}):
        its = profiles[each]
        profiles[each] = usual_without_mtf if its is usual else replace(its, needs_mtf_consent=True)
    return profiles


@compiled
def _unusual_clients(client_ids: Collection[str]) -> QuerySet[Client, tuple[str, bool, list[str]]]:
    unusual = Client.objects.filter(Q(has_ddpi=False) | ~Q(segments__contains=list(VENUES)), pk__any=client_ids)
    return unusual.values_list("pk", "has_ddpi", "segments")


def parameters_or_unrated(contracts: Collection[Contract], trading_date: date) -> dict[Name, RiskParameters]:
    """Returns risk parameters with restrictions. A contract with no rates blocks its whole value and is close-only."""
    if not contracts:
        return {}
    found = parameters_for(contracts, trading_date)
    names = {name for contract in contracts for name in (contract.symbol, underlying_of(contract))}
    rows = in_force(Restriction, trading_date, client_id="", name__any=names)
    restricted = {(row.exchange, row.name): Access(row.access) for row in rows}
    lacking = [each for each in contracts if isinstance(found[each.exchange, each.symbol], MissingParameters)]
    expiries = Expiries(lacking, trading_date)
    usable, ended = {}, ended_shares(trading_date)
    for contract in contracts:
        name = (contract.exchange, contract.symbol)
        params = found[name]
        access = restricted.get(name) or restricted.get((contract.exchange, underlying_of(contract)), Access.OPEN)
        if isinstance(params, MissingParameters):
            not_tradable = params.reason if params.is_unclassified else ""
            known = {"not_tradable": not_tradable, "settles_gross": params.settles_gross}
            params = expiries.added_to(replace(unrated(contract, params.reason), **known), None)
        if ended and (cause := ended.get(params.isin) or ended.get(underlying_of(contract))):
            params = replace(params, not_tradable=cause)
        usable[name] = replace(params, access=access)
    return usable


def parameters_for(
    contracts: Collection[Contract], trading_date: date
) -> dict[tuple[str, str], RiskParameters | MissingParameters]:
    """Returns risk parameters by name. Call it inside one snapshot, or a load could commit between its queries."""
    if not contracts:
        return {}
    values = {rule.name: rule.value for rule in in_force(Rule, trading_date)}
    if missing := [name for name in Rules.__struct_fields__ if name not in values]:
        refusal = MissingParameters(f"The margin rule {missing[0]} has no value for {trading_date}.")
        return {(contract.exchange, contract.symbol): refusal for contract in contracts}
    rules = Rules(**{name: values[name] for name in Rules.__struct_fields__})
    stand_in = venue.current().simulated_rates(trading_date)
    shares = _Shares([each for each in contracts if each.exchange in CASH_VENUES], trading_date, rules, stand_in)
    pending = [*chain(*pending_actions(trading_date).values())]
    on_derivatives = [each for each in contracts if each.exchange in SPAN_VENUES]
    derivatives = _Derivatives(on_derivatives, trading_date, rules, stand_in, pending)
    master = facts_of(contracts, trading_date)
    schedule = Schedule(contracts, trading_date, master)
    symbols = {contract.symbol for contract in contracts}
    prices = in_force(DayPrice, trading_date - timedelta(days=1), symbol__any=symbols)
    closes = {(price.exchange, price.symbol): price for price in prices}
    actions = sorted({*_booked_rebases(symbols), *pending}, key=lambda action: action.since)
    booked = actions_booked_from(trading_date)

    @cache
    def is_stale(rates_date: date, exchange: str) -> bool:
        # A venue has no rates for a day on which only others trade.
        return are_stale(rates_date, trading_date, rules.rates_last_days) and are_stale(
            rates_date, stored_calendar().latest_trading_day(trading_date, exchange), rules.rates_last_days
        )

    found: dict[tuple[str, str], RiskParameters | MissingParameters] = {}
    for contract in contracts:
        name = (contract.exchange, contract.symbol)
        facts = master[name]
        not_tradable = facts.refusal and f"{contract.symbol} {facts.refusal}."
        if facts.kind in (None, Kind.INDEX):
            found[name] = MissingParameters(not_tradable, is_unclassified=True)
            continue
        try:
            is_share = contract.exchange in CASH_VENUES
            params = shares.params(contract, facts) if is_share else derivatives.params(contract)
            if params.rates_date and is_stale(params.rates_date, contract.exchange):
                params = replace(
                    params, refusal=f"{contract.symbol} has no margin rates later than {params.rates_date}."
                )
            carried, intraday = (schedule.levies(contract, segment_of(contract, is_intraday=i)) for i in (False, True))
            if carried is None or intraday is None:
                raise _UnratedError(f"has no charge rates for {trading_date}")
        except _UnratedError as error:
            found[name] = MissingParameters(f"{contract.symbol} {error}.", settles_gross=facts.settles_gross)
        else:
            close = _close_of(contract, closes.get(name), params.previous_close, actions, trading_date)
            params = replace(params, previous_close=close, carried_levies=carried, intraday_levies=intraday)
            unset = params.not_tradable or unset_levies(contract, schedule, derivatives.indices)
            not_tradable = not_tradable or (unset and f"{contract.symbol} {unset}.")
            params = replace(params, settles_gross=facts.settles_gross, not_tradable=not_tradable)
            if action := booked.get(params.isin) or booked.get(underlying_of(contract)):
                params = replace(params, booked_action=action.description, ex_date_us=midnight_us(action.since))
            found[name] = params
    return found


@compiled
def _booked_rebases(symbols: set[str]) -> QuerySet[CorporateAction]:
    return CorporateAction.objects.filter(symbol__any=symbols, has_moved_contracts=True).exclude(applied_on=None)


@compiled
def _listings(symbols: set[str]) -> QuerySet[Instrument, tuple[str, str, str, int]]:
    listed = Instrument.objects.filter(symbol__any=symbols, exchange__in=CASH_VENUES)
    return listed.values_list("exchange", "symbol", "isin", "last_price")


@compiled
def _var_rates(symbols: set[str], isins: set[str], day: date) -> QuerySet[VarRate]:
    return query_in_force(VarRate, day, Q(symbol__any=symbols) | Q(isin__any=isins))


def are_stale(rates_date: date, trading_date: date, last_days: Decimal) -> bool:
    """Returns whether rates are too old. If the rule gives no age, only a sandbox, whose days outrun files, goes on."""
    return (trading_date - rates_date).days > last_days and (last_days > 0 or not settings.SANDBOX)


def _close_of(
    contract: Contract, price: DayPrice | None, listed: int, actions: list[CorporateAction], day: date
) -> int:
    """Returns the previous close, adjusted as accounts are. `listed`, the instruments file's, counts as of `day`."""
    close = listed if price is None else price.close if price.exchange in CASH_VENUES else price.settlement
    for action in actions:
        if close and action.symbol == contract.symbol and action.since > (price.since if price else day):
            close = action.rebase.price(close, contract.tick)
    return close


class _Shares:
    def __init__(self, contracts: list[Contract], day: date, rules: Rules, stand_in: SimulatedRates | None) -> None:
        self._day, self._rules, self._stand_in = day, rules, stand_in
        symbols = {contract.symbol for contract in contracts}
        rows = _listings(symbols)
        self._isins = {(exchange, symbol): isin for exchange, symbol, isin, _ in rows if isin}
        self._closes = {(exchange, symbol): close for exchange, symbol, _, close in rows}
        rates = _var_rates(symbols, {*self._isins.values()}, day)
        self._by_symbol = {rate.symbol: rate for rate in rates}
        # Every listing of a security gets one rate, since they net: the highest in the latest file.
        self._by_isin = {rate.isin: rate for rate in sorted(rates, key=lambda rate: (rate.since, rate.percent))}
        self._lists = Eligibility({self._isins.get((each.exchange, each.symbol), "") for each in contracts}, day)
        self._bands = {band.symbol: band.percent for band in in_force(PriceBand, day, symbol__any=symbols)}

    def params(self, contract: Contract, facts: SecurityFacts) -> RiskParameters:
        isin, is_nse = self._isins.get((contract.exchange, contract.symbol), ""), contract.exchange == "NSE"
        rate = (self._by_isin.get(isin) if isin else None) or (self._by_symbol.get(contract.symbol) if is_nse else None)
        if rate is None and self._stand_in:
            rate = VarRate(since=self._day, percent=self._stand_in.var_percent(contract))
        if rate is None:
            raise _UnratedError(f"has no VaR margin rate for {self._day}")
        rules = self._rules
        mtf_percent = max(rate.percent + rules.mtf_extra, rules.intraday_floor)
        funding, collateral = self._lists.funding(facts, rate.percent), self._lists.collateral(facts)
        is_funded = mtf_percent <= min(Decimal(100), rules.mtf_ceiling) and not funding.is_withdrawn
        return RiskParameters(
            contract,
            isin or f"{contract.exchange}:{contract.symbol}",
            rate.since,
            isin=isin,
            var_rate=per_million(rate.percent),
            intraday_rate=per_million(max(rate.percent, rules.intraday_floor)),
            haircut=min(MILLION, per_million(max(rate.percent, rules.haircut_floor, collateral.haircut))),
            sale_credit=min(MILLION, per_million(rules.sale_credit)),
            lot_size=contract.lot_size,
            band_percent=(self._bands.get(contract.symbol) or 0) if is_nse else 0,
            previous_close=self._closes.get((contract.exchange, contract.symbol), 0),
            mtf_rate=per_million(mtf_percent) if is_funded else 0,
            mtf_interest=per_million(rules.mtf_interest),
            collateral_share=per_million(rules.collateral_share),
            allows_intraday=facts.allows_intraday,
            not_for_mtf=funding.refusal and f"{contract.symbol} {funding.refusal}, so it cannot be bought on MTF.",
            not_pledgeable=collateral.refusal and f"{contract.symbol} {collateral.refusal}.",
            is_cash_equivalent=collateral.is_cash_equivalent,
        )


class _Derivatives:
    def __init__(
        self,
        contracts: list[Contract],
        day: date,
        rules: Rules,
        stand_in: SimulatedRates | None,
        pending: list[CorporateAction],
    ) -> None:
        self._day, self._rules, self._stand_in = day, rules, stand_in
        self._expiries = Expiries(contracts, day)
        if futures := set(self._expiries.futures.values()).difference(contracts):
            contracts = [*contracts, *futures]
            self._expiries = Expiries(contracts, day)
        self.indices, self._segment_rates = self._expiries.indices, SegmentRates(contracts, day)
        names = {underlying_of(contract) for contract in contracts}
        spans = in_force(SpanUnderlying, day, underlying__any=names)
        self._spans = {(span.exchange, span.underlying): span for span in spans}
        arrays = RiskArray.objects.filter(
            underlying__in=names,
            exchange__in={span.exchange for span in spans},
            since__in={span.since for span in spans},
        )
        wanted = Q(expiry__in={each.expiry for each in contracts}, strike__in=set(map(_strike, contracts)))
        # An option on a future is valued against that future.
        wanted |= Q(kind="FUT", underlying__in={span.underlying for span in spans if span.price is None})
        self._actions = rebasing.in_effect(names, day, pending)
        stale = [(span, each) for span in spans for each in self._actions if _predates(span, each)]
        wanted |= Q(underlying__in={span.underlying for span, _ in stale})
        ticks = {underlying_of(each): each.tick for each in contracts if each.strike}
        for span, action in stale:
            rebasing.rebase_underlying(span, action.rebase)
        self._arrays: dict[tuple[str, str, date | None, str, Decimal], RiskArray] = {}
        self._futures: dict[tuple[str, str], list[RiskArray]] = {}
        for array in arrays.filter(wanted).order_by("expiry"):
            name = (array.exchange, array.underlying)
            if name in self._spans and array.since == self._spans[name].since:
                for action in (each for each in self._actions if _predates(array, each)):
                    rebasing.rebase_array(array, action.rebase, ticks.get(array.underlying, 1))
                self._arrays[*name, array.expiry, array.kind, array.strike] = array
                if array.kind == "FUT":
                    self._futures.setdefault(name, []).append(array)

        simulated_bans = stand_in.banned if stand_in else frozenset()
        self._position_rules = PositionRulesReader(contracts, self._expiries.indices, day, simulated_bans)
        self._exposure: dict[str, dict[bool, Decimal]] = {}
        for rate in in_force(ExposureRate, day, underlying__any=names):
            self._exposure.setdefault(rate.underlying, {})[rate.is_far] = rate.percent
        self._freeze = {row.underlying: row.quantity for row in in_force(FreezeLimit, day, underlying__any=names)}
        self._lots = {
            (row.underlying, row.month): row.quantity for row in in_force(LotSize, day, underlying__any=names)
        }
        self._underlyings: dict[tuple[str, str, Decimal, int], Underlying] = {}

    def params(self, contract: Contract) -> RiskParameters:
        (exchange, family), name, expiry = SPAN_VENUES[contract.exchange], underlying_of(contract), contract.expiry
        days_left = self._expiries.days_left(contract)
        # The simulated exchange goes on trading the contracts of an old instruments file.
        if expiry is None or (days_left < 0 and not self._stand_in):
            raise _UnratedError("has expired")
        span = self._spans.get((exchange, name))
        loaded = self._arrays.get((exchange, name, expiry, contract.instrument_type, _strike(contract)))
        array: SpanArray
        if span and loaded:
            array, underlying = loaded, self._underlying(span, loaded, contract.multiplier)
            group, since, tiers = f"{contract.exchange}/{name}", span.since, span.tiers
        elif self._stand_in:
            # Arrays from two sources are never mixed, so these offset only each other.
            ahead = next((each for each in self._actions if each.symbol == name and each.since >= self._day), None)
            rebase, lots_before = (ahead.rebase, {*ahead.lot_sizes.values()}) if ahead else (Rebase(), set())
            array, underlying = self._stand_in.array(contract, rebase, lots_before)
            group, since, tiers = f"{contract.exchange}/{name}{MADE_UP}", self._day, []
        else:
            raise _UnratedError(
                f"is not in the SPAN file of {span.since}" if span else f"is in no SPAN file for {self._day}"
            )
        extra = self._segment_rates.of(contract)
        if extra.unknown:
            raise _UnratedError(extra.unknown)
        situation = MarginContext(
            family or ("index" if name in self._expiries.indices else "stock"),
            underlying,
            next((at for at, (first, last) in enumerate(tiers) if first <= str(expiry) <= last), len(tiers)),
            self._day,
            DELIVERY_DAYS + 1 if days_left < 0 else days_left,
            self._exposure.get(name, {}) if extra.exposure is None else {False: extra.exposure},
            (extra.long, extra.short),
        )
        lot_size = self._lots.get((name, expiry.replace(day=1))) if contract.exchange == "NFO" else None
        params = RiskParameters(
            contract,
            group,
            min(since, extra.since or since),
            risk_of(contract, array, situation, self._rules),
            lot_size=lot_size or contract.lot_size,
            freeze_quantity=self._freeze.get(name, 0),
            not_tradable=extra.unset,
            position_rules=self._position_rules.of(contract, underlying),
        )
        is_rebased = any(each.symbol == name and each.since > self._day for each in self._actions)
        return self._expiries.added_to(params, self._rules, is_rebased=is_rebased, future=self._future_under(contract))

    def _future_under(self, option: Contract) -> RiskParameters | None:
        with suppress(_UnratedError):
            if future := self._expiries.futures.get(option):
                return self.params(future)
        return None

    def _underlying(self, span: SpanUnderlying, array: RiskArray, multiplier: int) -> Underlying:
        """Returns an underlying's SPAN figures. A batch shares them, because an index has over a hundred spreads."""
        futures = self._futures.get((span.exchange, span.underlying), ())
        price = span.price or next((future.price for future in futures if future.expiry >= array.expiry), None)
        if not price:
            raise _UnratedError(f"has no underlying price in the SPAN file of {span.since}")
        minimum = micros(span.short_minimum * multiplier / array.value_factor)
        key = (span.exchange, span.underlying, price, minimum)
        if key not in self._underlyings:
            spreads = tuple(
                (date.fromisoformat(one), date.fromisoformat(other), micros(Decimal(charge)))
                for one, other, charge in span.spreads
            )
            self._underlyings[key] = Underlying(micros(price), minimum, spreads)
        return self._underlyings[key]


def _predates(row: SpanUnderlying | RiskArray, action: CorporateAction) -> bool:
    return row.underlying == action.symbol and row.since < action.since


def _strike(contract: Contract) -> Decimal:
    return Decimal(0 if contract.instrument_type == "FUT" else contract.strike) / price_scale(contract.token)
