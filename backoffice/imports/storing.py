"""Stores an import that has been read without fault. The caller holds the transaction."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import Any

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.db import connection
from django.db.models import Model
from django.utils import timezone

from accounts.encryption import EncryptedField
from accounts.models import Client, User
from accounts.services import ClientDetails
from backoffice.imports.contents import ImportContents, ImportedAccount, ImportedHolding
from backoffice.imports.reading import Progress
from common.money import grouped
from ledger import services
from ledger.models import STANDARD_PLAN, BankAccount, Book, ClientPlan
from ledger.services import DraftEntry, Posting
from marketdata.watchlists.models import Watchlist
from marketdata.watchlists.services import give_starter
from settlement.opening import load_positions

CLIENTS_AT_ONCE = 5000


def bank_reference(number: int) -> str:
    """The key of the one entry by which a book's money reaches the bank."""
    return f"opening:book-{number}"


def save_import(contents: ImportContents, number: int, today: date, progress: Progress) -> None:
    services.plan_for_growth()
    holdings: defaultdict[str, list[ImportedHolding]] = defaultdict(list)
    for held in contents.holdings:
        holdings[held.client_id].append(held)
    accounts = sorted(contents.accounts)
    for start in range(0, len(accounts), CLIENTS_AT_ONCE):
        progress(f"Opened {grouped(start)} of {grouped(len(accounts))} accounts")
        some = accounts[start : start + CLIENTS_AT_ONCE]
        _open(some, today)
        openings = ((each.client_id, list(_opening(each, holdings[each.client_id]))) for each in some)
        services.post_all(
            [DraftEntry(f"opening:{name}", "Opening balance", today, legs) for name, legs in openings if legs]
        )
    # The bank sees one transfer. It passes through the broker's capital, which it leaves as it was.
    if paise := contents.totals.cash_paise:
        postings = [Posting(Book.CAPITAL, paise), Posting(Book.BANK, -paise)]
        services.post(key=bank_reference(number), narration="Imported clients' money", postings=postings, dated=today)
    progress(f"Opening {grouped(len(contents.positions))} positions")
    load_positions(contents.positions)
    progress("Checking that every entry balances")


def _opening(account: ImportedAccount, holdings: Sequence[ImportedHolding]) -> Iterator[Posting]:
    if account.cash_paise:
        yield Posting(Book.CLIENT, account.cash_paise, account.client_id)
        yield Posting(Book.CAPITAL, -account.cash_paise)
    for client_id, share, quantity, cost_paise, acquired_on in holdings:
        yield Posting(Book.CLIENT, quantity, client_id, share.pk, cost_paise, acquired_on)
        yield Posting(Book.DEPOSITORY, -quantity, None, share.pk)


def _open(accounts: Sequence[ImportedAccount], today: date) -> None:
    """Creates the accounts in bulk. None can sign in until it has been invited."""
    now, seal = timezone.now(), EncryptedField().get_prep_value
    same = {"password": UNUSABLE_PASSWORD_PREFIX, "first_name": "", "last_name": "", "date_joined": now}
    same |= {"is_active": True, "is_staff": False, "is_superuser": False}
    _copy(User, ("username", "email", *same), ((each.client_id, each.email, *same.values()) for each in accounts))
    ids = [each.client_id for each in accounts]
    users = dict(User.objects.filter(username__in=ids).values_list("username", "pk"))
    clients = (
        (each.client_id, users[each.client_id], each.name, *each.details._replace(pan=seal(each.details.pan)))
        for each in accounts
    )
    _copy(Client, ("id", "user_id", "name", *ClientDetails._fields), clients)
    banks = ((each.client_id, each.ifsc, seal(each.bank_number), now) for each in accounts if each.ifsc)
    _copy(BankAccount, ("client_id", "ifsc", "number", "verified_at"), banks)
    if chosen := [(each.client_id, each.plan, today) for each in accounts if each.plan != STANDARD_PLAN]:
        _copy(ClientPlan, ("client_id", "plan", "since"), chosen)
    give_starter(ids[0])
    columns = ("name", "position", "instrument_ids")
    name, position, items = Watchlist.objects.values_list(*columns).get(client=ids[0])
    array = f"{{{','.join(map(str, items))}}}"
    _copy(Watchlist, ("client_id", *columns), ((each, name, position, array) for each in ids[1:]))


def _copy(model: type[Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    statement = f"COPY {model._meta.db_table} ({', '.join(columns)}) FROM STDIN"
    with connection.cursor() as cursor, connection.wrap_database_errors, cursor.copy(statement) as copy:
        for row in rows:
            copy.write_row(row)
