"""Resolves breaks. A resolution happens once, and records who and why in the commit that changes the books."""

from datetime import date, datetime

import msgspec
from django.db.models import Sum
from django.utils import timezone

from accounts.models import Client
from common.clock import IST, to_us
from common.errors import InputError
from marketdata.models import Instrument
from marketdata.venues import CASH_VENUES
from orders import client, models
from orders.model.commands import Fill, Report, ReportType, VenueOrderStatus
from orders.model.records import Trade
from orders.selectors import trading_date
from reconciliation import breaks, corrections, disputes, trades
from reconciliation.models import DISPUTE_KINDS, Action, Break, Kind, Resolution
from reconciliation.trades import TradeEvidence
from risk.vocabulary import Product

MAX_TEXT = 1000
_REMEDIES: dict[str, Action] = {
    Kind.MISSING_TRADE: Action.BOOK,
    Kind.EXTRA_TRADE: Action.VOID,
    Kind.WRONG_CLIENT: Action.MOVE,
    Kind.WRONG_QUANTITY: Action.CORRECT,
    Kind.WRONG_PRICE: Action.CORRECT,
    Kind.WRONG_CONTRACT: Action.CORRECT,
    Kind.TRADE_BUSTED: Action.VOID,
    Kind.TRADE_CORRECTED: Action.CORRECT,
}


def actions_for(found: Break) -> list[Action]:
    if found.closed_at or found.kind == Kind.UNBILLED:
        return []
    if found.kind in DISPUTE_KINDS and not disputes.names_a_trade(found):
        return [Action.ACCEPT]
    return [*filter(None, [_REMEDIES.get(found.kind)]), Action.ACCEPT]


def resolve(
    action: Action, *, break_id: int, by: str, reason: str, approved_by: str = "", product: str = ""
) -> Resolution:
    """Applies an action to a break. `product` is for a trade with no order of ours, and defaults to CNC or NRML."""
    by, reason = _text("by", by), _text("reason", reason)
    if approved_by and (approved_by := _text("approved_by", approved_by)).casefold() == by.casefold():
        raise InputError("SELF_APPROVAL", "A resolution must be approved by a second person.")
    if product and product not in set(Product):
        raise InputError("INVALID_FIELD", f"`product` must be one of {', '.join(Product)}.")
    with breaks.breaks_lock():
        found = Break.objects.select_for_update().filter(pk=break_id).first()
        if found is None:
            raise InputError("UNKNOWN_BREAK", f"There is no break {break_id}.", status=404)
        if found.closed_at:
            raise InputError("BREAK_CLOSED", f"Break {break_id} is closed already.", status=409)
        if action not in (allowed := actions_for(found)):
            how = f"takes {' or '.join(allowed)}, not {action}" if allowed else "closes by itself, once it is mended"
            raise InputError("WRONG_ACTION", f"Break {break_id} {how}. {found}.")
        if action == Action.BOOK and found.day == trading_date() and models.Restore.objects.filter(opened_at=None):
            raise InputError("RESTORE_PENDING", "Adopt its order first: see `kite restore`.", status=409)
        if action == Action.ACCEPT:
            order_id = (found.ours or {}).get("order_id")
        else:
            sides = disputes.sides_of(found) if found.kind in DISPUTE_KINDS else (found.day, *trades.sides_of(found))
            order_id = _amend(*sides, product, f"Break {break_id}: {reason}")
        if found.kind in DISPUTE_KINDS:
            disputes.release(found)
        found.closed_at = timezone.now()
        found.save(update_fields=["closed_at"])
        who = {"by": by, "approved_by": approved_by, "reason": reason}
        return Resolution.objects.create(resolved=found, action=action, order_id=order_id or None, **who)


def _text(name: str, text: str) -> str:
    text = " ".join(text.split())
    if not 0 < len(text) <= MAX_TEXT or not text.replace("\u200c", "").replace("\u200d", "").isprintable():
        raise InputError("INVALID_FIELD", f"`{name}` must be 1 to {MAX_TEXT:,} printable characters.")
    return text


