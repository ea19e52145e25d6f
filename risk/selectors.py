"""Gathers a batch of contracts' terms from the dated rows, in a number of queries that does not grow with it."""

from bisect import bisect_right
from collections.abc import Collection
from datetime import date, timedelta
from decimal import Decimal

from django.db.models import Q
from msgspec.structs import replace

from common.venues import CASH_VENUES, is_index, price_scale
from ledger.charges.selectors import Schedule, segment_of
from marketdata.contracts import Contract, underlying_of
from marketdata.dated import in_force
from marketdata.models import DayPrice, FreezeLimit, Instrument, LotSize, PriceBand
from marketdata.selectors import trading_days
from risk.margin.rules import DELIVERY_DAYS, Rules, Situation, micros, per_million, risk_of
from risk.margin.terms import MILLION, NoTerms, Terms, Underlying
from risk.models import ExposureRate, IndexUnderlying, RiskArray, Rule, SpanUnderlying, VarRate

# The exchange as a SPAN file names it, and the family of contracts if they are not on equities.
_VENUES = {
    "NFO": ("NSE", ""),
    "BFO": ("BSE", ""),
    "CDS": ("NSE", "currency"),
    "BCD": ("BSE", "currency"),
    "NCO": ("NSE", "commodity"),
    "MCX": ("MCX", "commodity"),
}
_DELIVERY_HORIZON = timedelta(days=21)


class _UnratedError(Exception):
    """Its message completes a sentence that begins with the symbol."""


def terms_for(contracts: Collection[Contract], trading_date: date) -> dict[tuple[str, str], Terms | NoTerms]:
    """By exchange and symbol. Call it inside one snapshot, or a load could commit between its queries."""
    if not contracts:
        return {}
    values = {rule.name: rule.value for rule in in_force(Rule, trading_date)}
    if missing := [name for name in Rules.__struct_fields__ if name not in values]:
        refusal = NoTerms(f"The margin rule {missing[0]} has no value for {trading_date}.")
        return {(contract.exchange, contract.symbol): refusal for contract in contracts}
    rules = Rules(**{name: values[name] for name in Rules.__struct_fields__})
    shares = _Shares([each for each in contracts if each.exchange in CASH_VENUES], trading_date, rules)
    derivatives = _Derivatives([each for each in contracts if each.exchange in _VENUES], trading_date, rules)
    schedule = Schedule(contracts, trading_date)
    closes = {
        (price.exchange, price.symbol): price.close if price.exchange in CASH_VENUES else price.settlement
        for price in in_force(DayPrice, trading_date - timedelta(days=1), symbol__in={c.symbol for c in contracts})
    }

    found: dict[tuple[str, str], Terms | NoTerms] = {}
    for contract in contracts:
        name = (contract.exchange, contract.symbol)
        try:
            if is_index(contract.token):
                raise _UnratedError("is an index, and cannot be traded")
            terms = (shares if contract.exchange in CASH_VENUES else derivatives).terms(contract)
            if terms.rates_date and 0 < rules.rates_last_days < (trading_date - terms.rates_date).days:
                raise _UnratedError(f"has no margin rates later than {terms.rates_date}")
            carried, intraday = (schedule.levies(contract, segment_of(contract, is_intraday=i)) for i in (False, True))
            if carried is None or intraday is None:
                raise _UnratedError(f"has no charge rates for {trading_date}")
        except _UnratedError as error:
            found[name] = NoTerms(f"{contract.symbol} {error}.")
        else:
            close = closes.get(name, 0)
            found[name] = replace(terms, previous_close=close, carried_levies=carried, intraday_levies=intraday)
    return found


class _Shares:
    def __init__(self, contracts: list[Contract], day: date, rules: Rules) -> None:
        self._day, self._rules = day, rules
        symbols = {contract.symbol for contract in contracts}
        listed = Instrument.objects.filter(symbol__in=symbols, exchange__in=CASH_VENUES).exclude(isin="")
        self._isins = {(row[0], row[1]): row[2] for row in listed.values_list("exchange", "symbol", "isin")}
        rates = in_force(VarRate, day, Q(symbol__in=symbols) | Q(isin__in=self._isins.values()))
        self._by_symbol = {rate.symbol: rate for rate in rates}
        # Every listing of a security gets one rate, since they net: the highest in the latest file.
        self._by_isin = {rate.isin: rate for rate in sorted(rates, key=lambda rate: (rate.since, rate.percent))}
        self._bands = {band.symbol: band.percent for band in in_force(PriceBand, day, symbol__in=symbols)}

    def terms(self, contract: Contract) -> Terms:
        isin, is_nse = self._isins.get((contract.exchange, contract.symbol), ""), contract.exchange == "NSE"
        rate = (self._by_isin.get(isin) if isin else None) or (self._by_symbol.get(contract.symbol) if is_nse else None)
        if rate is None:
            raise _UnratedError(f"has no VaR margin rate for {self._day}")
        rules = self._rules
        return Terms(
            contract,
            isin or f"{contract.exchange}:{contract.symbol}",
            rate.since,
            isin=isin,
            var_rate=per_million(rate.percent),
            intraday_rate=per_million(max(rate.percent, rules.intraday_floor)),
            haircut=min(MILLION, per_million(max(rate.percent, rules.haircut_floor))),
            sale_credit=min(MILLION, per_million(rules.sale_credit)),
            lot_size=contract.lot_size,
            band_percent=(self._bands.get(contract.symbol) or 0) if is_nse else 0,
        )


