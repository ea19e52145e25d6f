"""Lists the clients who owe the broker money after a day is settled."""

from collections import Counter
from collections.abc import Collection
from datetime import date

from django.db import transaction
from django.db.models import F, Max, Q, Subquery

from backoffice.models import Debit
from common.errors import ApiError
from common.money import grouped, rupees_text
from common.progress import Progress
from ledger.models import Balance, Book, Leg
from orders import selectors, unposted
from risk.models import Carry, SettledDay
from settlement.closing.bookings import DEBIT_INTEREST
from settlement.closing.restating import decode_snapshot
from settlement.models import Closing


def list_debits(day: date, progress: Progress) -> str:
    """Returns totals, then a line for each client. Raises if a debit is new, or has grown beyond its interest."""
    is_latest = day == unposted.last_settled()
    if is_latest:
        _record(day)
    debits = sorted(Debit.objects.filter(day=day), key=lambda each: (not each.fresh_paise, -each.paise, each.client_id))
    if not debits:
        return "No client is in debit." if is_latest else "None is on record."
    fresh = [each.fresh_paise for each in debits if each.fresh_paise]
    totals = f"Clients in debit: {grouped(len(debits))}, for {rupees_text(sum(each.paise for each in debits))}."
    lines = "\n".join(map(_line, debits))
    if fresh:
        news = f"New or deeper tonight: {grouped(len(fresh))}, by {rupees_text(sum(fresh))}."
        raise ApiError("NEW_DEBITS", f"{totals} {news}\n{lines}")
    return f"{totals} None is new or deeper.\n{lines}"


def _line(debit: Debit) -> str:
    owes = f"{debit.client_id} owes {rupees_text(debit.paise)}"
    if debit.fresh_paise == debit.paise:
        return f"{owes} (NEW)."
    return f"{owes} (DEEPER by {rupees_text(debit.fresh_paise)})." if debit.fresh_paise else f"{owes}."


def _record(day: date) -> None:
    owed = _owed()
    last_night = SettledDay.objects.filter(day__lt=day).order_by("-day").values("day")[:1]
    before = dict(Debit.objects.filter(day=Subquery(last_night)).values_list("client_id", "paise"))
    brought = _brought(day, owed.keys() - before.keys())
    interest = _interest(day, owed.keys() & (before.keys() | brought.keys()))
    expected = Counter(before) + Counter(interest) + Counter(brought)
    with transaction.atomic():
        Debit.objects.filter(day=day).delete()
        Debit.objects.bulk_create(
            Debit(day=day, client_id=client_id, paise=paise, fresh_paise=max(0, paise - expected[client_id]))
            for client_id, paise in owed.items()
        )


def _owed() -> dict[str, int]:
    """Returns each client's debit: its ledger balance together with the days that a break holds back."""
    with selectors.snapshot():
        cash = Counter(dict(Carry.objects.exclude(unposted_paise=0).values_list("client_id", "unposted_paise")))
        balances = Balance.objects.filter(Q(amount__lt=0) | Q(client__in=list(cash)), book=Book.CLIENT, instrument=None)
        cash.update(dict(balances.values_list("client_id", "amount")))
    return dict(-cash)


def _brought(day: date, client_ids: Collection[str]) -> dict[str, int]:
    """The debits that clients came with from another system, if this is the first night since."""
    last = SettledDay.objects.filter(day__lt=day).aggregate(day=Max("day"))["day"] or date.min
    entries = {"entry__key__in": [f"opening:{each}" for each in client_ids], "entry__dated__gte": last}
    legs = Leg.objects.filter(book=Book.CLIENT, instrument=None, amount__lt=0, **entries)
    return dict(legs.values_list("client_id", -F("amount")))


def _interest(day: date, client_ids: Collection[str]) -> dict[str, int]:
    closings = Closing.objects.filter(day=day, client_id__in=client_ids).values_list("client_id", "workings")
    return {
        client_id: sum(posting.amount for posting in booking.postings if posting.book == Book.INCOME)
        for client_id, workings in closings.iterator()
        if (booking := decode_snapshot(workings).bookings.get(DEBIT_INTEREST))
    }
