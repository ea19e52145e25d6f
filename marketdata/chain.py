"""The option chain: one expiry's strikes, with their prices, open interest, implied volatility and Greeks."""

import math
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Annotated

from msgspec import Meta, Struct
from rest_framework.request import Request

from accounts.validation import invalid
from common.clock import SECOND_US
from common.errors import InputError
from common.http.fields import Time, Token, copy_as, stated
from common.http.views import ApiView
from marketdata.contracts import Contract
from marketdata.feed.packets import Quote
from marketdata.greeks import DAYS_A_YEAR, Option
from marketdata.hours import moment_us
from marketdata.kite_format import time_if_any
from marketdata.prices import current_quotes_blocking
from marketdata.search import current_index
from marketdata.search_index import ExpirySeries, InstrumentFamily
from marketdata.selectors import stored_calendar
from marketdata.venues import VENUES, is_index, price_scale

RATE_PERCENT = Decimal("6.5")
YEAR_US = DAYS_A_YEAR * 86_400 * SECOND_US

Quotes = Mapping[int, Quote]
Strike = Mapping[str, Contract]  # by CE and PE
ChainExchange = Annotated[str, stated(enum=[*VENUES], examples=["NFO"])]
ChainName = Annotated[str, Meta(examples=["NIFTY"])]


class ChainQuery(Struct):
    expiry: date | None = None
    rate: Annotated[Decimal, stated(minimum=0, maximum=50, description="Percent a year.")] = RATE_PERCENT


class Underlying(Struct):
    exchange: str
    name: str


class Priced(Struct):
    instrument_token: Token
    tradingsymbol: str
    last_price: float | None
    close: float | None
    bid: float | None
    ask: float | None
    volume: int | None
    oi: int | None


class ChainOption(Priced):
    iv: float | None = None
    delta: float | None = None
    gamma: float | None = None
    theta: float | None = None
    vega: float | None = None


class ChainStrike(Struct):
    strike: float
    call: ChainOption | None
    put: ChainOption | None


class PricingModel(Struct):
    forward: float | None
    forward_source: str | None
    rate: float
    years: float | None
    as_of: Time | None
    name: str = "Black-76"


class Chain(Underlying):
    expiry: date
    expiries: list[date]
    lot_size: int
    underlying: Priced | None
    model: PricingModel
    strikes: list[ChainStrike]


class UnderlyingsView(ApiView):
    def get(self, request: Request) -> list[Underlying]:
        """Underlyings that have options."""
        families = sorted(
            (each for each in current_index().families.values() if each.derivatives), key=InstrumentFamily.prominence
        )
        return [Underlying(exchange, family.name) for family in families for exchange in family.option_exchanges]


class ChainView(ApiView):
    def get(self, request: Request, exchange: ChainExchange, name: ChainName, form: ChainQuery) -> Chain:
        """An option chain, with implied volatility and Greeks."""
        exchange = exchange.upper()
        family = current_index().families.get(name.upper(), InstrumentFamily(name))
        expiries = [series.expiry for series in family.series if series.is_option and series.exchange == exchange]
        if not expiries or exchange not in VENUES:
            raise InputError("NO_OPTIONS", "No options are listed on that. See /option-chain.", status=404)
        if (expiry := form.expiry or expiries[0]) not in expiries:
            raise invalid("expiry", f"It must be one of {', '.join(map(str, expiries))}.")
        return _chain(family, ExpirySeries(True, expiry, exchange), expiries, float(form.rate))


