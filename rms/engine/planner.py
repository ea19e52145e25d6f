"""Sends the orders of a square-off, an exit or a basket in a safe sequence.

A plan is stored only as its orders. Those whose turn has not come are PLANNED, and the commit that ends one step also
reduces the later steps to match. So a new owner finds a whole plan among the unfinished orders, and carries on.
"""

from collections.abc import Callable, Sequence
from itertools import islice

from common.money import divide_up, grouped
from marketdata.venues import Phase
from orders.model import pricing
from orders.model.account import Account
from orders.model.plan_steps import NOT_SENT
from orders.model.records import SQUARE_OFF, Actor, Order, Variety
from orders.model.states import Event, State
from risk.margin.terms import Terms
from risk.terms import Objection
from rms.engine import after_market, checks, making_way, plan_funds, steps
from rms.engine.books import Books
from rms.engine.cancelling import PAIR_LOST, cancel
from rms.engine.placing import Placing
from rms.engine.routing import Lane, Router, exit_lane

ORDERS_PER_TICK = 1000

WAITS_FOR_EARLIER = Objection("WAITING_FOR_LEG", "It will be sent once the orders that must go first have filled.")
WAITS_FOR_CANCEL = Objection("WAITING_FOR_CANCEL", "It will be sent once the orders in its way have been cancelled.")
_WAITS_FOR_OPEN = Objection("MARKET_CLOSED", "It will be sent once its exchange opens.")
_NOTHING_LEFT = Objection(
    "POSITION_CLOSED", "Not sent, because other orders have closed the position, or are closing it."
)
_EXPIRED = Objection("EXPIRED", "Expired at the close.")


