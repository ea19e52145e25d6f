"""The instrument search index: groups instruments by underlying, and finds them from what a trader types."""

import calendar
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from difflib import get_close_matches
from functools import cached_property
from itertools import chain, islice
from operator import attrgetter, itemgetter
from typing import NamedTuple, TypeVar

from common.money import decimal_text
from marketdata.contracts import Contract, underlying_of
from marketdata.venues import SEGMENT_CODES, is_index, price_scale

Found = TypeVar("Found")
SearchTerms = list[tuple[str, set[int]]]  # sorted, each with the ranks of the families that have it

MAX_WORDS = 8
MAX_FAMILIES = 10  # whose derivatives one search looks through

# What their derivatives call these indices.
_INDEX_NAMES = {
    "NIFTY 50": "NIFTY",
    "NIFTY BANK": "BANKNIFTY",
    "NIFTY FIN SERVICE": "FINNIFTY",
    "NIFTY MID SELECT": "MIDCPNIFTY",
    "NIFTY NEXT 50": "NIFTYNXT50",
}
_TYPES = {
    **dict.fromkeys(("CE", "CALL", "CALLS"), ("CE",)),
    **dict.fromkeys(("PE", "PUT", "PUTS"), ("PE",)),
    **dict.fromkeys(("FUT", "FUTURE", "FUTURES"), ("FUT",)),
    **dict.fromkeys(("OPT", "OPTION", "OPTIONS"), ("CE", "PE")),
    "EQ": ("EQ",),
}
_MONTHS = {name.upper()[:end]: n for n, name in enumerate(calendar.month_name) if n for end in range(3, len(name) + 1)}
_NOISE = frozenset(("LTD", "LIMITED", "AND", "THE", "OF"))
_WORD = re.compile(r"[A-Z0-9]+(?:\.[0-9]+)?")
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_GLUED = re.compile(rf"({_NUMBER.pattern})([A-Z]+)")
_RUN = re.compile(rf"[A-Z]+|{_NUMBER.pattern}")  # splits NIFTY25000CE, which is no symbol, into three words
_JOINING = re.compile(r"(?<=\w)[&'](?=\w)|(?<=\d),(?=\d)")


class ExpirySeries(NamedTuple):
    """A future, or the options of one expiry."""

    is_option: bool
    expiry: date
    exchange: str


@dataclass(eq=False)
class InstrumentFamily:
    """A share, index or commodity: its own listings, and its derivatives."""

    name: str
    listings: list[Contract] = field(default_factory=list)
    derivatives: list[Contract] = field(default_factory=list)

    @cached_property
    def series(self) -> dict[ExpirySeries, dict[str, list[Contract]]]:
        """The contracts by series and strike: NSE first, futures before options, near expiries, middle strikes."""
        found: dict[ExpirySeries, dict[str, list[Contract]]] = {}
        for contract in sorted(self.derivatives, key=attrgetter("strike", "symbol")):
            series = ExpirySeries(contract.instrument_type != "FUT", contract.expiry or date.max, contract.exchange)
            strike = _trimmed(decimal_text(contract.strike, price_scale(contract.token)))
            found.setdefault(series, {}).setdefault(strike, []).append(contract)
        in_order = sorted(found, key=lambda each: (each.is_option, each.exchange != "NFO", each.expiry))
        return {series: _from_the_middle(found[series]) for series in in_order}

    @cached_property
    def option_exchanges(self) -> list[str]:
        exchanges = {each.exchange for each in self.derivatives if each.instrument_type != "FUT"}
        return sorted(exchanges, key=lambda exchange: (exchange != "NFO", exchange))

    def prominence(self) -> tuple[bool, bool, int, str]:
        """Returns a sort key, best first. Having derivatives is the best sign at hand of a widely traded share."""
        is_an_index = bool(self.listings) and is_index(self.listings[0].token)
        return not self.derivatives, not is_an_index, len(self.name), self.name


