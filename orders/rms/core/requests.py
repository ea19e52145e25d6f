"""Place, modify and cancel. Checking and blocking are one step, so two requests cannot spend the same rupee."""

from hashlib import blake2b

import msgspec

from common.venues import Phase
from orders.commands import NO_SUCH_ORDER, Cancel, Done, KillSwitch, Modify, Outcome, Part, Place, Refused, Request
from orders.records import OWN_KEY_PREFIX, Check, Order, Validity, Variety
from orders.rms.core import checks
from orders.rms.core.account import Account
from orders.rms.core.adjustments import Adjustments
from orders.rms.core.admission import Admission
from orders.rms.core.after_market import AfterMarket
from orders.rms.core.books import Books
from orders.rms.core.cancelling import cancel
from orders.rms.core.refusal import RefusalError, refuse_if
from orders.rms.core.routing import Lane, Router
from orders.states import FINAL, KITE_STATUS, Event, State
from risk import prices
from risk.terms import Product, Side

MAX_MODIFICATIONS = 25
IN_TRANSIT = "ORDER_IN_TRANSIT"

_encode = msgspec.msgpack.Encoder().encode
_decode_parts = msgspec.json.Decoder(tuple[Part, ...]).decode
_TERMS, _MARKET, _LIMITS, _FUNDS, _RATE = map(int, Check)