def _chain(family: InstrumentFamily, series: ExpirySeries, expiries: list[date], rate_percent: float) -> Chain:
    pairs = sorted(family.series[series].values(), key=lambda pair: pair[0].strike)
    strikes = [{option.instrument_type: option for option in pair} for pair in pairs]
    futures = [
        future
        for each, by_strike in family.series.items()
        if not each.is_option and each.exchange == series.exchange and each.expiry >= series.expiry
        for future, *_ in by_strike.values()
    ]
    # A commodity or a currency has no listing of its own.
    underlying = next(iter(family.listings or futures), None)
    wanted = [*(option for pair in pairs for option in pair), *family.listings[:1], *futures[:1]]
    quotes = current_quotes_blocking([contract.token for contract in wanted])

    as_of_us = max((quote.updated_us for quote in quotes.values()), default=0)
    years = max(0.0, (_expires_us(family, series) - as_of_us) / YEAR_US) if as_of_us else None
    rate = rate_percent / 100
    forward, source = _forward(family, series, strikes, futures, quotes, math.exp(rate * (years or 0)))

    def leg(option: Contract | None) -> ChainOption | None:
        if option is None:
            return None
        strike, is_call = option.strike / price_scale(option.token), option.instrument_type == "CE"
        model = Option(is_call, forward, strike, years, rate) if forward and years else None
        return copy_as(ChainOption, _market(option, quotes), **_estimates(model, _price(option, quotes)))

    return Chain(
        exchange=series.exchange,
        name=family.name,
        expiry=series.expiry,
        expiries=expiries,
        lot_size=pairs[0][0].lot_size,
        underlying=_market(underlying, quotes) if underlying else None,
        model=PricingModel(forward and round(forward, 4), source, rate_percent, years, time_if_any(as_of_us)),
        strikes=[
            ChainStrike(pair[0].strike / price_scale(pair[0].token), leg(each.get("CE")), leg(each.get("PE")))
            for pair, each in zip(pairs, strikes, strict=True)
        ],
    )


def _expires_us(family: InstrumentFamily, series: ExpirySeries) -> int:
    calendar = stored_calendar()
    day = calendar.expiry_day(series.expiry, series.exchange)
    last_day = calendar.hours(series.exchange, day)
    is_on_a_share = any(not is_index(listing.token) for listing in family.listings)
    return moment_us(day, last_day.close if is_on_a_share else last_day.expiring_close or last_day.close)


def _forward(
    family: InstrumentFamily,
    series: ExpirySeries,
    strikes: Sequence[Strike],
    futures: Sequence[Contract],
    quotes: Quotes,
    growth: float,
) -> tuple[float | None, str | None]:
    """Returns the forward and its source: the options' own future, else put-call parity, else the spot plus carry."""
    future = next((each for each in futures[:1] if each.expiry == series.expiry or series.exchange == "MCX"), None)
    if future and (price := _price(future, quotes)):
        return price, "future"
    differences = [
        (call - put, strike["CE"].strike / price_scale(strike["CE"].token))
        for strike in strikes
        if len(strike) == 2 and (call := _mid(strike["CE"], quotes)) and (put := _mid(strike["PE"], quotes))
    ]
    if differences:
        difference, strike_price = min(differences, key=lambda each: abs(each[0]))
        return strike_price + difference * growth, "parity"
    if family.listings and (spot := _price(family.listings[0], quotes)):
        return spot * growth, "spot"
    return None, None


def _mid(contract: Contract, quotes: Quotes) -> float | None:
    quote = quotes.get(contract.token)
    if quote is None or not (quote.bids and quote.asks):
        return None
    return (quote.bids[0][0] + quote.asks[0][0]) / 2 / price_scale(contract.token)


def _price(contract: Contract, quotes: Quotes) -> float | None:
    """Returns the mid price, or else today's last trade. Yesterday's close says nothing of today's volatility."""
    quote = quotes.get(contract.token)
    if quote is None:
        return None
    is_todays = quote.last_trade_us or is_index(contract.token)
    return _mid(contract, quotes) or (quote.last_price / price_scale(contract.token) if is_todays else None)


def _market(contract: Contract, quotes: Quotes) -> Priced:
    quote = quotes.get(contract.token)
    known = quote or Quote(contract.token, 0, 0, 0)
    bid, ask = (levels[0][0] if levels else 0 for levels in (known.bids, known.asks))
    points = known.last_price, known.previous_close, bid, ask
    last, close, buying, selling = (each / price_scale(contract.token) if each else None for each in points)
    volume, oi = (quote.volume, quote.open_interest) if quote else (None, None)
    return Priced(contract.token, contract.symbol, last, close, buying, selling, volume, oi)


def _estimates(option: Option | None, price: float | None) -> dict[str, float]:
    if option is None or price is None or (volatility := option.implied_volatility(price)) is None:
        return {}
    estimates = {"iv": volatility * 100, **option.greeks(volatility)._asdict()}
    return {name: float(f"{value:.6g}") for name, value in estimates.items()}