class Filter(NamedTuple):
    exchanges: frozenset[str]
    types: frozenset[str]
    months: frozenset[int]
    numbers: tuple[str, ...]

    @classmethod
    def of(cls, words: Sequence[str], exchange: str) -> "Filter":
        return cls(
            frozenset([exchange] if exchange else SEGMENT_CODES.keys() & words),
            frozenset(kind for word in words for kind in _TYPES.get(word, ())),
            frozenset(_MONTHS[word] for word in words if word in _MONTHS),
            tuple(_trimmed(word) for word in words if _NUMBER.fullmatch(word)),
        )

    @property
    def wants_derivatives(self) -> bool:
        return bool(self.months or self.numbers or self.types - {"EQ"})

    def allows(self, contract: Contract) -> bool:
        return (not self.exchanges or contract.exchange in self.exchanges) and (
            not self.types or contract.instrument_type in self.types
        )


class SearchIndex:
    def __init__(self, contracts: Iterable[Contract]) -> None:
        self.families: dict[str, InstrumentFamily] = {}
        derivatives = []
        for contract in contracts:
            name = _INDEX_NAMES.get(contract.symbol) or underlying_of(contract)
            family = self.families.get(name) or self.families.setdefault(name, InstrumentFamily(name))
            if contract.instrument_type == "EQ" or contract.expiry is None:
                family.listings.append(contract)
            else:
                family.derivatives.append(contract)
                derivatives.append(
                    (contract.symbol if contract.symbol.isalnum() else _joined(contract.symbol), contract)
                )
        for family in self.families.values():
            family.listings.sort(key=lambda listing: (listing.exchange != "NSE", listing.exchange))
        self._derivatives = sorted(derivatives, key=itemgetter(0))
        # From here on a family is known by its place in this list, which is also its rank.
        self._ranked = sorted(self.families.values(), key=InstrumentFamily.prominence)
        symbols = [{family.name, *(each.symbol for each in family.listings)} for family in self._ranked]
        names = [{each.name for each in family.listings} for family in self._ranked]
        self._symbols = _terms(map(_joined, texts) for texts in symbols)
        self._names = _terms(map(_joined, texts) for texts in names)
        self._words = _terms(_words(" ".join(own | named)) for own, named in zip(symbols, names, strict=True))

    def search(self, text: str, *, exchange: str = "", limit: int) -> list[Contract]:
        words = _words(text)[:MAX_WORDS]
        found = self._matches(words, exchange, limit)
        if not found and (corrected := [self._corrected(word) for word in words]) != words:
            found = self._matches(corrected, exchange, limit)
        if not found and (parted := _RUN.findall(" ".join(words))[:MAX_WORDS]) != words:
            found = self._matches(parted, exchange, limit)
        return found

    def _matches(self, typed: list[str], exchange: str, limit: int) -> list[Contract]:
        words = [part for word in typed for part in _unglued(word)]
        # A word such as 50, BSE or MAR may belong to the name or narrow it, so each reading is tried.
        readings = [(words[:cut], words[cut:]) for cut in range(len(words), 0, -1) if all(map(_narrows, words[cut:]))]
        readings.append(([word for word in words if not _narrows(word)], [word for word in words if _narrows(word)]))
        if len(words) > 1 and words[0] in SEGMENT_CODES:
            readings.append((words[1:], words[:1]))
        graded = [(self._named(name), Filter.of(rest, exchange)) for name, rest in readings if name]
        exact = (_contracts(families, wanted, in_full=False) for (families, _), wanted in graded)
        near = (_contracts(families, wanted, in_full=False) for (_, families), wanted in graded)
        rest = (_contracts(first + second, wanted, in_full=True) for (first, second), wanted in graded)
        best: dict[int, Contract] = {}
        for contract in chain(*exact, *near, self._by_symbol(typed, exchange), *rest):
            best.setdefault(contract.token, contract)
            if len(best) == limit:
                break
        return list(best.values())

    def _named(self, words: list[str]) -> tuple[list[InstrumentFamily], list[InstrumentFamily]]:
        """Returns the families that the words name exactly, and those that they match as a prefix, best first."""
        joined = "".join(words)
        exact = {rank for terms in (self._symbols, self._names) for rank in _exactly(terms, joined)}
        leading = _ranks(self._symbols, joined) | _ranks(self._names, joined)
        within = set.intersection(*(_ranks(self._words, word) for word in words))
        near = sorted(
            (leading | within) - exact, key=lambda rank: (not self._ranked[rank].derivatives, rank not in leading, rank)
        )
        return [self._ranked[rank] for rank in sorted(exact)], [self._ranked[rank] for rank in near]

    def _by_symbol(self, words: list[str], exchange: str) -> Iterator[Contract]:
        """Yields the derivatives whose symbols begin with these words."""
        if len(words) > 1 and words[0] in SEGMENT_CODES:
            exchange, words = exchange or words[0], words[1:]
        if any(map(str.isdigit, joined := "".join(words))):
            yield from (each for _, each in _beginning(self._derivatives, joined) if exchange in ("", each.exchange))

    def _corrected(self, word: str) -> str:
        if len(word) < 4 or not word.isalpha() or _narrows(word) or any(_beginning(self._words, word)):
            return word
        known = [text for text, _ in _beginning(self._words, word[0]) if abs(len(text) - len(word)) < 3]
        return next(iter(get_close_matches(word, known, n=1, cutoff=0.75)), word)


