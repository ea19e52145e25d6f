"""Place, modify and cancel. Checking and blocking are one step, so two requests cannot spend the same rupee."""

from hashlib import blake2b

import msgspec

from common.clock import SECOND_US
from common.venues import Phase
from orders.commands import NO_SUCH_ORDER, Cancel, Done, Modify, Outcome, Place, Refused, Request
from orders.records import Key, Order, Validity, Variety
from orders.rms.core import checks
from orders.rms.core.account import Account
from orders.rms.core.admission import Admission
from orders.rms.core.after_market import AfterMarket
from orders.rms.core.books import Books
from orders.rms.core.refusal import RefusalError
from orders.rms.core.routing import Lane, Router
from orders.states import FINAL, KITE_STATUS, Event, State

MAX_MODIFICATIONS = 25
IN_TRANSIT = "ORDER_IN_TRANSIT"

_encode = msgspec.msgpack.Encoder().encode


class Requests:
    def __init__(self, books: Books, router: Router, admission: Admission, after_market: AfterMarket) -> None:
        self._books = books
        self._router = router
        self._admission = admission
        self._after_market = after_market

    def handle(self, request: Request) -> Outcome:
        books = self._books
        account, action = books.accounts[request.client_id], request.action
        fingerprint = int.from_bytes(blake2b(_encode(action), digest_size=8).digest(), signed=True)
        known = account.keys.get(request.key)
        if known is not None and known.expires_us > books.now_us:
            if known.fingerprint == fingerprint:
                return Done(known.order_id)
            return Refused("KEY_REUSED", f"`idempotency_key` was used for another request, on order {known.order_id}.")

        try:
            if isinstance(action, Place):
                order = self._place(account, request, action)
            elif isinstance(action, Modify):
                order = self._modify(account, request, action)
            else:
                order = self._cancel(account, action)
        except RefusalError as refusal:
            return refusal.outcome

        expires_us = books.now_us + request.key_lifetime_s * SECOND_US
        account.keys[request.key] = key = Key(request.client_id, request.key, fingerprint, order.order_id, expires_us)
        books.batch.keys.append(key)
        return Done(order.order_id)

    def _place(self, account: Account, request: Request, place: Place) -> Order:
        books, portfolio = self._books, account.portfolio
        if books.day is None:
            raise RefusalError("NOT_READY", "The broker has not yet heard from the exchange. Nothing was placed.")
        contract = checks.tradable(books, place)
        checks.check_lot(contract, place.quantity)
        quote = books.quote(contract.token)
        limit, worst_price, protection_bp = checks.price(contract, place.side, place.pricing, quote)

        if place.variety is Variety.AMO:
            self._check_after_market(place)
            objection = None  # tomorrow's band is not known yet
        else:
            objection = checks.objection_from_market(books, contract.exchange, limit, quote)
        position = portfolio.position(contract, place.product)
        points = place.quantity * worst_price
        objection = objection or portfolio.objection_to_hold(position, place.side, place.quantity, points)
        is_exit = not objection and place.quantity <= portfolio.closable(position, place.side)
        if not is_exit:
            self._admit(account, contract.exchange, Lane.NEW)

        order = Order(
            books.new_order_id(request.client_id),
            request.client_id,
            request.app_id,
            request.wants_postbacks,
            request.key,
            place.variety,
            contract.exchange,
            contract.symbol,
            contract.token,
            place.side,
            place.product,
            place.validity,
            place.tag,
            books.market_us,
            place.quantity,
            limit,
            worst_price,
            protection_bp,
            requested_us=request.received_us,
        )
        account.orders[order.order_id] = order
        if objection:
            books.record(order, Event.PLACED, State.REJECTED, objection.code, objection.message)
        elif place.variety is Variety.AMO:
            books.record(order, Event.PLACED, State.AMO_QUEUED)
            self._after_market.add(order)
        else:
            self._router.submit(order, Event.PLACED, State.VALIDATED, Lane.EXIT if is_exit else Lane.NEW)
        return order

    def _modify(self, account: Account, request: Request, modify: Modify) -> Order:
        books, order = self._books, _live_order(account, modify.order_id, "modified")
        is_with_us = order.state is State.AMO_QUEUED
        if order.state is not State.OPEN and not is_with_us:
            raise RefusalError(IN_TRANSIT, "Order cannot be modified as it is being processed. Try later.")
        if order.modifications >= MAX_MODIFICATIONS:
            raise RefusalError("TOO_MANY_MODIFICATIONS", "Maximum allowed order modifications exceeded.")
        if modify.validity not in (None, order.validity):
            raise RefusalError("INVALID_FIELD", "`validity` cannot be changed. Cancel the order and place another.")

        position = account.position_of(order)
        contract = books.contracts.get((order.exchange, order.symbol), position.contract)
        quantity = modify.quantity or order.quantity
        checks.check_lot(contract, quantity)
        if quantity <= (filled := max(order.filled_quantity, order.exchange_filled)):
            raise RefusalError("INVALID_FIELD", f"`quantity` is the new total, and must exceed the {filled} filled.")
        quote = books.quote(order.token)
        priced = checks.Priced(order.price, order.worst_price, order.protection_bp)
        if modify.pricing is not None:
            priced = checks.price(contract, order.side, modify.pricing, quote)

        asked = msgspec.structs.replace(order, asked_quantity=quantity, asked_worst_price=priced.worst_price)
        held_quantity, held_price = (quantity, priced.worst_price) if is_with_us else asked.hold_needed()
        extra = (
            held_quantity - order.held_quantity,
            held_quantity * held_price - order.held_quantity * order.held_price,
        )
        objection = None if is_with_us else checks.objection_from_market(books, order.exchange, priced.limit, quote)
        if objection := objection or account.portfolio.objection_to_hold(position, order.side, *extra):
            raise RefusalError(objection.code, objection.message, objection.numbers)
        self._admit(account, order.exchange, Lane.MODIFY)

        if is_with_us:
            order.quantity, order.modifications = quantity, order.modifications + 1
            order.price, order.worst_price, order.protection_bp = priced
            books.record(order, Event.MODIFIED, State.AMO_QUEUED)
        else:
            order.asked_quantity, order.request, order.requested_us = quantity, order.request + 1, request.received_us
            order.asked_price, order.asked_worst_price, order.asked_protection_bp = priced
            self._router.submit(order, Event.MODIFY_ASKED, State.MODIFY_PENDING, Lane.MODIFY)
        return order

    def _cancel(self, account: Account, cancel: Cancel) -> Order:
        order = _live_order(account, cancel.order_id, "cancelled")
        if order.state in (State.VALIDATED, State.AMO_QUEUED):
            self._books.record(order, Event.CANCEL_ASKED, State.CANCELLED)
        elif order.state is State.OPEN or (order.state is State.MODIFY_PENDING and not order.line):
            self._router.cancel(order)
        elif order.state is not State.CANCEL_PENDING and not order.cancel_wanted:
            order.cancel_wanted = True
            message = "It will be cancelled as soon as the exchange answers. Until then it can still fill."
            self._books.record(order, Event.CANCEL_ASKED, order.state, "CANCEL_WAITING", message)
        return order

    def _admit(self, account: Account, venue: str, lane: Lane) -> None:
        books, queued = self._books, self._router.queued(venue, lane)
        self._admission.admit(account, books.now_us, queued=queued, uncommitted=books.batch.events)

    def _check_after_market(self, place: Place) -> None:
        if place.validity is not Validity.DAY:
            raise RefusalError("INVALID_FIELD", "`validity` must be DAY for an after-market order.")
        if self._books.phases.get(place.exchange, Phase.CLOSED) is not Phase.CLOSED:
            raise RefusalError("MARKET_OPEN", f"`variety` amo is taken only while {place.exchange} is closed.")


def _live_order(account: Account, order_id: int, done_to_it: str) -> Order:
    order = account.orders.get(order_id)
    if order is None:
        raise RefusalError(NO_SUCH_ORDER.code, NO_SUCH_ORDER.message)
    if order.state in FINAL:
        raise RefusalError("ORDER_CLOSED", f"Order cannot be {done_to_it} as it is {KITE_STATUS[order.state]}.")
    return order