class Planner:
    def __init__(self, books: Books, router: Router, placing: Placing, on_unpaired: Callable[[Account], None]) -> None:
        """`on_unpaired` is called for an account whose plan has closed one leg of a spread and cannot close another."""
        self._books = books
        self._router = router
        self._placing = placing
        self._on_unpaired = on_unpaired
        self._waiting: dict[str, None] = {}  # the clients that have a PLANNED order

    def start(self, account: Account, orders: Sequence[Order]) -> None:
        """Gives drafted orders their ids, and sends those that can go. `total_quantity` is the size before slicing."""
        books = self._books
        in_turn, first_slice = sorted(orders, key=lambda order: steps.step_of(books, order)), 0
        for order in in_turn:
            books.enrol(account, order)
            order.plan_id = in_turn[0].order_id
            if order.leg and not order.legs:
                first_slice = order.order_id if order.leg == 1 else first_slice
                order.parent_id = 0 if order.leg == 1 else first_slice
            account.add(order)
        for order in in_turn:
            if order.state is State.RECEIVED:
                self._advance(account, order)
                self._follow_endings()

    def resume(self, order: Order) -> None:
        self._waiting[order.client_id] = None

    def attend(self) -> None:
        """Advances the plans of the accounts that have changed. Call it before each batch is taken."""
        self._follow_endings()
        for client_id in sorted(self._waiting.keys() & self._books.batch.changes.keys()) if self._waiting else ():
            self._advance_all(client_id)

    def tick(self) -> None:
        """Advances the next waiting accounts' plans, in case prices or the market's state have changed."""
        budget = ORDERS_PER_TICK
        for client_id in list(islice(self._waiting, ORDERS_PER_TICK)):
            if budget > 0:
                budget -= self._advance_all(client_id)

    def _advance_all(self, client_id: str) -> int:
        """Advances all of a client's planned orders. Returns how many it looked at."""
        # A step that has just failed must reduce the later ones before they are seen as free to go.
        self._follow_endings()
        if self._books.halt or self._books.awaits_rates:
            return 0
        account = self._books.accounts[client_id]
        del self._waiting[client_id]
        for order in (planned := account.planned()):
            if order.state is State.PLANNED:
                self._advance(account, order)
                self._follow_endings()
        return len(planned)

    def _advance(self, account: Account, order: Order) -> None:
        """Sends the order if its turn has come, ends it if that never will, and otherwise leaves it PLANNED."""
        books, terms = self._books, self._books.terms[order.exchange, order.symbol]
        is_new, is_amo = order.state is State.RECEIVED, order.variety is Variety.AMO
        is_closed = books.phases.get(order.exchange) is Phase.CLOSED
        if not (is_new or is_amo) and (is_closed or books.is_of_an_earlier_day(order)):
            self._end(order, _EXPIRED)
        elif is_amo and (action := after_market.outdating_action(books, order)):
            self._end(order, action)
        elif steps.must_wait(books, account, order):
            self._wait(order, WAITS_FOR_EARLIER)
        elif is_new and (is_amo or not order.reduce_only):
            self._send(account, order, terms)
        elif is_closed and is_amo and not after_market.has_had_its_session(books, order):
            self._wait(order, _WAITS_FOR_OPEN)
        elif is_closed:
            self._end(order, _EXPIRED)
        elif objection := steps.objection_to_sending(books, self._router, terms, is_at_market=order.protection_bp > 0):
            self._wait(order, Objection(objection.code, f"{objection.message} This order waits."))
        elif order.is_square_off and self._meets_own_orders(account, order, terms):
            self._wait(order, WAITS_FOR_CANCEL)
        elif not order.reduce_only or self._is_clear(account, order, terms):
            self._send(account, order, terms)

    def _meets_own_orders(self, account: Account, order: Order, terms: Terms) -> bool:
        """Cancels the client's orders that would have the exchange cancel a square-off as a self-trade."""
        books = self._books
        pricing.price_again(terms.contract, order, checks.quote_for(books, terms, is_exit=True))
        sent = (each for each in making_way.crossing(account, order) if each.held_quantity)
        crossing = [each for each in sent if each.state is not State.AMO_QUEUED and not steps.is_leaving(books, each)]
        for each in crossing:
            cancel(books, self._router, each, SQUARE_OFF)
        return not all(each.is_finished for each in crossing)

    def _is_clear(self, account: Account, order: Order, terms: Terms) -> bool:
        """Clears an exit's way, and returns whether it can go. Nothing is cancelled for one that would be rejected."""
        books = self._books
        if (left := making_way.left_to_close(books, account, order)) <= 0:
            self._end(order, _NOTHING_LEFT, is_failure=False)
            return False
        if left < order.quantity:
            order.total_quantity -= order.quantity - left
            order.quantity = left
        if order.quantity <= account.portfolio.closable(terms, order.product, order.side):
            return True
        if objection := self._foreseen_rejection(account, order, terms):
            books.record(order, _event_for(order), State.REJECTED, objection.code, objection.message)
        else:
            making_way.make_way(books, self._router, account, order)
            if order.quantity <= account.portfolio.closable(terms, order.product, order.side):
                return True
            self._wait(order, WAITS_FOR_CANCEL)
        return False

    def _foreseen_rejection(self, account: Account, order: Order, terms: Terms) -> Objection | None:
        books, objection = self._books, None
        if not order.is_square_off:
            displaced = sum(quantity for _, quantity in making_way.displaced(books, account, order, order.quantity))
            objection = checks.objection_to_exit(books, account, terms, order, displaced)
        return objection or plan_funds.objection(books, account, order)

    def _send(self, account: Account, order: Order, terms: Terms) -> None:
        books = self._books
        is_exit = order.quantity <= account.portfolio.closable(terms, order.product, order.side)
        objection = plan_funds.hold(books, account, terms, order)
        if order.state is State.PLANNED:
            order.requested_us = books.now_us
        is_clients_tap = order.state is State.RECEIVED and order.placed_by == Actor.CLIENT
        lane = exit_lane(order) if is_exit else Lane.NEW if is_clients_tap else Lane.RELEASED
        self._placing.route(order, objection, lane, _event_for(order))
        if order.reduce_only and not objection:
            making_way.cancel_stops_of_tag(books, self._router, account, order)

    def _wait(self, order: Order, reason: Objection) -> None:
        self._waiting[order.client_id] = None
        if order.state is State.RECEIVED or order.code != reason.code:
            event = Event.PLACED if order.state is State.RECEIVED else Event.DEFERRED
            self._books.record(order, event, State.PLANNED, reason.code, reason.message)

    def _end(self, order: Order, reason: Objection, *, is_failure: bool = True) -> None:
        books = self._books
        if order.state is State.RECEIVED:
            books.record(order, Event.PLACED, State.REJECTED, reason.code, reason.message)
        else:
            books.record(order, Event.ENDED, State.CANCELLED, reason.code, reason.message)
        if not is_failure:
            books.ended_steps.remove(order)

    def _follow_endings(self) -> None:
        books = self._books
        while books.ended_steps:
            ended = books.ended_steps.pop()
            account = books.accounts[ended.client_id]
            plan_funds.note_ending(books, account, ended)
            if unfilled := steps.unfilled(ended):
                later = [other for other in account.plan_of(ended) if steps.depends_on(books, other, ended)]
                self._cut(later, unfilled, ended.total_quantity)
                self._withdraw_unfunded(account, ended)
            # After a part fill on waived margin, the later steps still follow, reduced to match.
            has_failed = ended.cancel_reason == PAIR_LOST or (unfilled and not plan_funds.is_spared(account, ended))
            if has_failed and plan_funds.is_relied_on(account, ended):
                self._on_unpaired(account)

    def _withdraw_unfunded(self, account: Account, ended: Order) -> None:
        """Cancels an order whose margin was waived for the sake of another step, which will now not follow."""
        for order in list(account.plan_of(ended)):
            is_live = plan_funds.is_spared(account, order) and order.held_quantity
            if is_live and plan_funds.objection(self._books, account, order):
                cancel(self._books, self._router, order, PAIR_LOST)

    def _cut(self, later: list[Order], unfilled: int, whole: int) -> None:
        """Reduces the later orders by the fraction that an earlier step failed to fill, rounded up to a lot."""
        books, owed = self._books, dict[tuple[object, ...], int]()
        for order in reversed(later):
            terms = books.terms[order.exchange, order.symbol]
            lot, slices = terms.lot_size or terms.contract.lot_size, (terms.name, order.product, order.side)
            if slices not in owed or order.total_quantity == order.quantity:
                owed[slices] = divide_up(order.total_quantity * unfilled, whole * lot) * lot
            cut = min(order.quantity, owed[slices])
            owed[slices] -= cut
            if cut == order.quantity or (cut and (order.legs or order.disclosed)):
                self._end(order, NOT_SENT, is_failure=cut < order.quantity)
                if plan_funds.is_relied_on(books.accounts[order.client_id], order):
                    self._on_unpaired(books.accounts[order.client_id])
            elif cut:
                order.quantity -= cut
                if order.state is State.PLANNED:
                    message = f"Cut by {grouped(cut)}, because an order that had to go first did not wholly fill."
                    books.record(order, Event.REDUCED, State.PLANNED, order.code, message)


def _event_for(order: Order) -> Event:
    return Event.PLACED if order.state is State.RECEIVED else Event.RELEASED