def _contracts(families: list[InstrumentFamily], wanted: Filter, *, in_full: bool) -> Iterator[Contract]:
    """Yields matching contracts. `in_full` adds looser matches: strikes by prefix, and a bare name's derivatives."""
    if not wanted.wants_derivatives:
        yield from filter(
            wanted.allows, (listing for family in families for listing in _primary_contracts(family, families))
        )
        if not in_full:
            return
    for family in islice((family for family in families if family.derivatives), MAX_FAMILIES):
        for series, strikes in family.series.items():
            if not wanted.months or series.expiry.month in wanted.months:
                yield from filter(wanted.allows, _matching_strikes(series, strikes, wanted, loosely=in_full))


def _primary_contracts(family: InstrumentFamily, among: list[InstrumentFamily]) -> Iterator[Contract]:
    """Yields a family's listings, and its futures too if it has no listing or is the only match."""
    yield from family.listings
    if not family.listings or len(among) == 1:
        for series, strikes in family.series.items():
            if not series.is_option:
                yield from chain(*strikes.values())


def _matching_strikes(
    series: ExpirySeries, strikes: dict[str, list[Contract]], wanted: Filter, *, loosely: bool
) -> Iterable[Contract]:
    day, year = str(series.expiry.day), str(series.expiry.year)
    dates = {day, year, year[2:] if loosely else year} if wanted.months else set()
    match [number for number in wanted.numbers if number not in dates]:
        case []:
            return chain(*strikes.values())
        case [strike] if loosely:
            return chain(*(contracts for text, contracts in strikes.items() if text.startswith(strike)))
        case [strike]:
            return strikes.get(strike, ())
    return ()


def _from_the_middle(strikes: dict[str, list[Contract]]) -> dict[str, list[Contract]]:
    outwards = sorted((abs(place - len(strikes) // 2), text) for place, text in enumerate(strikes))
    return {text: strikes[text] for _, text in outwards}


def _words(text: str) -> list[str]:
    """Splits text into search words. M&M is one word, and so is 25,000."""
    if text.isascii() and text.isalnum():
        return [text.upper()]
    words = _WORD.findall(_JOINING.sub("", text.upper()))
    return [word for word in words if word not in _NOISE] or words


def _joined(text: str) -> str:
    return "".join(_words(text))


def _unglued(word: str) -> Sequence[str]:
    """Splits a number from a filter word: 25000CE and 27JAN are two words each, but 3MINDIA is one."""
    glued = _GLUED.fullmatch(word)
    return glued.groups() if glued and _narrows(glued[2]) else (word,)


def _narrows(word: str) -> bool:
    return word in _TYPES or word in _MONTHS or word in SEGMENT_CODES or bool(_NUMBER.fullmatch(word))


def _trimmed(number: str) -> str:
    return (number.rstrip("0").rstrip(".") if "." in number else number).lstrip("0")


def _terms(by_rank: Iterable[Iterable[str]]) -> SearchTerms:
    ranks = defaultdict(set)
    for rank, texts in enumerate(by_rank):
        for text in texts:
            ranks[text].add(rank)
    return sorted(ranks.items())


def _beginning(terms: list[tuple[str, Found]], prefix: str) -> list[tuple[str, Found]]:
    first, last = (bisect_left(terms, bound, key=itemgetter(0)) for bound in (prefix, prefix + "~"))
    return terms[first:last]


def _ranks(terms: SearchTerms, prefix: str) -> set[int]:
    return set().union(*map(itemgetter(1), _beginning(terms, prefix)))


def _exactly(terms: SearchTerms, text: str) -> set[int]:
    return next((ranks for term, ranks in _beginning(terms, text)[:1] if term == text), set())
