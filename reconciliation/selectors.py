"""Reads reconciliation's results: held-back clients, and the bank's and clearing house's balances."""

from datetime import date, timedelta
from typing import NamedTuple

from django.db.models import Q, QuerySet, Sum
from django.db.models.functions import Now

from orders.models import Line
from reconciliation.models import TRADE_KINDS, Break, Kind, Night, Obligation

GATEWAY_SILENCE = timedelta(seconds=2)


class ExternalBalances(NamedTuple):
    bank_paise: int
    clearing_paise: int  # yet to settle; positive if it is due to the broker
    files: dict[str, str]  # the SHA-256 of each, by name


def synced_sessions() -> set[str]:
    """Returns the FIX sessions that are in sync. Each needs a recent heartbeat, as a dead gateway's look synced."""
    heard = Line.objects.filter(is_level=True, heartbeat_at__gt=Now() - GATEWAY_SILENCE)
    return set(heard.values_list("name", flat=True))


def held_back(day: date) -> set[str]:
    """The clients whose notes for a day must wait. A trade in doubt leaves what follows it in doubt too."""
    doubts = Q(kind__in=TRADE_KINDS, day__lte=day) | Q(kind__in=[Kind.POSITION, Kind.HOLDING], day=day)
    pairs = Break.objects.filter(doubts, closed_at=None).values_list("client_id", "other_client_id")
    return {client_id for pair in pairs for client_id in pair if client_id}


def unbilled() -> QuerySet[Break]:
    """Returns one break for each client whose days cannot be closed, dated the first of those days."""
    return Break.objects.filter(kind=Kind.UNBILLED, closed_at=None)


def external_balances(day: date) -> ExternalBalances | None:
    """Returns the bank and clearing balances from the day's files, or None until it is reconciled."""
    night = Night.objects.filter(day=day).first()
    if night is None:
        return None
    unsettled = Obligation.objects.filter(trade_date__lte=day, settles_on__gt=day)
    return ExternalBalances(
        night.bank_paise, unsettled.aggregate(net=Sum("amount_paise", default=0))["net"], night.files
    )


def obligations_due(day: date) -> list[Obligation]:
    """Returns every obligation due by the end of that day, however old."""
    return list(Obligation.objects.filter(settles_on__lte=day).order_by("trade_date", "venue"))