class Requests:
    def __init__(self, books: Books, router: Router, admission: Admission, after_market: AfterMarket) -> None:
        self._books = books
        self._router = router
        self._admission = admission
        self._after_market = after_market
        self._adjustments = Adjustments(books, router)

    def handle(self, request: Request) -> Outcome:
        books = self._books
        account, action = books.accounts[request.client_id], request.action
        fingerprint = int.from_bytes(blake2b(_encode(action), digest_size=8).digest(), signed=True)
        known = account.keys.get(request.key)
        if known is not None and known.expires_us > books.now_us:
            if known.fingerprint == fingerprint:
                return Done(known.order_id, _decode_parts(known.parts) if known.parts else ())
            where = f", number {known.order_id}" if known.order_id else ""
            return Refused("KEY_REUSED", f"`idempotency_key` was used for another request{where}.")

        parts: tuple[Part, ...] = ()
        try:
            if books.day is None:
                raise RefusalError("NOT_READY", "The broker has not yet heard from the exchange. Nothing was changed.")
            if isinstance(action, Place):
                order = self._place(account, request, action)
                number, parts = order.order_id, (Part(order.order_id, order.code, order.message),) * bool(order.code)
            elif isinstance(action, Modify):
                number = self._modify(account, request, action).order_id
            elif isinstance(action, Cancel):
                number = action.order_id
                cancel(books, self._router, _live_order(account, number, "cancelled"))
            else:
                if not (isinstance(action, KillSwitch) and action.is_on and not account.is_killed):
                    self._admission.admit(account, request, books.now_us, queued=0, uncommitted=books.batch.events)
                number = self._adjustments.handle(account, action, books.day.trading_date)
        except RefusalError as refusal:
            return refusal.outcome

        books.remember(account, request.key, request.key_lifetime_s, fingerprint, number, parts)
        return Done(number, parts)

    def _place(self, account: Account, request: Request, place: Place) -> Order:
        books = self._books
        if place.trigger or place.disclosed or place.ttl_minutes or place.legs or place.auction_number:
            raise RefusalError("UNSUPPORTED_FIELD", "That kind of order is not supported.")
        terms = checks.terms_of(books, place.exchange, place.symbol)
        contract = terms.contract
        checks.check_product(place.exchange, place.product)
        checks.check_lot(terms, place.quantity)
        quote = books.quote(contract.token)
        if terms.band_percent:
            quote = prices.within_loaded_band(terms, quote)
        limit, worst_price, protection_bp = checks.price(contract, place.side, place.pricing, quote)

        if place.variety is Variety.AMO:
            self._check_after_market(place)
            objection = quote = None  # tomorrow's band is not known yet
        else:
            objection = checks.objection_from_market(books, contract.exchange, limit, quote)
        is_exit = place.quantity <= account.portfolio.closable(terms, place.product, place.side)
        lane = Lane.NEW if request.is_clients_own else Lane.RELEASED
        if not is_exit:
            self._admit(account, request, contract.exchange, lane, 1)

        order = Order(
            0,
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
            placed_by=request.origin.actor,
            checks=_TERMS | _MARKET | _LIMITS | _FUNDS | _RATE,
        )
        objection = (
            objection
            or checks.objection_from_limits(books, account, terms, order, quote, is_exit=is_exit)
            or account.try_hold(order, terms, place.quantity, worst_price, books.last_price)
        )
        if is_exit and objection:
            self._admit(account, request, contract.exchange, lane, 1)
        if request.is_clients_own:
            account.placed_today[request.app_id] = account.placed_today.get(request.app_id, 0) + 1

        order.order_id = books.new_order_id(request.client_id)
        account.orders[order.order_id] = order
        if objection:
            books.record(order, Event.PLACED, State.REJECTED, objection.code, objection.message)
        elif place.variety is Variety.AMO:
            books.record(order, Event.PLACED, State.AMO_QUEUED)
            self._after_market.add(order)
        else:
            self._router.submit(order, Event.PLACED, State.VALIDATED, Lane.EXIT if is_exit else lane)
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

        terms = books.terms[order.exchange, order.symbol]
        quantity = modify.quantity or order.quantity
        checks.check_lot(terms, quantity)
        if quantity <= (filled := max(order.filled_quantity, order.exchange_filled)):
            raise RefusalError("INVALID_FIELD", f"`quantity` is the new total, and must exceed the {filled} filled.")
        quote = prices.within_loaded_band(terms, books.quote(order.token))
        priced = checks.Priced(order.price, order.worst_price, order.protection_bp)
        if modify.pricing is not None:
            priced = checks.price(terms.contract, order.side, modify.pricing, quote)

        asked = msgspec.structs.replace(order, asked_quantity=quantity, asked_worst_price=priced.worst_price)
        held_quantity, held_price = (quantity, priced.worst_price) if is_with_us else asked.hold_needed()
        wanted = msgspec.structs.replace(order, quantity=quantity)
        wanted.price, wanted.worst_price, wanted.protection_bp = priced
        extra = held_quantity - order.held_quantity
        # A change that adds no quantity is spared what an exit is, unless it adds to the value of an opening order.
        closable = account.portfolio.closable(terms, order.product, order.side)
        is_sale_or_cover = order.side is Side.SELL or order.product is not Product.CNC
        is_exit = (is_sale_or_cover and extra <= closable) or (extra <= 0 and held_price <= order.held_price)
        if not is_with_us:
            refuse_if(checks.objection_from_market(books, order.exchange, priced.limit, quote))
        refuse_if(
            checks.objection_from_limits(books, account, terms, wanted, None if is_with_us else quote, is_exit=is_exit)
        )
        self._admit(account, request, order.exchange, Lane.MODIFY)
        refuse_if(account.try_hold(order, terms, held_quantity, held_price, books.last_price))

        if is_with_us:
            order.quantity, order.modifications = quantity, order.modifications + 1
            order.price, order.worst_price, order.protection_bp = priced
            books.record(order, Event.MODIFIED, State.AMO_QUEUED)
        else:
            order.asked_quantity, order.request, order.requested_us = quantity, order.request + 1, request.received_us
            order.asked_price, order.asked_worst_price, order.asked_protection_bp = priced
            self._router.submit(order, Event.MODIFY_ASKED, State.MODIFY_PENDING, Lane.MODIFY)
        return order

    def _admit(self, account: Account, request: Request, venue: str, lane: Lane, orders: int = 0) -> None:
        books, queued = self._books, self._router.queued(venue, lane)
        self._admission.admit(
            account, request, books.now_us, queued=queued, uncommitted=books.batch.events, orders=orders
        )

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
    if order.key.startswith(OWN_KEY_PREFIX):
        raise RefusalError("SQUARING_OFF", f"Order cannot be {done_to_it} as it is the broker's square-off.")
    return order
