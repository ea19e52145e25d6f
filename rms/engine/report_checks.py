"""Checks that a report matches its order. Reports come twice and out of order, so old values are no mismatch."""

from collections.abc import Set
from datetime import date, timedelta

from orders.model.commands import Fill, Report, ReportType, VenueOrderStatus
from orders.model.numbering import date_of
from orders.model.records import Order, TradeIdentity
from orders.model.states import FINAL, UNSENT

_LATEST_TRADE = timedelta(days=30)  # past the trading date, of which a report can run ahead
_MOST_POINTS = 2**63 - 1


def is_unknown_order_report(report: Report) -> bool:
    """Returns whether the report says only that the exchange has no such order."""
    is_refusal = report.news is ReportType.REQUEST_REFUSED and report.standing is VenueOrderStatus.REJECTED
    return is_refusal or report.news is ReportType.NO_SUCH_ORDER


def was_sent(order: Order) -> bool:
    if order.state in FINAL:
        return bool(order.line or order.exchange_order_id or order.exchange_us)
    return order.state not in UNSENT


def wrong_contract(order: Order, report: Report) -> str:
    if report.token and report.token != order.token:
        return f"It is for instrument {report.token}, and the order is for {order.symbol} ({order.token})."
    if report.side and report.side is not order.side:
        return f"It is a {report.side}, and the order is a {order.side}."
    return ""


def mismatch(order: Order, report: Report, booked: Set[TradeIdentity], today: date | None) -> str:
    """Returns why the report does not match the order, or an empty string. `booked` are the account's trades."""
    if not (order.line or was_sent(order)):
        return "" if is_unknown_order_report(report) else "The order was never sent to the exchange."
    if (report.token != order.token or report.side is not order.side) and (cause := wrong_contract(order, report)):
        return cause
    if report.news is ReportType.REQUEST_REFUSED:
        return ""

    quantity = order.quantity
    if order.asked_quantity:
        # A report that does not say which request it reflects gives 0, and may be of the old terms or the new.
        may_be_new = not report.request and report.quantity in (0, order.asked_quantity)
        if report.request == order.request:
            quantity = order.asked_quantity
        elif may_be_new:
            quantity = report.quantity or max(quantity, order.asked_quantity)
    if report.quantity != quantity and report.quantity and report.request >= order.exchange_request:
        return f"It gives a quantity of {report.quantity}, and the order's is {quantity}."
    # An order that was adopted after a restore, and is over, has lost count of its requests.
    if report.request > order.request and order.state not in FINAL:
        return f"It answers request {report.request}, and the order's latest is {order.request}."
    if report.filled > quantity:
        return f"It counts {report.filled} filled, and the order is for {quantity}."
    return _wrong_fill(order, report.fill, quantity, booked, today) if report.fill else ""


def _wrong_fill(order: Order, fill: Fill, quantity: int, booked: Set[TradeIdentity], today: date | None) -> str:
    if (order.exchange, fill.trade_date, order.token, fill.trade_number, order.side) in booked:
        is_repeat = fill.quantity <= order.filled_quantity
        return "" if is_repeat else f"Trade {fill.trade_number} is booked already, and not as this fill of this order."
    if fill.quantity <= 0 or not 0 < fill.price <= _MOST_POINTS // quantity:
        return f"No trade can be for {fill.quantity} at {fill.price} points."
    if (filled := order.filled_quantity + fill.quantity) > quantity:
        return f"Its fills would come to {filled}, and the order is for {quantity}."
    if fill.trade_date != today:
        placed_on = date_of(order.order_id)
        if not placed_on <= fill.trade_date <= (today or placed_on) + _LATEST_TRADE:
            return f"Its trade is dated {fill.trade_date}, and the order was placed on {placed_on}."
    return ""
