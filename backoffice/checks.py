"""The end-of-day steps that check a day before it is billed: reconciliation and the replay of triggers."""

from datetime import date
from typing import Any

from django.db import transaction

from backoffice import billing
from backoffice.archive.models import Drop
from common.errors import InputError
from common.progress import Progress
from orders import unposted
from reconciliation import nightly, series_closes
from settlement.models import SeriesClose, SettlementPrice, Shortage
from triggers import replay

MISSES_SHOWN = 5


def reconcile(day: date, progress: Progress) -> str:
    """Reconciles a day. If corrected files change a settled day's prices or shortages, rebills it in that commit."""
    if Drop.objects.filter(volume__day=day).exists():
        return "It is reconciled and settled, and its trades are in the archive alone."
    billing.catch_up()
    if not unposted.is_settled(day):
        return _take_files(day, progress)
    with transaction.atomic():
        prices, shortages = _settled_on(day)
        summary = _take_files(day, progress)
        new_prices, new_shortages = _settled_on(day)
        if (prices, shortages) != (new_prices, new_shortages):
            billing.restate_all(day, (client_id for client_id, *_ in shortages ^ new_shortages), progress)
    return summary


def _take_files(day: date, progress: Progress) -> str:
    summary = nightly.reconcile(day, progress)
    series_closes.record(day)
    return summary


def _settled_on(day: date) -> tuple[set[tuple[Any, ...]], set[tuple[Any, ...]]]:
    terms = ("exchange", "symbol", "price")
    shortages = Shortage.objects.filter(day=day).values_list("client_id", *terms, "quantity", "is_closed_out")
    finals = SeriesClose.objects.filter(day=day, is_final=True).values_list("exchange", "underlying", "expiry", "price")
    return {*SettlementPrice.objects.filter(day=day).values_list(*terms), *finals}, set(shortages)


def replay_triggers(day: date, progress: Progress) -> str:
    if missed := replay.missed(day):
        shown = " ".join(map(str, missed[:MISSES_SHOWN]))
        raise InputError("TRIGGERS_MISSED", f"{len(missed):,} triggers should have fired. {shown}")
    return "None was missed."
