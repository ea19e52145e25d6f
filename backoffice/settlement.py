"""Finds the clients that a day touches, and closes them in batches."""

from collections.abc import Mapping
from datetime import date
from itertools import islice

from django.db import transaction
from django.db.models import Min, Q

from backoffice import corporate
from backoffice.closing.books import close_accounts
from backoffice.closing.loading import Nights
from backoffice.models import Closing, ContractNote
from backoffice.steps import Progress
from common.money import grouped
from ledger import services
from ledger.models import Balance, Book
from ledger.services import Posting
from orders import models, unposted
from reconciliation import selectors as street
from risk.models import Amendment, Carry, CorporateAction, SettledDay

CLIENTS_PER_COMMIT = 200


def settle(day: date, progress: Progress) -> str:
    """Once a day is complete, running it again only takes in late fills, and posts what breaks had held back."""
    with transaction.atomic():
        settled, is_new = SettledDay.objects.get_or_create(day=day)
        if is_new:
            corporate.begin(day)
    since = {} if settled.is_complete else dict.fromkeys(_active(day), day)
    for client_id, first in behind().items():
        since[client_id] = min(first, since.get(client_id, first))
    _close(since, progress)
    for due in street.obligations_due(day):
        postings = [Posting(Book.CLEARING, due.amount_paise), Posting(Book.BANK, -due.amount_paise)]
        narration = f"Settlement of {due.venue} for {due.trade_date}"
        services.post(key=due.reference, narration=narration, postings=postings, dated=day)
    if not settled.is_complete:
        with transaction.atomic():
            SettledDay.objects.filter(day=day).update(is_complete=True)
            for action in CorporateAction.objects.filter(applied_on=day):
                action.save()  # so that the RMS reads its contracts' terms again

    notes = ContractNote.objects.filter(trade_date=day, superseded_by=None).count()
    held = Closing.objects.filter(day=day, is_posted=False).count()
    return f"{grouped(notes)} contract notes" + (f"; {grouped(held)} clients held back by breaks." if held else ".")


def take_late_fills() -> None:
    _close(unposted.late_fills(), lambda done, total: None)


def restate(*, client_id: str, day: date) -> None:
    close_accounts({client_id: day}, Nights())


def behind() -> dict[str, date]:
    """The clients that have a closed day to be worked out again, each with the first."""
    since = unposted.late_fills()
    return since | {client_id: min(day, since.get(client_id, day)) for client_id, day in released().items()}


def released() -> dict[str, date]:
    """The clients that were held back by breaks since resolved."""
    waiting = dict(Closing.objects.filter(is_posted=False).values_list("client_id").annotate(Min("day")))
    held = {day: street.held_back(day) for day in set(waiting.values())}
    return {client_id: day for client_id, day in waiting.items() if client_id not in held[day]}


def _active(day: date) -> set[str]:
    actions = CorporateAction.objects.filter(applied_on=day)
    affected = Q(instrument__isin__in=actions.exclude(isin="").values("isin"))
    affected |= Q(instrument__symbol__in=actions.values("symbol"))
    balances = Balance.objects.filter(book=Book.CLIENT).filter(Q(affected, amount__gt=0) | Q(amount__lt=0))
    last = SettledDay.objects.filter(day__lt=day).order_by("day").last()
    sources = (
        models.Trade.objects.filter(trade_date=day),
        Amendment.objects.filter(trade_date=day),
        models.Adjustment.objects.filter(trading_date__range=(last.day if last else date.min, day)),
        Carry.objects.filter(is_live=True),
        balances,
    )
    clients = {each.client_id for each in street.shortages(day)}
    for rows in sources:
        clients.update(rows.values_list("client_id", flat=True).distinct())
    return clients.difference(Carry.objects.filter(day__gte=day).values_list("client_id", flat=True))


def _close(since: Mapping[str, date], progress: Progress) -> None:
    nights, remaining, done = Nights(), iter(sorted(since.items())), 0
    while some := dict(islice(remaining, CLIENTS_PER_COMMIT)):
        close_accounts(some, nights)
        done += len(some)
        progress(done, len(since))
