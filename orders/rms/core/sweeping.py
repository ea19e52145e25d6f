"""Cancel all, and exit all. Each answers with what it did and what it could not do."""

from collections import Counter

from msgspec.structs import replace

from common.clock import SECOND_US
from orders.commands import AUTOMATIC, Done, Part, Place, Pricing, Request, Scope
from orders.records import OWN_KEY_PREFIX, Order, Validity
from orders.rms.core import checks
from orders.rms.core.account import Account
from orders.rms.core.books import Books
from orders.rms.core.cancelling import cancel
from orders.rms.core.placing import Placing
from orders.rms.core.refusal import IN_TRANSIT, RefusalError, refuse_if
from orders.rms.core.routing import Lane, Router
from orders.states import FINAL, State
from risk import prices
from risk.margin.terms import Terms
from risk.positions import Position
from risk.terms import CNC, MTF, Side

TAG = "exit-all"
# An order that is being cancelled can still fill, so what it would close cannot be closed by another until it ends.
PATIENCE_US = 2 * SECOND_US


def preview(account: Account, scope: Scope) -> tuple[list[Part], list[Part]]:
    """The orders that are open, and the positions."""
    positions = [
        Part(0, "", "", each.contract.exchange, each.contract.symbol, each.product, _shown(each))
        for each in _positions(account, scope)
        if _shown(each)
    ]
    return list(map(_part, _live(account, scope))), positions


def cancel_all(books: Books, router: Router, account: Account, scope: Scope) -> Done:
    parts = []
    for order in _live(account, scope):
        if order.key.startswith(OWN_KEY_PREFIX):
            parts.append(_part(order, "SQUARING_OFF", "It is the broker's square-off."))
        elif order.is_protecting:
            parts.append(_part(order, "STOP_LEG", "It is a cover order's stop. Cancelling it closes the position."))
        else:
            parts.append(_part(order))
            cancel(books, router, order)
    return Done(0, tuple(parts))


def exit_all(books: Books, router: Router, placing: Placing, account: Account, request: Request, scope: Scope) -> Done:
    """By reduce-only market orders. Holdings are not positions, and stay."""
    live = _live(account, scope)
    is_cancelling = any(order.cancel_wanted or order.state is State.CANCEL_PENDING for order in live)
    if is_cancelling and books.now_us < request.received_us + PATIENCE_US:
        raise RefusalError(IN_TRANSIT, "Some orders are still being cancelled.")

    margins, parts, seen_to = account.portfolio.margins, [], Counter[int]()
    for order in live:
        if order.is_protecting:
            cancel(books, router, order)
            parts.append(_part(order))
            seen_to[id(margins.leg(books.terms[order.exchange, order.symbol], order.product))] += order.held_quantity
    # Short positions go first, so that none is left without its hedge.
    for position in sorted(_positions(account, scope), key=lambda position: position.quantity > 0):
        terms = books.terms[position.contract.exchange, position.contract.symbol]
        leg, shown = margins.leg(terms, position.product), _shown(position)
        # A share is one position on both exchanges together.
        quantity = min(abs(shown), abs(leg.quantity) - seen_to[id(leg)]) if shown * leg.quantity > 0 else 0
        if quantity > 0:
            seen_to[id(leg)] += quantity
            side, pricing = Side.SELL if shown > 0 else Side.BUY, Pricing(protection_bp=AUTOMATIC)
            place = Place(*terms.name, side, position.product, Validity.DAY, quantity, pricing, TAG, reduce_only=True)
            _close(books, placing, account, replace(request, received_us=books.now_us), terms, place, parts)
    return Done(0, tuple(parts))


def _live(account: Account, scope: Scope) -> list[Order]:
    orders = account.orders.values()
    return [
        each for each in orders if each.state not in FINAL and scope.covers(each.exchange, each.symbol, each.product)
    ]


def _positions(account: Account, scope: Scope) -> list[Position]:
    return [position for key, position in account.portfolio.positions.items() if scope.covers(*key)]


def _shown(position: Position) -> int:
    """Shares bought for delivery are a position only on the day."""
    return max(0, position.bought - position.sold) if position.product in (CNC, MTF) else position.quantity


def _close(
    books: Books, placing: Placing, account: Account, request: Request, terms: Terms, place: Place, parts: list[Part]
) -> None:
    left, quote = place.quantity, prices.within_loaded_band(terms, books.quote(terms.contract.token))
    try:
        while left:
            free = account.portfolio.margins.leg(terms, place.product).closable(place.side)  # without the holdings
            if free <= 0:
                raise RefusalError("ORDERS_OPEN", "Orders that would close it are still open. Try again.")
            order = placing.draft(request, place, terms, quote)
            order.key, order.quantity = f"{request.key}/{len(parts)}", min(left, free, terms.largest_order or left)
            refuse_if(checks.hold(books, account, terms, order, quote, is_exit=True))
            placing.enter(account, order, None, Lane.EXIT)
            if request.is_clients_own:
                account.count_placed(request.app_id, 1)
            parts.append(_part(order))
            left -= order.quantity
    except RefusalError as refusal:
        parts.append(Part(0, refusal.outcome.code, refusal.outcome.message, *terms.name, place.product, left))


def _part(order: Order, code: str = "", message: str = "") -> Part:
    return Part(order.order_id, code, message, order.exchange, order.symbol, order.product, order.held_quantity)
