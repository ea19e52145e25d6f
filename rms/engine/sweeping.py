"""Cancel all, exit all and the kill switch. The first two report what they did and what they could not do."""

import itertools
from collections import Counter

from msgspec.structs import replace

from common.clock import SECOND_US
from orders.model.account import Account
from orders.model.commands import CancelAll, Done, Part, Request, Scope
from orders.model.records import Order
from orders.model.refusal import IN_TRANSIT, RefusalError
from orders.model.states import FINAL, State
from risk.positions import Position, PositionKey
from risk.terms import CNC, MTF, Objection, Side
from rms.engine import making_way, steps
from rms.engine.books import Books
from rms.engine.cancelling import KILL_SWITCH, cancel
from rms.engine.exits import Closing, Exits
from rms.engine.routing import Router

TAG = "exit-all"
# An order that is being cancelled can still fill, and add to the position that is to be closed.
PATIENCE_US = 2 * SECOND_US

_SQUARING_OFF = Objection("SQUARING_OFF", "It is the broker's square-off.")
_STOP_LEG = Objection("STOP_LEG", "It is a cover order's stop. Cancelling it closes the position.")
_STOP_KEPT = Objection(
    "STOP_KEPT", "It guards a position, and is cancelled only when that position's exit can be sent."
)
_LEAVING = Objection("EXITING", "It is closing a position at the market.")
_UNTAGGED = Objection("TAG_UNKNOWN", "It was carried from an earlier day, and a tag names only today's trades.")


def preview(account: Account, scope: Scope) -> tuple[list[Part], list[Part]]:
    """Returns the open orders and the positions that are in scope."""
    positions = [Part(0, "", "", *key, quantity) for key, quantity in _positions(account, scope).items()]
    return list(map(_part, _live(account, scope))), positions


def cancel_all(books: Books, router: Router, account: Account, asked: CancelAll) -> Done:
    parts = []
    for order in _live(account, asked.scope):
        if order.is_square_off:
            objection: Objection | None = _SQUARING_OFF
        elif asked.is_before_exit:
            objection = _reason_to_keep(books, router, account, order)
        else:
            objection = _STOP_LEG if order.is_protecting else None
        parts.append(_part(order, objection))
        if objection is None:
            cancel(books, router, order)
    return Done(0, tuple(parts))


def exit_all(books: Books, exits: Exits, account: Account, request: Request, scope: Scope) -> Done:
    """Closes the positions that are in scope. Holdings are not positions, and stay."""
    if any(map(_is_ending, _live(account, scope))) and books.now_us < request.received_us + PATIENCE_US:
        raise RefusalError(IN_TRANSIT, "Some orders are still being cancelled.")

    margins, closings, seen_to = account.portfolio.margins, [], Counter[int]()
    for (exchange, symbol, product), shown in (wanted := _positions(account, scope)).items():
        terms = books.terms[exchange, symbol]
        leg = margins.leg(terms, product)
        # A share is one position on both exchanges together.
        if shown * leg.quantity > 0 and (quantity := min(abs(shown), abs(leg.quantity) - seen_to[id(leg)])) > 0:
            seen_to[id(leg)] += quantity
            closings.append(Closing(terms, product, Side.SELL if shown > 0 else Side.BUY, quantity))

    standing = [order for order in account.orders.values() if order.state not in FINAL and not _is_ending(order)]
    numbers, now = itertools.count(), replace(request, received_us=books.now_us)
    parts = exits.close(account, now, closings, scope.tag or TAG, lambda: f"{request.key}/{next(numbers)}")
    if request.is_clients_own:
        account.count_placed(request.app_id, next(numbers))
    exiting = {part.order_id for part in parts}
    parts += [
        replace(_part(each), is_cancel=True) for each in standing if _is_ending(each) and each.order_id not in exiting
    ]
    for key, position in account.portfolio.positions.items() if scope.tag else ():
        if scope.covers(*key) and key not in wanted and position.carried_quantity and _shown(position):
            parts.append(Part(0, _UNTAGGED.code, _UNTAGGED.message, *key, abs(position.quantity)))
    return Done(0, tuple(parts))


def kill(books: Books, router: Router, account: Account) -> None:
    """Cancels the open orders, except exits at the market and as much of each stop as protects a position."""
    stops: dict[tuple[int, Side], list[Order]] = {}
    for order in [each for each in account.orders.values() if each.state not in FINAL]:
        if making_way.guards_a_position(books, account, order):
            leg = account.portfolio.margins.leg(books.terms[order.exchange, order.symbol], order.product)
            stops.setdefault((id(leg), order.side), []).append(order)
        elif not (steps.is_leaving(books, order) or order.is_protecting):
            cancel(books, router, order, KILL_SWITCH)
    for together in stops.values():
        first = together[0]
        terms = books.terms[first.exchange, first.symbol]
        position = making_way.position_to_close(account, terms, first.product, first.side)
        plain = [each for each in reversed(together) if not each.is_protecting]
        making_way.trim(books, router, plain, sum(each.held_quantity for each in together) - position, KILL_SWITCH)


def _reason_to_keep(books: Books, router: Router, account: Account, order: Order) -> Objection | None:
    """Returns why an order is kept before an exit all. Nothing is cancelled where no exit can be sent."""
    terms = books.terms[order.exchange, order.symbol]
    is_closing = making_way.position_to_close(account, terms, order.product, order.side) > 0
    if objection := steps.objection_to_sending(books, router, terms, is_at_market=is_closing):
        return Objection(objection.code, f"Left as it is, because no exit can be sent. {objection.message}")
    if steps.is_leaving(books, order):
        return _LEAVING
    return _STOP_KEPT if making_way.guards_a_position(books, account, order) else None


def _is_ending(order: Order) -> bool:
    is_emptied = order.is_protecting and order.total_quantity <= order.filled_quantity
    return order.cancel_wanted or order.state in (State.CANCEL_PENDING, State.CANCELLED) or is_emptied


def _live(account: Account, scope: Scope) -> list[Order]:
    return [
        each
        for each in account.orders.values()
        if each.state not in FINAL and scope.covers(each.exchange, each.symbol, each.product)
        if scope.tag in ("", each.tag)
    ]


def _positions(account: Account, scope: Scope) -> dict[PositionKey, int]:
    """Returns the quantity of each position in scope, negative if it is short."""
    found = {}
    for key, position in account.portfolio.positions.items():
        quantity = _shown(position) if scope.covers(*key) else 0
        if scope.tag:
            built = account.tagged.get((scope.tag, key), 0)
            quantity = min(quantity, built, key=abs) if quantity * built > 0 else 0
        if quantity:
            found[key] = quantity
    return found


def _shown(position: Position) -> int:
    """Returns the quantity that counts as a position. Shares bought for delivery count only on the day."""
    return max(0, position.bought - position.sold) if position.product in (CNC, MTF) else position.quantity


def _part(order: Order, objection: Objection | None = None) -> Part:
    code, message = (objection.code, objection.message) if objection else ("", "")
    left = order.quantity - order.filled_quantity
    return Part(order.order_id, code, message, order.exchange, order.symbol, order.product, left)
