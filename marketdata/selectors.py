"""Reading the listed instruments."""

from collections.abc import Collection
from datetime import date, datetime, timedelta

from django.db.models import Max, QuerySet

from common.hours import is_trading_day
from marketdata.contracts import Contract
from marketdata.dated import LOADED_CHANNEL
from marketdata.models import Holiday, Instrument

__all__ = ["LOADED_CHANNEL", "contracts_named", "contracts_with_tokens", "trading_days"]


def contracts_named(names: Collection[tuple[str, str]]) -> dict[tuple[str, str], Contract]:
    """The listed instruments among `names`, each an exchange and a symbol."""
    wanted = set(names)
    # Postgres refuses a NUL in text, and no listed symbol has one.
    symbols = {symbol for _, symbol in wanted if symbol.isprintable()}
    found = _contracts(Instrument.objects.filter(symbol__in=symbols))
    return {name: contract for contract in found if (name := (contract.exchange, contract.symbol)) in wanted}


def contracts_with_tokens(tokens: Collection[int]) -> dict[int, Contract]:
    return {contract.token: contract for contract in _contracts(Instrument.objects.filter(token__in=tokens))}


def contracts_with_ids(ids: Collection[int]) -> dict[int, Contract]:
    rows = Instrument.objects.filter(id__in=ids, is_listed=True).values_list("id", *Contract.__struct_fields__)
    return {row[0]: Contract(*row[1:]) for row in rows}


def listings_changed_at() -> datetime | None:
    latest: datetime | None = Instrument.objects.aggregate(latest=Max("changed_at"))["latest"]
    return latest


def trading_days(exchange: str, first: date, last: date) -> list[date]:
    """Those that neither the built-in calendar nor a loaded holiday closes all day."""
    holidays = Holiday.objects.filter(exchange=exchange, since__range=(first, last))
    opens = {holiday.since: holiday.morning_open or holiday.evening_open for holiday in holidays}
    days = (first + timedelta(days=offset) for offset in range((last - first).days + 1))
    return [day for day in days if day.weekday() < 5 and opens.get(day, is_trading_day(day, exchange))]


def _contracts(instruments: QuerySet[Instrument]) -> list[Contract]:
    return [Contract(*row) for row in instruments.filter(is_listed=True).values_list(*Contract.__struct_fields__)]
