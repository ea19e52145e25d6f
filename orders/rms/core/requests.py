"""Place, modify and cancel. Checking and blocking are one step, so two requests cannot spend the same rupee."""

from hashlib import blake2b

import msgspec

from common.clock import SECOND_US
from common.money import decimal_text
from common.venues import CASH_VENUES, Phase, is_index, price_scale
from common.wire.feed import Quote
from marketdata.contracts import Contract
from orders.commands import (
    AUTOMATIC,
    NO_SUCH_ORDER,
    REQUEST_SCALE,
    Cancel,
    Done,
    Modify,
    Outcome,
    Place,
    Pricing,
    Refused,
    Request,
)
from orders.records import Key, Order
from orders.rms.core.account import Account
from orders.rms.core.books import Books
from orders.rms.core.routing import Lane, Router
from orders.states import FINAL, KITE_STATUS, Event, State
from risk import prices
from risk.terms import Objection, Product, Side

MAX_MODIFICATIONS = 25
IN_TRANSIT = "ORDER_IN_TRANSIT"

_encode = msgspec.msgpack.Encoder().encode


class RefusalError(Exception):
    """Raised before anything has changed."""

    def __init__(self, code: str, message: str, numbers: dict[str, object] | None = None) -> None:
        self.outcome = Refused(code, message, numbers)


def handle(books: Books, router: Router, request: Request) -> Outcome:
    account, action = books.accounts[request.client_id], request.action
    fingerprint = int.from_bytes(blake2b(_encode(action), digest_size=8).digest(), signed=True)
    known = account.keys.get(request.key)
    if known is not None and known.expires_us > books.now_us:
        if known.fingerprint == fingerprint:
            return Done(known.order_id)
        return Refused("KEY_REUSED", f"`idempotency_key` was used for a different request, on order {known.order_id}.")

    try:
        if isinstance(action, Place):
            order = _place(books, router, account, request, action)
        elif isinstance(action, Modify):
            order = _modify(books, router, account, request, action)
        else:
            order = _cancel(books, router, account, action)
    except RefusalError as refusal:
        return refusal.outcome

    expires_us = books.now_us + request.key_lifetime_s * SECOND_US
    account.keys[request.key] = key = Key(request.client_id, request.key, fingerprint, order.order_id, expires_us)
    books.batch.keys.append(key)
    return Done(order.order_id)


def _place(books: Books, router: Router, account: Account, request: Request, place: Place) -> Order:
    if books.day is None:
        raise RefusalError("NOT_READY", "The broker has not yet heard from the exchange. Nothing was placed.")
    contract = _tradable(books, place)
    _check_lot(contract, place.quantity)
    quote = books.quote(contract.token)
    price, worst_price, protection_bp = _price(contract, place.side, place.pricing, quote)

    order = Order(
        books.new_order_id(request.client_id),
        request.client_id,
        request.app_id,
        request.wants_postbacks,
        request.key,
        contract.exchange,
        contract.symbol,
        contract.token,
        place.side,
        place.product,
        place.validity,
        place.tag,
        books.market_us,
        place.quantity,
        price,
        worst_price,
        protection_bp,
        requested_us=request.received_us,
    )
    portfolio = account.portfolio
    account.orders[order.order_id] = order
    position = portfolio.position(contract, place.product)
    objection = (
        _objection_to_phase(books, contract.exchange)
        or prices.objection_to_price(price, quote)
        or portfolio.objection_to_hold(position, order.side, order.quantity, order.quantity * worst_price)
    )
    if objection:
        books.record(order, Event.PLACED, State.REJECTED, objection.code, objection.message)
    else:
        lane = Lane.EXIT if order.quantity <= portfolio.closable(position, order.side) else Lane.NEW
        router.submit(order, Event.PLACED, State.VALIDATED, lane)
    return order


