"""Closes positions, by turning them into plans of reduce-only market orders."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from orders.model import plan_steps
from orders.model.account import Account
from orders.model.commands import AUTOMATIC, Part, Place, Pricing, Request
from orders.model.records import Order, Validity
from orders.model.states import FINAL
from risk.margin.terms import Terms
from risk.terms import Objection, Product, Side
from risk.valuation import expiry_not_settled
from rms.engine import checks, making_way, steps
from rms.engine.books import Books
from rms.engine.cancelling import cancel
from rms.engine.placing import Placing
from rms.engine.planner import Planner
from rms.engine.routing import Router

_HEDGE_KEPT = Objection("HEDGE_KEPT", "It may hedge another position, which cannot be closed now.")
_UNDER_WAY = Objection("ORDERS_OPEN", "Orders at the market are closing it already.")


class Closing(NamedTuple):
    """A quantity of one position to close. `side` is that of the closing order."""

    terms: Terms
    product: Product
    side: Side
    quantity: int

    def refused(self, objection: Objection, quantity: int = 0) -> Part:
        return Part(0, objection.code, objection.message, *self.terms.name, self.product, quantity or self.quantity)


class Exits:
    def __init__(self, books: Books, router: Router, placing: Placing, planner: Planner) -> None:
        self._books = books
        self._router = router
        self._placing = placing
        self._planner = planner

    def close(
        self, account: Account, request: Request, closings: Iterable[Closing], tag: str, next_key: Callable[[], str]
    ) -> list[Part]:
        """Starts one plan for each underlying. Returns the orders, and a coded result for each position left open."""
        families, parts = dict[str, list[Closing]](), []
        in_turn = sorted(closings, key=lambda each: plan_steps.step_for(each.terms.contract, each.side))
        for closing in in_turn:
            if steps.is_left_to_settle(self._books, account, closing.terms, closing.product):
                parts.append(closing.refused(expiry_not_settled(closing.terms.contract.symbol)))
            else:
                families.setdefault(self._family_of(closing, in_turn), []).append(closing)
        for family in families.values():
            parts += self._close(account, request, family, tag, next_key)
        return parts

    def _family_of(self, closing: Closing, closings: list[Closing]) -> str:
        """Returns which plan a position joins. Sellable shares that may meet tonight's delivery join its contracts'."""
        terms = closing.terms
        if closing.product is Product.CNC and not steps.objection_to_sending(self._books, self._router, terms):
            terms = next((each.terms for each in closings if steps.delivers_today(each.terms, terms)), terms)
        return plan_steps.family_of(terms)

    def _close(
        self, account: Account, request: Request, family: list[Closing], tag: str, next_key: Callable[[], str]
    ) -> list[Part]:
        books, parts, orders, stuck_at = self._books, list[Part](), list[Order](), max(plan_steps.Step)
        is_alone = len(family) == 1 or not any(each.terms.contract.expiry for each in family)
        for closing in family:
            step = plan_steps.step_for(closing.terms.contract, closing.side)
            objection = (
                _HEDGE_KEPT if step > stuck_at else steps.objection_to_sending(books, self._router, closing.terms)
            )
            if objection:
                parts.append(closing.refused(objection))
                stuck_at = min(step, stuck_at)
            elif (quantity := self._left_for_new_orders(account, closing, tag, parts, is_alone=is_alone)) > 0:
                orders += self._slices(request, closing._replace(quantity=quantity), tag, next_key)
        self._planner.start(account, orders)
        return [*map(part_of, orders), *parts]

    def _left_for_new_orders(
        self, account: Account, closing: Closing, tag: str, parts: list[Part], *, is_alone: bool
    ) -> int:
        """Returns the quantity that needs new exit orders.

        Where nothing must go first, a cover order's stop becomes the exit itself, so the position is never without one.
        """
        books, (terms, product, side, quantity) = self._books, closing
        others = [each for each in making_way.on_side(books, account, terms, product, side) if each.state not in FINAL]
        free = making_way.position_to_close(account, terms, product, side)
        leaving = [each for each in others if steps.is_leaving(books, each)]
        free -= sum(each.quantity - each.filled_quantity for each in leaving)
        # Only part of the position is to be closed if it is a tag's, or is today's purchases beside holdings.
        own = (each for each in leaving if each.tag == tag or product is Product.CNC)
        free_of_part = quantity - sum(each.quantity - each.filled_quantity for each in own)
        is_whole, free = quantity >= free, min(free, free_of_part)
        if quantity > max(0, free):
            parts.append(closing.refused(_UNDER_WAY, quantity - max(0, free)))
        quantity = min(quantity, free)
        for leg in others if is_alone and is_whole else ():
            if leg.is_protecting and leg not in leaving:
                cancel(books, self._router, leg)
                parts.append(part_of(leg, with_code=False))
                quantity -= leg.held_quantity
        return quantity

    def _slices(self, request: Request, closing: Closing, tag: str, next_key: Callable[[], str]) -> list[Order]:
        terms, product, side, total = closing
        place = Place(*terms.name, side, product, Validity.DAY, total, Pricing(protection_bp=AUTOMATIC), tag)
        quote, most, orders = checks.quote_for(self._books, terms, is_exit=True), terms.largest_order or total, []
        for done in range(0, total, most):
            order = self._placing.draft(request, place, terms, quote)
            order.key, order.reduce_only = next_key(), True
            order.quantity, order.total_quantity = min(most, total - done), total
            orders.append(order)
        return orders


def part_of(order: Order, *, with_code: bool = True) -> Part:
    """Returns the order's entry in a reply. An order that is waiting or under way has no code."""
    reason = (order.code, order.message) if with_code and order.state in FINAL else ("", "")
    left = order.quantity - order.filled_quantity
    return Part(order.order_id, *reason, order.exchange, order.symbol, order.product, left)
