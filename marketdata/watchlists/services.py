"""Edits watchlists. Each change locks the client, so two windows cannot undo each other or pass a limit."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction

from accounts.services import lock_client
from accounts.validation import invalid, validate
from common.errors import InputError
from marketdata.models import Instrument
from marketdata.watchlists.models import Watchlist

MAX_LISTS = 20
MAX_ITEMS = 250
_STARTER = (
    *("NIFTY 50", "NIFTY BANK", "RELIANCE", "HDFCBANK", "ICICIBANK", "INFY"),
    *("TCS", "BHARTIARTL", "SBIN", "ITC", "LT", "AXISBANK"),
)


def give_starter(client_id: str) -> None:
    listed = _listed([f"NSE:{symbol}" for symbol in _STARTER])
    Watchlist.objects.create(client_id=client_id, name="Watchlist", instrument_ids=list(listed.values()))


@transaction.atomic
def create(client_id: str, *, name: str, instruments: Sequence[str]) -> Watchlist:
    lock_client(client_id)
    positions = list(Watchlist.objects.filter(client_id=client_id).values_list("position", flat=True))
    if len(positions) >= MAX_LISTS:
        raise InputError("TOO_MANY_WATCHLISTS", f"An account may have {MAX_LISTS} watchlists. Delete one first.")
    watchlist = Watchlist(client_id=client_id, name=name, position=max(positions, default=0) + 1)
    watchlist.instrument_ids = ids_of(instruments)
    _save(watchlist)
    return watchlist


@contextmanager
def editing(client_id: str, watchlist_id: int) -> Iterator[Watchlist]:
    with transaction.atomic():
        lock_client(client_id)
        watchlist = find(client_id, watchlist_id)
        yield watchlist
        _save(watchlist)


@transaction.atomic
def delete(client_id: str, watchlist_id: int) -> None:
    lock_client(client_id)
    find(client_id, watchlist_id).delete()


@transaction.atomic
def reorder(client_id: str, ids: Sequence[str]) -> None:
    lock_client(client_id)
    lists = {str(each.pk): each for each in Watchlist.objects.filter(client_id=client_id)}
    if sorted(ids) != sorted(lists):
        raise invalid("id", "It must name each of your watchlists once.")
    for position, text in enumerate(ids):
        lists[text].position = position
    Watchlist.objects.bulk_update(lists.values(), ["position"])


def find(client_id: str, watchlist_id: int) -> Watchlist:
    watchlist = Watchlist.objects.filter(client_id=client_id, id=watchlist_id).first()
    if watchlist is None:
        raise InputError("WATCHLIST_NOT_FOUND", "You have no watchlist with that id.", status=404)
    return watchlist


def ids_of(names: Sequence[str]) -> list[int]:
    """Returns the ids of instruments named as EXCHANGE:SYMBOL. Raises if one is not listed."""
    listed = _listed(names)
    if unknown := [name for name in names if name not in listed]:
        raise InputError("UNKNOWN_INSTRUMENT", f"`i`: {unknown[0][:80]!a} is not listed. Name one as in NSE:INFY.")
    return list(listed.values())


def _listed(names: Sequence[str]) -> dict[str, int]:
    symbols = [name.partition(":")[2] for name in names if name.isprintable()]
    rows = Instrument.objects.filter(symbol__in=symbols, is_listed=True).values_list("exchange", "symbol", "id")
    found = {f"{exchange}:{symbol}": number for exchange, symbol, number in rows}
    return {name: found[name] for name in names if name in found}


def _save(watchlist: Watchlist) -> None:
    """Saves a watchlist, dropping repeats and expired contracts, which would otherwise take up room unseen."""
    validate(watchlist, "name")
    ids = dict.fromkeys(watchlist.instrument_ids)
    listed = set(Instrument.objects.filter(id__in=ids, is_listed=True).values_list("id", flat=True))
    if len(listed) > MAX_ITEMS:
        raise InputError("WATCHLIST_FULL", f"A watchlist may hold {MAX_ITEMS} instruments.")
    watchlist.instrument_ids = [number for number in ids if number in listed]
    watchlist.save()
