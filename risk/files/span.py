"""Reads a SPAN risk parameter file, in CME's XML format 4.00."""

import json
import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from common.tabular import CODE, FileError
from marketdata.reference import Progress, ReferenceRows, Values
from risk.files.xml import read_elements
from risk.margin.risk_parameters import SCENARIOS
from risk.models import RiskArray, SpanUnderlying

_PORTFOLIOS = ("phyPf", "futPf", "oopPf", "oofPf")
_KINDS = {"C": "CE", "P": "PE"}
_UNSIGNED = re.compile(r"\d{1,9}(\.\d{1,12})?", re.ASCII)
_SIGNED = re.compile(f"-?{_UNSIGNED.pattern}", re.ASCII)
_LOSSES = re.compile(rf"{_SIGNED.pattern}(,{_SIGNED.pattern}){{{SCENARIOS - 1}}}", re.ASCII)
_DAY = re.compile(r"\d{8}", re.ASCII)
_CREATED = re.compile(r"\d{8}(\d{4})?", re.ASCII)

Portfolio = tuple[str, str, str]  # exchange, type, code


def read(path: Path, _: date, progress: Progress) -> list[ReferenceRows]:
    arrays, underlyings = (
        ReferenceRows(RiskArray, progress, scope=("underlying", "exchange", "since")),
        ReferenceRows(SpanUnderlying),
    )
    exchange, day, edition = "", None, 0
    # Each portfolio waits here for the <ccDef> that names its underlying.
    contracts: dict[Portfolio, list[Values]] = {}
    prices: dict[Portfolio, str] = {}
    pending: list[tuple[str, str, list[Values], str | None]] = []

    for element in read_elements(path, "spanFile", {"created", "date", "exchange", "ccDef", *_PORTFOLIOS}):
        name = (element.findtext("pfCode") or element.findtext("cc") or "")[:60]
        place = f"<{element.tag}> {name}".strip()
        try:
            if element.tag == "created":
                edition = int(_text(element, ".", _CREATED).ljust(12, "0"))
            elif element.tag == "date":
                day = day or _day(element, ".")
            elif element.tag in _PORTFOLIOS:
                price = _text(element, "phy/p", _UNSIGNED) if element.tag == "phyPf" else None
                pending.append((element.tag[:3].upper(), _code(element, "pfCode"), list(_contracts(element)), price))
            elif element.tag == "exchange":
                exchange = _code(element, "exch")
                for kind, code, listed, price in pending:
                    contracts.setdefault((exchange, kind, code), []).extend(listed)
                    if price:
                        prices[exchange, kind, code] = price
                pending.clear()
            elif day is None:
                raise ValueError("the file has no <date> before it")
            elif links := [_link(link) for link in element.iterfind("pfLink")]:
                key = {"underlying": _code(element, "cc"), "exchange": links[0][0], "since": day}
                price = next((prices[link] for link in links if link in prices), None)
                underlyings.add(place, **key, edition=edition, price=price, **_tables(element))
                for link in links:
                    for values in contracts.pop(link, ()):
                        arrays.add(place, **key, **values)
        except ValueError as error:
            raise FileError(f"In {place}: {error}.") from None
    if orphans := [code for (_, _, code), listed in contracts.items() if listed]:
        raise FileError(f"No <ccDef> links to the contracts of {orphans[0]}, so their spreads are unknown.")
    return [arrays, underlyings]


def _contracts(portfolio: Element) -> Iterator[Values]:
    factor = _factor(portfolio, "1")
    for future in portfolio.iterfind("fut"):
        yield _contract(future, _day(future, "pe"), "FUT", "0", factor)
    for series in portfolio.iterfind("series"):
        expiry, series_factor = _day(series, "pe"), _factor(series, factor)
        for option in series.iterfind("opt"):
            kind = _KINDS.get(_code(option, "o"))
            if kind is None:
                raise ValueError("<o> must be C or P")
            yield _contract(option, expiry, kind, _text(option, "k", _UNSIGNED), series_factor)


def _contract(element: Element, expiry: date, kind: str, strike: str, factor: str) -> Values:
    array = element.find("ra")
    losses = "" if array is None else ",".join([(loss.text or "").strip() for loss in array.findall("a")])
    if array is None or not _LOSSES.fullmatch(losses) or len(array.findall("a")) != SCENARIOS:
        raise ValueError(f"the {expiry} {strike} {kind} needs a risk array of {SCENARIOS} numbers")
    return {
        "expiry": expiry,
        "kind": kind,
        "strike": round(Decimal(strike), 6),
        "price": _text(element, "p", _UNSIGNED),
        "delta": _text(array, "d", _SIGNED),
        "value_factor": _factor(element, factor),
        "losses": f"{{{losses}}}",
    }


def _factor(element: Element, inherited: str) -> str:
    if element.find("cvf") is None:
        return inherited
    factor = _text(element, "cvf", _UNSIGNED)
    if Decimal(factor) < 1:
        raise ValueError("<cvf> must be at least 1")
    return factor


def _link(link: Element) -> Portfolio:
    return _code(link, "exch"), _code(link, "pfType"), _code(link, "pfCode")


def _tables(definition: Element) -> dict[str, Any]:
    tiers = [
        [str(_day(tier, "sPe")), str(_day(tier, "ePe"))]
        for tier in definition.iterfind("scanTiers/tier")
        if tier.find("sPe") is not None
    ]
    spreads = []
    for spread in sorted(definition.iterfind("dSpread"), key=lambda each: Decimal(_text(each, "spread", _UNSIGNED))):
        legs = spread.findall("pLeg")
        ratios, sides = {Decimal(_text(leg, "i", _UNSIGNED)) for leg in legs}, sorted(_code(leg, "rs") for leg in legs)
        if _code(spread, "chargeMeth") != "F" or ratios != {1} or sides != ["A", "B"]:
            raise ValueError("a <dSpread> must be a flat charge on two opposite expiries, one for one")
        spreads.append([*(str(_day(leg, "pe")) for leg in legs), _text(spread, "rate/val", _UNSIGNED)])
    minimums = [Decimal(_text(rate, "val", _UNSIGNED)) for rate in definition.iterfind("somTiers/tier/rate")]
    return {"tiers": json.dumps(tiers), "spreads": json.dumps(spreads), "short_minimum": max(minimums, default=0)}


def _text(element: Element, path: str, form: re.Pattern[str]) -> str:
    text = (element.findtext(path) or "").strip()
    if not form.fullmatch(text):
        raise ValueError(f"<{element.tag}> has {text[:40]!r} for <{element.tag if path == '.' else path}>")
    return text


def _code(element: Element, path: str) -> str:
    return _text(element, path, CODE).upper()


def _day(element: Element, path: str) -> date:
    return date.fromisoformat(_text(element, path, _DAY))
