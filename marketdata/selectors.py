"""Queries for listed instruments and trading days."""

from collections.abc import Collection, Iterable
from datetime import date, datetime
from functools import lru_cache
from typing import Any

from django.db.models import Max, QuerySet

from common.db.compiled import compiled
from marketdata.calendar import Calendar, CalendarEntry, DayKind
from marketdata.contracts import Contract
from marketdata.models import Holiday, Instrument


def contracts_named(names: Collection[tuple[str, str]]) -> dict[tuple[str, str], Contract]:
    """Returns the listed instruments among `names`, each an exchange and a symbol."""
    wanted = set(names)
    # Postgres refuses a NUL in text, and no listed symbol has one.
    symbols = {symbol for _, symbol in wanted if symbol.isprintable()}
    found = (Contract(*row) for row in contract_rows(symbol__any=symbols, is_listed=True))
    return {name: contract for contract in found if (name := (contract.exchange, contract.symbol)) in wanted}


@compiled
def contract_rows(**filters: object) -> QuerySet[Instrument, Any]:
    """Returns the fields of a `Contract` for each instrument that matches."""
    return Instrument.objects.filter(**filters).values_list(*Contract.__struct_fields__)


def contracts_with_tokens(tokens: Collection[int]) -> dict[int, Contract]:
    return {contract.token: contract for contract in _contracts(Instrument.objects.filter(token__in=tokens))}


def contracts_with_ids(ids: Collection[int]) -> dict[int, Contract]:
    rows = Instrument.objects.filter(id__in=ids, is_listed=True).values_list("id", *Contract.__struct_fields__)
    return {row[0]: Contract(*row[1:]) for row in rows}


def listings_changed_at() -> datetime | None:
    latest: datetime | None = Instrument.objects.aggregate(latest=Max("changed_at"))["latest"]
    return latest


def stored_calendar() -> Calendar:
    """Returns the whole calendar, in one query."""
    rows = Holiday.objects.order_by("since", "exchange", "kind")
    return _calendar_of(tuple(rows.values_list("exchange", "since", *CalendarEntry.__struct_fields__[2:])))


def trading_days(exchange: str, first: date, last: date) -> list[date]:
    """Returns the days in a range on which the exchange has a session."""
    return stored_calendar().trading_days(exchange, first, last)


def last_trading_day(exchange: str, expiry: date) -> date:
    """Returns the day on which a contract expires: its listed expiry or, on a holiday, the trading day before.

    A holiday can be declared after that day has closed. So a contract is due on any day that is not earlier than this.
    """
    return last_trading_days([(exchange, expiry)])[exchange, expiry]


def last_trading_days(expiries: Iterable[tuple[str, date]]) -> dict[tuple[str, date], date]:
    """Returns `last_trading_day` for each exchange and listed expiry, in one query."""
    if not (wanted := set(expiries)):
        return {}
    calendar = stored_calendar()
    return {(exchange, expiry): calendar.expiry_day(expiry, exchange) for exchange, expiry in wanted}


# The same rows give the same object, so that whatever is cached on it or by it is kept.
@lru_cache(maxsize=4)
def _calendar_of(rows: tuple[tuple[Any, ...], ...]) -> Calendar:
    return Calendar(tuple(CalendarEntry(exchange, day, DayKind(kind), *terms) for exchange, day, kind, *terms in rows))


def _contracts(instruments: QuerySet[Instrument]) -> list[Contract]:
    return [Contract(*row) for row in instruments.filter(is_listed=True).values_list(*Contract.__struct_fields__)]
