"""Raises a break for each report or request that the RMS set aside instead of applying."""

import logging
from datetime import date

import msgspec
from django.db.models import Exists, OuterRef
from django.db.models.functions import Now

from common.errors import InputError
from ledger.services import announce_change
from orders.model.commands import Dispute
from orders.models import DisputedReport, Order
from reconciliation import trades
from reconciliation.models import DISPUTE_KINDS, Break, Kind
from reconciliation.trades import TradeEvidence
from risk.models import Amendment

logger = logging.getLogger(__name__)

_KINDS: dict[str, Kind] = {
    Dispute.TRADE_BUSTED: Kind.TRADE_BUSTED,
    Dispute.TRADE_CORRECTED: Kind.TRADE_CORRECTED,
    Dispute.REQUEST_FAILED: Kind.REQUEST_FAILED,
}
_OF_THE_ORDER = (
    *("order_id", "client_id", "exchange", "symbol", "token", "side", "quantity", "price"),
    *("exchange_order_id", "state", "filled_quantity"),
)


def raise_breaks() -> None:
    raised = Break.objects.filter(kind__in=DISPUTE_KINDS, subject=OuterRef("pk"))
    for kept in DisputedReport.objects.filter(~Exists(raised), resolved_at=None).order_by("received_at"):
        found = Break(
            kind=_KINDS.get(kept.kind, Kind.REPORT_DISPUTED),
            subject=kept.pk,
            client_id=kept.client_id,
            ours=Order.objects.filter(pk=kept.order_id).values(*_OF_THE_ORDER).first(),
            theirs=kept.details | {"kind": kept.kind, "cause": kept.cause},
            day=kept.trading_date,
        )
        Break.objects.bulk_create([found], ignore_conflicts=True)
        logger.error("%s. %s", found, kept.cause)


def names_a_trade(found: Break) -> bool:
    return {"trade_number", "side"} <= (found.theirs or {}).keys()


def sides_of(found: Break) -> tuple[date, TradeEvidence | None, TradeEvidence | None]:
    """Returns a busted or corrected trade's date, our current record of it, and what that should become."""
    said = found.theirs or {}
    day, is_bust = date.fromisoformat(said["trade_date"]), found.kind == Kind.TRADE_BUSTED
    identity = {name: said[name] for name in ("token", "trade_number", "side")}
    booked = [each for each in trades.numbered(day, **identity) if each.client_id == found.client_id]
    if booked:
        terms = {"quantity": said["trade_quantity"], "price": said["trade_price"]}
        return day, booked[0], None if is_bust else msgspec.structs.replace(booked[0], **terms)
    if is_bust and Amendment.objects.filter(client_id=found.client_id, trade_date=day, **identity).exists():
        return day, None, None  # it is void already
    message = f"{found.client_id} has no trade {said['trade_number']} of {day} in our books."
    raise InputError("UNKNOWN_TRADE", f"{message} Wait for its fill, or accept the break.", status=409)


def release(found: Break) -> None:
    """Resolves the disputed report, in the transaction that closes its break. The last one reopens the account."""
    DisputedReport.objects.filter(pk=found.subject).update(resolved_at=Now())
    announce_change([found.client_id])
