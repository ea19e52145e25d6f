"""The SPAN risk file for equity derivatives, in the parts of CME's XML layout that NSE Clearing fills in."""

from collections.abc import Iterator
from datetime import date, time
from functools import lru_cache
from itertools import combinations, groupby
from typing import Any
from xml.sax.saxutils import escape

from msgspec.structs import astuple

from marketdata.hours import moment_us
from marketdata.venues import price_scale
from sandbox.exchange.core import prices
from sandbox.exchange.core.state import Instrument, State

_VENUES = ("NFO", "BFO")
# Each scenario's price move in scan ranges, its volatility move, and its weight.
_SCENARIOS = [(thirds / 3, way, 1.0) for thirds in (0, 1, -1, 2, -2, 3, -3) for way in (1, -1)]
_SCENARIOS += [(2.0, 0, 0.35), (-2.0, 0, 0.35)]
# The price scan range, the volatility scan range and the calendar spread charge.
Rates = tuple[float, float, float]
INDEX_RATES, STOCK_RATES = (0.093, 0.04, 0.0175), (0.142, 0.10, 0.022)


def span_file(state: State, day: date, price_of: prices.PriceOf, *, everything: bool) -> str:
    """The SPAN file. Unless `everything`, it has only underlyings with a built-in, traded or held contract."""
    contracts = [each for each in state.instruments.values() if each.venue in _VENUES and each.expiry]
    if not everything:
        used = {*state.boards, *(token for positions in state.positions.values() for token in positions)}
        names = {each.name for each in contracts if each.own or each.token in used}
        contracts = [each for each in contracts if each.name in names]
    contracts = [each for each in contracts if not state.expires_today(each) or day == state.day]
    contracts.sort(key=lambda each: (each.name, each.expiry, each.strike, each.kind))
    portfolios: list[str] = []
    definitions = []
    for number, (name, group) in enumerate(groupby(contracts, key=lambda each: each.name)):
        family, spot = list(group), prices.spot(state, name, price_of)
        rates = INDEX_RATES if prices.is_on_index(state, family[0]) else STOCK_RATES
        portfolios += _portfolios(day, 3 * number + 1, family, spot, rates, price_of)
        definitions.append(_definition(3 * number + 1, family, spot, rates))
    exchange = _tag("exchange", _tag("exch", "NSE"), *portfolios)
    house = _tag("clearingOrg", _tag("ec", "NSCCL"), exchange, *definitions)
    moment = _tag("pointInTime", _tag("date", f"{day:%Y%m%d}"), _tag("isSetl", 0), house)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + _tag("spanFile", _tag("fileFormat", "4.00"), moment) + "\n"


def _tag(name: str, *content: object) -> str:
    return f"<{name}>{''.join(map(str, content))}</{name}>"


def _code(contract: Instrument) -> str:
    return escape("".join(filter(str.isprintable, contract.name)))


def _portfolios(
    day: date, first_id: int, family: list[Instrument], spot: float, rates: Rates, price_of: prices.PriceOf
) -> Iterator[str]:
    code, morning_us = _tag("pfCode", _code(family[0])), moment_us(day, time(9))
    scan_rate = _tag("scanRate", _tag("r", 1), _tag("priceScan", f"{spot * rates[0]:.2f}"))

    def priced(contract: Instrument) -> str:
        price = price_of(contract) / price_scale(contract.token)
        years = prices.years_left(contract.expiry, morning_us)
        return _tag("p", f"{price:.2f}") + _risk(astuple(contract), spot, rates, years)

    yield _tag("phyPf", _tag("pfId", first_id), code, _tag("phy", _tag("p", f"{spot:.2f}")))
    futures = [_tag("fut", _expiry(each.expiry), scan_rate, priced(each)) for each in family if not each.strike]
    yield _tag("futPf", _tag("pfId", first_id + 1), code, *futures)
    series = []
    for expiry, options in groupby((each for each in family if each.strike), key=lambda each: each.expiry):
        listed = [
            _tag(
                "opt", _tag("o", each.kind[0]), _tag("k", f"{each.strike / price_scale(each.token):.2f}"), priced(each)
            )
            for each in options
        ]
        series.append(_tag("series", _expiry(expiry), *listed))
    yield _tag("oopPf", _tag("pfId", first_id + 2), code, *series)


def _expiry(expiry: date | None, tag: str = "pe") -> str:
    return _tag(tag, f"{expiry:%Y%m%d}")


@lru_cache(maxsize=4096)  # the file is written when derivatives close, and again when shares do
def _risk(fields: tuple[Any, ...], spot: float, rates: Rates, years: float) -> str:
    """The rupees that one unit of the contract with these fields, held long, loses in each scenario, and its delta."""
    contract = Instrument(*fields)
    price_scan, volatility_scan, _ = rates
    sigma = prices.volatility(contract)

    def value(price_move: float, volatility_move: float) -> float:
        return prices.model_value(contract, spot * (1 + price_move), years, sigma + volatility_move)

    now = value(0, 0)
    losses = [(now - value(move * price_scan, way * volatility_scan)) * weight for move, way, weight in _SCENARIOS]
    delta = _tag("d", f"{prices.delta(contract, spot, years):.4f}")
    risk_array = _tag("ra", _tag("r", 1), *[f"<a>{loss:.2f}</a>" for loss in losses], delta)
    return delta + _tag("v", f"{sigma:.4f}") + risk_array


def _definition(first_id: int, family: list[Instrument], spot: float, rates: Rates) -> str:
    code, expiries = _code(family[0]), list(dict.fromkeys(each.expiry for each in family))
    links = [
        _tag("pfLink", _tag("exch", "NSE"), _tag("pfId", first_id + place), _tag("pfCode", code), _tag("pfType", kind))
        for place, kind in enumerate(("PHY", "FUT", "OOP"))
    ]
    tier = _tag("tier", _tag("tn", 1), _expiry(expiries[0], "sPe"), _expiry(expiries[-1], "ePe"))
    no_minimum = _tag("somTiers", _tag("tier", _tag("tn", 0), _tag("rate", _tag("r", 1), _tag("val", 0))))
    rate = _tag("rate", _tag("r", 1), _tag("val", f"{spot * rates[2]:.2f}"))
    spreads = [
        _tag(
            "dSpread",
            _tag("spread", priority),
            _tag("chargeMeth", "F"),
            rate,
            *[
                _tag("pLeg", _tag("cc", code), _expiry(expiry), _tag("rs", side), _tag("i", 1))
                for expiry, side in zip(legs, "AB", strict=True)
            ],
        )
        for priority, legs in enumerate(combinations(expiries[:24], 2), 1)
    ]
    return _tag("ccDef", _tag("cc", code), *links, _tag("scanTiers", tier), no_minimum, *spreads)
