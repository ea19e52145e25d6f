"""Moves clients' shares, pledges, positions and saved baskets from former symbols to the present ones."""

import uuid
from collections import defaultdict
from collections.abc import Callable
from datetime import date
from functools import partial
from itertools import islice

from django.db import transaction
from django.db.models import QuerySet, Sum, TextField
from django.db.models.functions import Cast

from ledger.models import Balance, Book
from ledger.services import DraftEntry, Posting, post_all
from marketdata.renames.models import IsinChange
from marketdata.renames.selectors import Name, Successor, Successors
from notifications.services import Category, Note, notify
from orders import models, unposted
from orders.baskets.models import Basket
from orders.model.numbering import id_before_first
from orders.model.states import State
from risk.carried import Carried
from risk.models import Carry
from settlement.renames.carries import pattern_naming, renamed_carry, with_new_isins

CLIENTS_AT_ONCE = 2000


@transaction.atomic
def move_accounts(moved: Successors, day: date) -> set[str]:
    """Moves whatever accounts have under these old names, and tells their clients. Returns those clients."""
    remaining = iter(_clients_with(moved))
    news = _waiting_orders(moved, day)
    while some := list(islice(remaining, CLIENTS_AT_ONCE)):
        for client_id, old in _move_batch(some, moved, day):
            news[client_id].setdefault(old, "")
    _move_house_books(moved, day)
    notify(
        _note(client_id, old[1], moved[old].contract.symbol, more)
        for client_id, olds in news.items()
        for old, more in olds.items()
    )
    return set(news)


def move_strays(moved: Successors, day: date) -> None:
    """Moves shares that are still under an old name, as when a day was being closed during the load."""
    if left := set(_balances(moved).filter(client__isnull=False).values_list("instrument", flat=True)):
        move_accounts({old: new for old, new in moved.items() if new.former_id in left}, day)


@transaction.atomic
def follow_isins() -> None:
    """Puts the lots and the unsettled shares of each listing whose ISIN has changed under the new one."""
    if not (changes := list(IsinChange.objects.select_related("listing").order_by("-pk"))):
        return
    IsinChange.objects.filter(pk__any=[each.pk for each in changes]).delete()
    balances = Balance.objects.filter(instrument__any=[each.listing_id for each in changes]).exclude(amount=0)
    held = set(balances.values_list("instrument", flat=True).distinct())
    moved = {
        (row.exchange, row.symbol): Successor(row.pk, row.contract, row.isin, row.pk, change.former_isin)
        for change in changes
        if (row := change.listing).pk in held
    }
    remaining = iter(_clients_with(moved) if moved else ())
    while some := list(islice(remaining, CLIENTS_AT_ONCE)):
        _rewrite_carries(unposted.locked_carries(some), partial(with_new_isins, moved=moved))


def move_baskets(moved: Successors) -> None:
    named = Basket.objects.annotate(text=Cast("items", TextField())).filter(
        text__regex=pattern_naming(symbol for _, symbol in moved)
    )
    baskets = list(named.order_by("pk").select_for_update())
    for item in (item for basket in baskets for item in basket.items):
        if new := moved.get((item["exchange"], item["tradingsymbol"])):
            item["tradingsymbol"] = new.contract.symbol
    Basket.objects.bulk_update(baskets, ["items"], batch_size=1000)


def _balances(moved: Successors) -> QuerySet[Balance]:
    return Balance.objects.filter(instrument__any=[new.former_id for new in moved.values()]).exclude(amount=0)


def _clients_with(moved: Successors) -> list[str]:
    holders = _balances(moved).filter(book=Book.CLIENT).values_list("client", flat=True)
    in_carries = Carry.objects.filter(data__regex=pattern_naming(symbol for _, symbol in moved))
    return sorted({*holders, *in_carries.values_list("pk", flat=True)})


def _rewrite_carries(carries: dict[str, Carry], change: Callable[[Carried], Carried]) -> None:
    """Saves changed carries, and has the RMS rebuild their accounts."""
    for carry in carries.values():
        carry.state = change(carry.state)
    Carry.objects.bulk_update(carries.values(), ["data"])
    unposted.revise_carries(carries)


def _move_batch(client_ids: list[str], moved: Successors, day: date) -> list[tuple[str, Name]]:
    """Returns each client's old names. The carries' locks keep the end of day away from these accounts."""
    carries, found, drafts = unposted.locked_carries(client_ids), [], []
    olds = {new.former_id: old for old, new in moved.items()}
    for held in _balances(moved).filter(client__any=client_ids).order_by("client"):
        old = olds[held.instrument_id or 0]
        new, legs = moved[old], []
        for instrument_id, way in ((new.former_id, -1), (new.id, 1)):
            legs.append(Posting(Book.CLIENT, way * held.amount, held.client_id, instrument_id, way * held.cost_paise))
            legs.append(Posting(Book.DEPOSITORY, -way * held.amount, None, instrument_id))
        drafts.append(_entry(f"{old[1]} is now {new.contract.symbol}", day, legs))
        found.append((str(held.client_id), old))
    post_all(drafts)
    for client_id, carry in carries.items():
        found += [(client_id, old) for old in carry.state.names() if old in moved]
    _rewrite_carries(carries, partial(renamed_carry, moved=moved))
    return found


def _move_house_books(moved: Successors, day: date) -> None:
    """Moves the shares that are funded under MTF, which are in no client's book."""
    new_ids, legs = {new.former_id: new.id for new in moved.values()}, []
    for book, old_id, quantity in _balances(moved).values_list("book", "instrument").annotate(Sum("amount")):
        if quantity:
            legs += [Posting(book, -quantity, None, old_id), Posting(book, quantity, None, new_ids[old_id])]
    if legs:
        post_all([_entry("Funded shares under their new symbols", day, legs)])


def _entry(narration: str, day: date, legs: list[Posting]) -> DraftEntry:
    # A share can move the same way twice in a day. The emptied balance is what stops a move being posted twice.
    return DraftEntry(f"rename:{uuid.uuid4()}", narration, day, legs)


def _waiting_orders(moved: Successors, day: date) -> defaultdict[str, dict[Name, str]]:
    """Returns a sentence for each client and old name with an after-market order, which the RMS will cancel."""
    orders = models.Order.objects.filter(
        order_id__gt=id_before_first(unposted.oldest_needed() or day),
        state=State.AMO_QUEUED,
        symbol__any={symbol for _, symbol in moved},
    )
    news: defaultdict[str, dict[Name, str]] = defaultdict(dict)
    for client_id, exchange, symbol in orders.values_list("client_id", "exchange", "symbol"):
        if (exchange, symbol) in moved:
            news[client_id][exchange, symbol] = " Your after-market orders in it are cancelled: place them again."
    return news


def _note(client_id: str, old: str, new: str, more: str) -> Note:
    body = f"What you hold in {old} is now under {new}, in the same quantity and at the same cost.{more}"
    data = {"old_tradingsymbol": old, "tradingsymbol": new}
    return Note(client_id, Category.CORPORATE_ACTIONS, "SYMBOL_CHANGED", f"{old} is now {new}", body, data)
