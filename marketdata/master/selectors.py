"""Reads the security master for a batch of contracts, in a fixed number of queries."""

from collections import Counter
from collections.abc import Collection
from datetime import date

from django.conf import settings
from django.db.models import Max, QuerySet
from msgspec.structs import replace

from common.db.compiled import compiled
from marketdata.contracts import Contract, underlying_of
from marketdata.dated import in_force, query_in_force
from marketdata.master.facts import (
    ANY_SECOND_LETTER,
    INDEX,
    TEST_SECURITY,
    Kind,
    SecurityFacts,
    SeriesRule,
    equity_derivative_facts,
    nse_series,
    security_facts,
    sized_facts,
)
from marketdata.master.sizes import SIZED_VENUES, Sizes
from marketdata.models import ContractSize, DayPrice, Instrument, Series, SttExemption, UnderlyingKind
from marketdata.venues import CASH_VENUES, SHARE_VENUE_OF, is_index

Name = tuple[str, str]


def facts_of(contracts: Collection[Contract], day: date) -> dict[Name, SecurityFacts]:
    """Returns what each contract is on a day, by exchange and symbol."""
    found = {(each.exchange, each.symbol): INDEX for each in contracts}
    traded = [each for each in contracts if not is_index(each.token)]
    if securities := [each for each in traded if each.exchange in CASH_VENUES]:
        found |= _securities(securities, day)
    if derivatives := [each for each in traded if each.exchange in SHARE_VENUE_OF]:
        found |= _equity_derivatives(derivatives, day)
    if sized := [each for each in traded if each.exchange in SIZED_VENUES]:
        sizes = Sizes(ContractSize.objects.all())
        for each in sized:
            found[each.exchange, each.symbol] = sized_facts(each, SIZED_VENUES[each.exchange], sizes.of(each))
    return found | {name: TEST_SECURITY for name in found if "NSETEST" in name[1]}


def index_underlyings(day: date) -> set[str]:
    """Returns the underlyings that are indices. Their derivatives settle in cash, and a stock's by delivery."""
    return {row.underlying for row in _kinds_of_indices(day) if row.is_index}


@compiled
def _kinds_of_indices(day: date) -> QuerySet[UnderlyingKind]:
    """Selects the kind of each underlying that has ever been an index."""
    ever = UnderlyingKind.objects.filter(is_index=True).values("underlying")
    return query_in_force(UnderlyingKind, day, underlying__in=ever)


def closed_series(day: date) -> set[str]:
    """Returns NSE's series that are not open to clients, such as that of block deals."""
    return {row.series for row in in_force(Series, day, exchange="NSE") if not row.kind}


def census(contracts: Collection[Contract], day: date) -> tuple[Counter[str], dict[str, list[str]]]:
    """Returns how many contracts are of each kind, and the symbols that cannot be traded, by cause."""
    kinds: Counter[str] = Counter()
    refused: dict[str, list[str]] = {}
    for (_, symbol), facts in facts_of(contracts, day).items():
        if facts.kind is Kind.INDEX or (facts.kind and not facts.refusal):
            kinds[facts.kind] += 1
        else:
            refused.setdefault(facts.refusal, []).append(symbol)
    return kinds, refused


def _securities(contracts: list[Contract], day: date) -> dict[Name, SecurityFacts]:
    rules = _SeriesRules(day)
    listed = Instrument.objects.filter(symbol__any={each.symbol for each in contracts}, exchange__in=CASH_VENUES)
    isins = {(exchange, symbol): isin for exchange, symbol, isin in listed.values_list("exchange", "symbol", "isin")}
    exempt = _stt_exemptions(day)
    on_bse = {each.symbol: isins.get(("BSE", each.symbol), "") for each in contracts if each.exchange == "BSE"}
    groups = {row.symbol: row for row in in_force(DayPrice, day, exchange="BSE", symbol__any=on_bse)} if on_bse else {}
    twins = _nse_twins({*on_bse.values()} - {""}, rules)

    found = {}
    for contract in contracts:
        isin = isins.get(name := (contract.exchange, contract.symbol), "")
        if contract.exchange == "NSE":
            rule = rules.of("NSE", series := nse_series(contract.symbol))
        elif (price := groups.get(contract.symbol)) and price.series:
            rule = rules.of("BSE", series := price.series)
            # The exchanges move a share to trade for trade together, and BSE's group shows it only that evening.
            if rule and price.since < day and isin in twins and twins[isin].settles_gross:
                rule = rule._replace(settles_gross=True)
        else:
            series, rule = "", twins.get(isin) or (SeriesRule(Kind.SHARE) if settings.SANDBOX else None)
        facts = security_facts(series, rule, isin, None if exempt is None else isin in exempt)
        if not series and not rule:
            facts = replace(facts, refusal="is in no BSE bhavcopy that the broker has loaded, so its group is unknown")
        elif facts.kind is Kind.SHARE and not isin:
            facts = _without_isin(contract, facts)
        found[name] = facts
    return found


def _without_isin(contract: Contract, facts: SecurityFacts) -> SecurityFacts:
    """Only an ISIN tells a share from a fund. A simulated exchange trades what it is given as a share."""
    if contract.symbol.endswith("INAV"):
        return replace(facts, kind=None, refusal="is a fund's indicative value, and cannot be traded")
    if settings.SANDBOX:
        return facts
    return replace(facts, kind=None, refusal="has no ISIN in the files that the broker has loaded")


class _SeriesRules:
    def __init__(self, day: date) -> None:
        self._rules = {
            (row.exchange, row.series): SeriesRule(
                Kind(row.kind) if row.kind else None, row.settles_gross, row.tax_group
            )
            for row in in_force(Series, day)
        }

    def of(self, exchange: str, series: str) -> SeriesRule | None:
        return self._rules.get((exchange, series)) or self._rules.get((exchange, series[:-1] + ANY_SECOND_LETTER))


def _nse_twins(isins: set[str], rules: _SeriesRules) -> dict[str, SeriesRule]:
    """Returns how NSE lists each ISIN. Where it is in two series, rolling settlement wins."""
    if not isins:
        return {}
    rows = Instrument.objects.filter(exchange="NSE", is_listed=True, isin__any=isins).values_list("isin", "symbol")
    known = [(isin, rule) for isin, symbol in rows if (rule := rules.of("NSE", nse_series(symbol))) and rule.kind]
    return dict(sorted(known, key=lambda pair: not pair[1].settles_gross))


def _stt_exemptions(day: date) -> set[str] | None:
    """Returns the ISINs in the latest list, or None if there is no list. A simulated exchange needs none."""
    lists = SttExemption.objects.filter(since__lte=day)
    if latest := lists.aggregate(latest=Max("since"))["latest"]:
        return set(lists.filter(since=latest).values_list("isin", flat=True))
    return set() if settings.SANDBOX else None


def _equity_derivatives(contracts: list[Contract], day: date) -> dict[Name, SecurityFacts]:
    underlyings = [underlying_of(each) for each in contracts]
    names = set(underlyings)
    is_on_index = {row.underlying: row.is_index for row in in_force(UnderlyingKind, day, underlying__any=names)}
    if unknown := names - is_on_index.keys():
        shares = Instrument.objects.filter(symbol__any=unknown, segment__in=CASH_VENUES)
        is_on_index |= dict.fromkeys(unknown if settings.SANDBOX else shares.values_list("symbol", flat=True), False)
    facts = {name: equity_derivative_facts(is_on_index.get(name)) for name in names}
    return {(each.exchange, each.symbol): facts[name] for each, name in zip(contracts, underlyings, strict=True)}