class _Derivatives:
    def __init__(self, contracts: list[Contract], day: date, rules: Rules) -> None:
        self._day, self._rules = day, rules
        names = {underlying_of(contract) for contract in contracts}
        spans = in_force(SpanUnderlying, day, underlying__in=names)
        self._spans = {(span.exchange, span.underlying): span for span in spans}
        arrays = RiskArray.objects.filter(
            underlying__in=names,
            exchange__in={span.exchange for span in spans},
            since__in={span.since for span in spans},
        )
        wanted = Q(expiry__in={each.expiry for each in contracts}, strike__in=set(map(_strike, contracts)))
        # An option on a future is valued against that future.
        wanted |= Q(kind="FUT", underlying__in={span.underlying for span in spans if span.price is None})
        self._arrays: dict[tuple[str, str, date | None, str, Decimal], RiskArray] = {}
        self._futures: dict[tuple[str, str], list[RiskArray]] = {}
        for array in arrays.filter(wanted).order_by("expiry"):
            name = (array.exchange, array.underlying)
            if name in self._spans and array.since == self._spans[name].since:
                self._arrays[*name, array.expiry, array.kind, array.strike] = array
                if array.kind == "FUT":
                    self._futures.setdefault(name, []).append(array)

        self._indices = {row.underlying for row in in_force(IndexUnderlying, day, underlying__in=names)}
        self._exposure: dict[str, dict[bool, Decimal]] = {}
        for rate in in_force(ExposureRate, day, underlying__in=names):
            self._exposure.setdefault(rate.underlying, {})[rate.is_far] = rate.percent
        self._var = {rate.symbol: rate.percent for rate in in_force(VarRate, day, symbol__in=names - self._indices)}
        self._freeze = {row.underlying: row.quantity for row in in_force(FreezeLimit, day, underlying__in=names)}
        self._lots = {(row.underlying, row.month): row.quantity for row in in_force(LotSize, day, underlying__in=names)}
        self._days_ahead = {
            venue: trading_days(venue, day + timedelta(days=1), day + _DELIVERY_HORIZON)
            for venue in {contract.exchange for contract in contracts}
        }
        self._underlyings: dict[tuple[str, str, Decimal, int], Underlying] = {}

    def terms(self, contract: Contract) -> Terms:
        (exchange, family), name, expiry = _VENUES[contract.exchange], underlying_of(contract), contract.expiry
        if expiry is None or expiry < self._day:
            raise _UnratedError("has expired")
        span = self._spans.get((exchange, name))
        if span is None:
            raise _UnratedError(f"is in no SPAN file for {self._day}")
        array = self._arrays.get((exchange, name, expiry, contract.instrument_type, _strike(contract)))
        if array is None:
            raise _UnratedError(f"is not in the SPAN file of {span.since}")
        days_left = bisect_right(self._days_ahead[contract.exchange], expiry)
        situation = Situation(
            family or ("index" if name in self._indices else "stock"),
            self._underlying(span, array, contract.multiplier),
            next((at for at, (first, last) in enumerate(span.tiers) if first <= str(expiry) <= last), len(span.tiers)),
            self._day,
            min(max(days_left, int(expiry > self._day)), DELIVERY_DAYS + 1),
            self._exposure.get(name, {}),
            self._var.get(name, Decimal(100)),
        )
        lot_size = self._lots.get((name, expiry.replace(day=1))) if contract.exchange == "NFO" else None
        return Terms(
            contract,
            f"{contract.exchange}/{name}",
            span.since,
            risk_of(contract, array, situation, self._rules),
            lot_size=lot_size or contract.lot_size,
            freeze_quantity=self._freeze.get(name, 0),
        )

    def _underlying(self, span: SpanUnderlying, array: RiskArray, multiplier: int) -> Underlying:
        """Shared between the contracts of a batch, because an index has over a hundred spreads."""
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


def _strike(contract: Contract) -> Decimal:
    return Decimal(0 if contract.instrument_type == "FUT" else contract.strike) / price_scale(contract.token)
