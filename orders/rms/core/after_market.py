"""After-market orders wait here with their margin held, and leave in the order placed once their venue takes orders."""

from collections import defaultdict, deque

from common.buckets import Bucket
from common.clock import SECOND_US
from common.venues import Phase
from orders.commands import Pricing
from orders.records import Order
from orders.rms.core import checks
from orders.rms.core.books import Books
from orders.rms.core.lines import Line
from orders.rms.core.routing import Router
from orders.states import Event, State
from risk import prices

# The day's prices and bands come by the feed, a moment after FIX has announced the day.
SETTLING_US = SECOND_US


class AfterMarket:
    def __init__(self, books: Books, router: Router, per_s: float) -> None:
        self._books = books
        self._router = router
        self._pace = Bucket(per_s, per_s / 10)
        self._waiting: defaultdict[tuple[str, bool], deque[Order]] = defaultdict(deque)
        self._starts_us: dict[tuple[str, bool], int] = {}

    def add(self, order: Order) -> None:
        contract = self._books.terms[order.exchange, order.symbol].contract
        self._waiting[order.exchange, contract.instrument_type in ("CE", "PE")].append(order)

    def follow_phase(self, venue: str, phase: Phase) -> None:
        for are_options in (False, True):
            # Options take no part in the pre-open.
            if phase is Phase.OPEN or (phase is Phase.PRE_OPEN and not are_options):
                self._starts_us.setdefault((venue, are_options), self._books.now_us + SETTLING_US)
            else:
                self._starts_us.pop((venue, are_options), None)

    def release(self) -> None:
        if self._books.awaits_rates:
            return
        now_us = self._books.now_us
        for (venue, are_options), starts_us in self._starts_us.items():
            waiting = self._waiting[venue, are_options]
            # All go by one line, which keeps them in order at the exchange.
            line = self._router.lines.first(venue, now_us) if waiting and now_us >= starts_us else None
            while line and waiting and self._has_room(line, now_us):
                if (order := waiting.popleft()).state is State.AMO_QUEUED:
                    self._pace.take(now_us)
                    self._release(order, line)

    def _has_room(self, line: Line, now_us: int) -> bool:
        return line.in_flight < line.max_in_flight and line.throttle.has_room(now_us) and self._pace.has_room(now_us)

    def _release(self, order: Order, line: Line) -> None:
        """Checked afresh, as if it had just been placed: prices, bands and funds have all moved overnight."""
        books = self._books
        account = books.accounts[order.client_id]
        terms = books.terms[order.exchange, order.symbol]
        quote = prices.within_loaded_band(terms, books.quote(order.token))
        account.set_hold(order, terms, 0, 0)
        if order.protection_bp and quote is not None and quote.last_price:
            pricing = Pricing(protection_bp=order.protection_bp)
            order.price, order.worst_price, _ = checks.price(terms.contract, order.side, pricing, quote)
        else:
            order.worst_price = prices.worst_price(order.side, order.price, quote)
        is_exit = order.quantity <= account.portfolio.closable(terms, order.product, order.side)
        objection = (
            prices.objection_to_price(order.price, quote)
            or checks.objection_from_limits(books, account, terms, order, quote, is_exit=is_exit)
            or account.try_hold(order, terms, order.quantity, order.worst_price, books.last_price)
        )
        if objection:
            books.record(order, Event.RELEASED, State.REJECTED, objection.code, objection.message)
        else:
            order.requested_us = books.now_us
            self._router.send(order, Event.RELEASED, State.SENT, line)