def _amend(day: date, ours: TradeEvidence | None, theirs: TradeEvidence | None, product: str, reason: str) -> int:
    """Gives our trade the exchange's terms. Returns the id of the order that it was about, or 0."""
    if ours is not None and not any(map(ours.agrees_with, trades.in_force(day, ours))):
        raise InputError("BREAK_STALE", f"The trade has changed since. Reconcile {day} again.", status=409)
    if theirs is not None and theirs.is_rejected:
        theirs = None
    if ours is not None and (theirs is None or _owner_key(ours) != _owner_key(theirs)):
        corrections.amend(_trade(day, ours, ours, quantity=0), reason=reason)
    if theirs is not None:
        known = _with_our_details(theirs, ours, day, product)
        if ours is None and known.order_id:
            _send_fill_to_rms(day, theirs, known)
        # Even if the RMS has it by now: an amendment is what works a settled day out again, in this commit.
        known = next(filter(theirs.agrees_with, trades.in_force(day, known)), known)
        corrections.amend(_trade(day, theirs, known, quantity=theirs.quantity), reason=reason)
        return ours.order_id if ours else known.order_id
    return ours.order_id if ours else 0


def _owner_key(terms: TradeEvidence) -> tuple[str, int, str]:
    return terms.client_id, terms.token, terms.side


def _with_our_details(theirs: TradeEvidence, ours: TradeEvidence | None, day: date, product: str) -> TradeEvidence:
    """Completes the file's trade with what only we know: its order, its product, and our name for its instrument."""
    if ours is not None and _owner_key(ours) == _owner_key(theirs):
        return ours
    if not Client.objects.filter(pk=theirs.client_id).exists():
        raise InputError("UNKNOWN_CLIENT", f"The file gives the trade to {theirs.client_id}, who is not our client.")
    listed = Instrument.objects.filter(exchange=theirs.exchange)
    instrument = (
        listed.filter(symbol=theirs.symbol).first() or listed.filter(token=theirs.token, is_listed=True).first()
    )
    if instrument is None:
        raise InputError("UNKNOWN_INSTRUMENT", f"There is no instrument {theirs.exchange}:{theirs.symbol}. Load it.")
    orders = models.Order.objects.filter(client_id=theirs.client_id, token=theirs.token, side=theirs.side)
    order = orders.filter(exchange_order_id=theirs.exchange_order_id).order_by("order_id").last()
    usual = ours.product if ours else Product.CNC if theirs.exchange in CASH_VENUES else Product.NRML
    return msgspec.structs.replace(
        theirs,
        symbol=instrument.symbol,
        trade_number=ours.trade_number if ours else theirs.trade_number,
        order_id=order.order_id if order else 0,
        product=order.product if order else product or usual,
        traded_us=ours.traded_us if ours else _traded_us(theirs),
    )


def _traded_us(theirs: TradeEvidence) -> int:
    try:
        moment = datetime.fromisoformat(theirs.traded_at)
    except ValueError:
        raise InputError(
            "FILE_REFUSED", f"The time {theirs.traded_at!r} in {theirs.source} is not as the exchange writes it."
        ) from None
    return to_us(moment.replace(tzinfo=moment.tzinfo or IST))


def _send_fill_to_rms(day: date, theirs: TradeEvidence, known: TradeEvidence) -> None:
    """Sends the RMS a fill that its order still lacks, so the order book shows it and its margin is released."""
    order = models.Order.objects.get(pk=known.order_id)
    booked = models.Trade.objects.filter(client_id=order.client_id, order_id=order.pk)
    filled = order.filled_quantity + theirs.quantity
    if filled <= order.quantity and booked.aggregate(n=Sum("quantity", default=0))["n"] == order.filled_quantity:
        report = Report(
            ReportType.FILL, "trade file", order.client_id, order.pk, order.exchange_request, VenueOrderStatus.LIVE
        )
        report.exchange_order_id, report.quantity, report.price = order.exchange_order_id, order.quantity, order.price
        report.filled, report.at_us, report.is_correction = filled, known.traded_us, True
        report.token, report.side = theirs.token, theirs.side
        report.fill = Fill(day, theirs.trade_number, theirs.quantity, theirs.price)
        client.blocking(client.ask(report))


def _trade(day: date, terms: TradeEvidence, known: TradeEvidence, *, quantity: int) -> Trade:
    placed = models.Order.objects.filter(pk=known.order_id).values_list("placed_us", flat=True).first()
    fields = {name: getattr(known, name) for name in Trade.__struct_fields__ if name in TradeEvidence.__struct_fields__}
    fields |= {"product": Product(known.product), "quantity": quantity, "price": terms.price}
    return Trade(trade_date=day, placed_us=placed or known.traded_us, **fields)