def _modify(books: Books, router: Router, account: Account, request: Request, modify: Modify) -> Order:
    order = _live_order(account, modify.order_id, "modified")
    if order.state is not State.OPEN:
        raise RefusalError(IN_TRANSIT, "Order cannot be modified as it is being processed. Try later.")
    if order.modifications >= MAX_MODIFICATIONS:
        raise RefusalError("TOO_MANY_MODIFICATIONS", "Maximum allowed order modifications exceeded.")
    if modify.validity not in (None, order.validity):
        raise RefusalError("INVALID_FIELD", "`validity` cannot be changed. Cancel the order and place another.")

    position = account.position_of(order)
    contract = books.contracts.get((order.exchange, order.symbol), position.contract)
    quantity = modify.quantity or order.quantity
    _check_lot(contract, quantity)
    if quantity <= (filled := max(order.filled_quantity, order.exchange_filled)):
        raise RefusalError("INVALID_FIELD", f"`quantity` is the new total, and must exceed the {filled} filled.")
    quote = books.quote(order.token)
    price, worst_price, protection_bp = order.price, order.worst_price, order.protection_bp
    if modify.pricing is not None:
        price, worst_price, protection_bp = _price(contract, order.side, modify.pricing, quote)

    asked = msgspec.structs.replace(order, asked_quantity=quantity, asked_worst_price=worst_price)
    held_quantity, held_price = asked.hold_needed()
    extra_points = held_quantity * held_price - order.held_quantity * order.held_price
    objection = (
        _objection_to_phase(books, order.exchange)
        or prices.objection_to_price(price, quote)
        or account.portfolio.objection_to_hold(position, order.side, held_quantity - order.held_quantity, extra_points)
    )
    if objection:
        raise RefusalError(objection.code, objection.message, objection.numbers)

    order.asked_quantity, order.asked_price = quantity, price
    order.asked_worst_price, order.asked_protection_bp = worst_price, protection_bp
    order.request += 1
    order.requested_us = request.received_us
    router.submit(order, Event.MODIFY_ASKED, State.MODIFY_PENDING, Lane.MODIFY)
    return order


def _cancel(books: Books, router: Router, account: Account, cancel: Cancel) -> Order:
    order = _live_order(account, cancel.order_id, "cancelled")
    if order.state is State.VALIDATED:
        books.record(order, Event.CANCEL_ASKED, State.CANCELLED)
    elif order.state is State.OPEN or (order.state is State.MODIFY_PENDING and not order.line):
        router.cancel(order)
    elif order.state is not State.CANCEL_PENDING and not order.cancel_wanted:
        order.cancel_wanted = True
        message = "It will be cancelled as soon as the exchange answers. Until then it can still fill."
        books.record(order, Event.CANCEL_ASKED, order.state, "CANCEL_WAITING", message)
    return order


def _live_order(account: Account, order_id: int, done_to_it: str) -> Order:
    order = account.orders.get(order_id)
    if order is None:
        raise RefusalError(NO_SUCH_ORDER.code, NO_SUCH_ORDER.message)
    if order.state in FINAL:
        raise RefusalError("ORDER_CLOSED", f"Order cannot be {done_to_it} as it is {KITE_STATUS[order.state]}.")
    return order


def _tradable(books: Books, place: Place) -> Contract:
    contract = books.contracts.get((place.exchange, place.symbol))
    if contract is None:
        raise RefusalError("UNKNOWN_INSTRUMENT", f"`tradingsymbol` {place.symbol} is not listed on {place.exchange}.")
    if is_index(contract.token) or not contract.tick or not contract.lot_size:
        raise RefusalError("NOT_TRADABLE", f"`tradingsymbol` {place.symbol} cannot be traded.")
    carried = Product.CNC if place.exchange in CASH_VENUES else Product.NRML
    if place.product is not carried and place.product is not Product.MIS:
        raise RefusalError("INVALID_FIELD", f"`product` must be {carried} or MIS on {place.exchange}.")
    return contract


def _check_lot(contract: Contract, quantity: int) -> None:
    if quantity % contract.lot_size:
        raise RefusalError("OFF_LOT", f"`quantity` must be a multiple of the lot size, {contract.lot_size}.")


def _price(contract: Contract, side: Side, pricing: Pricing, quote: Quote | None) -> tuple[int, int, int]:
    """The limit to send, the price to hold margin at, and the protection that gave the limit, if any did."""
    if pricing.limit:
        scale = price_scale(contract.token)
        if pricing.limit % (contract.tick * REQUEST_SCALE // scale):
            tick = decimal_text(contract.tick, scale)
            raise RefusalError("OFF_TICK", f"`price` must be a multiple of the tick size, {tick}.")
        limit = pricing.limit * scale // REQUEST_SCALE
        return limit, prices.worst_price(side, limit, quote), 0

    if quote is None or not quote.last_price:
        raise RefusalError("NO_PRICE", "`order_type` MARKET needs a last price, and there is none. Use LIMIT.")
    protection_bp = pricing.protection_bp
    if protection_bp == AUTOMATIC:
        protection_bp = prices.automatic_protection_bp(contract)
    # The hold covers a fill anywhere in the collar, which for a sale reaches above its limit.
    top_of_collar = prices.collar(contract, Side.BUY, quote, protection_bp)
    limit = prices.collar(contract, side, quote, protection_bp)
    return limit, prices.worst_price(side, max(limit, top_of_collar), quote), protection_bp


def _objection_to_phase(books: Books, venue: str) -> Objection | None:
    phase = books.phases.get(venue)
    if phase is Phase.CLOSED:
        return Objection("MARKET_CLOSED", f"{venue} is closed right now.")
    if phase is Phase.HALTED:
        return Objection("MARKET_HALTED", f"{venue} has halted trading. Open orders can still be cancelled.")
    return None
