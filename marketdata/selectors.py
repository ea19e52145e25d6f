"""Reading the listed instruments."""

from collections.abc import Collection

from django.db.models import QuerySet

from marketdata.contracts import Contract
from marketdata.models import Instrument

# Postgres notifies this channel when a load commits.
LOADED_CHANNEL = "instruments_loaded"


def contracts_named(names: Collection[tuple[str, str]]) -> dict[tuple[str, str], Contract]:
    """The listed instruments among `names`, each an exchange and a symbol."""
    wanted = set(names)
    # Postgres refuses a NUL in text, and no listed symbol has one.
    symbols = {symbol for _, symbol in wanted if symbol.isprintable()}
    found = _contracts(Instrument.objects.filter(symbol__in=symbols))
    return {name: contract for contract in found if (name := (contract.exchange, contract.symbol)) in wanted}


def contracts_with_tokens(tokens: Collection[int]) -> dict[int, Contract]:
    return {contract.token: contract for contract in _contracts(Instrument.objects.filter(token__in=tokens))}


def _contracts(instruments: QuerySet[Instrument]) -> list[Contract]:
    return [Contract(*row) for row in instruments.filter(is_listed=True).values_list(*Contract.__struct_fields__)]
