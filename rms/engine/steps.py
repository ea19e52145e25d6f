"""Decides which of a plan's orders must wait for which, and whether one can be sent at all."""

from marketdata.venues import Phase
from orders.model.account import Account
from orders.model.plan_steps import Step, family_of, step_for
from orders.model.records import Order
from orders.model.states import UNSENT, State
from risk.margin.terms import Terms
from risk.terms import BUY, Objection, Product
from rms.engine import checks
from rms.engine.books import Books
from rms.engine.routing import Router


def step_of(books: Books, order: Order) -> Step:
    return step_for(books.terms[order.exchange, order.symbol].contract, order.side)


def depends_on(books: Books, order: Order, other: Order) -> bool:
    """Returns whether an unsent order is to go only as far as another of its plan fills."""
    if order.plan_id != other.plan_id or order.state not in (State.RECEIVED, State.PLANNED):
        return False
    its_step = step_of(books, other)
    return its_step < step_of(books, order) and (its_step is Step.BUY_OPTIONS or _are_family(books, order, other))


def must_wait(books: Books, account: Account, order: Order) -> bool:
    """Returns whether the order waits for an earlier step, or for another plan's exit that it may be hedging."""
    if any(depends_on(books, order, other) for other in account.plan_of(order)):
        return True
    return order.reduce_only and any(
        is_leaving(books, other) or (other.state not in UNSENT and will_soon_close(books, account, other))
        for other in account.guards.values()
        if other.plan_id not in (0, order.plan_id) and other.reduce_only and other.product is order.product
        if step_of(books, other) < step_of(books, order) and _are_family(books, order, other)
    )


def offset(books: Books, order: Order, other: Order) -> bool:
    """Returns whether the two orders' positions can lower each other's margin or delivery."""
    one, two = books.terms[order.exchange, order.symbol], books.terms[other.exchange, other.symbol]
    return _are_family(books, order, other) or delivers_today(one, two) or delivers_today(two, one)


def delivers_today(derivative: Terms, share: Terms) -> bool:
    if (delivery := derivative.delivery) is None or delivery.days_left or share.contract.expiry:
        return False
    return share.isin == delivery.isin if share.isin else share.name == delivery.share


def will_soon_close(books: Books, account: Account, order: Order) -> bool:
    """Returns whether a planned order closes a position, at a price that the market is at or beyond."""
    terms, product, quantity = closing(books, order)
    held = account.portfolio.margins.leg(terms, product).quantity
    if order.trigger or order.cancel_reason or quantity * held <= 0 or abs(quantity) > abs(held):
        return False
    is_priced_later = order.protection_bp > 0 and order.state in UNSENT
    return is_priced_later or not order.is_left_behind(books.prices[order.token])


def closing(books: Books, order: Order) -> tuple[Terms, Product, int]:
    """Returns the contract, product and quantity that an order has yet to close, negative for a short position."""
    left = order.quantity - order.filled_quantity
    return books.terms[order.exchange, order.symbol], order.product, -left if order.side is BUY else left


def unfilled(ended: Order) -> int:
    """Returns an ended order's unfilled quantity, with that of the iceberg legs that will now not follow it."""
    if ended.legs and not (ended.state is State.COMPLETE and ended.has_next_leg):
        return ended.quantity - ended.filled_quantity + ended.remaining_quantity
    return ended.quantity - ended.filled_quantity


def is_leaving(books: Books, order: Order) -> bool:
    """Returns whether the order is closing a position at the market already, so replacing it gains nothing."""
    if order.is_square_off or (order.is_protecting and not (order.stop and order.is_waiting)):
        return True
    if not (order.plan_id and _exits_at_market(books, order)):
        return False
    # One that waits behind any other kind of order may wait all day.
    plan = books.accounts[order.client_id].plan_of(order) if order.state is State.PLANNED else ()
    return all(_exits_at_market(books, each) for each in plan)


def is_left_behind(books: Books, order: Order) -> bool:
    return order.state is State.OPEN and order.is_left_behind(books.prices[order.token])


def is_left_to_settle(books: Books, account: Account, terms: Terms, product: Product) -> bool:
    """Returns whether the position's contract has expired, so that no order can close it."""
    position = account.portfolio.positions.get((*terms.name, product))
    return 0 < terms.stops_trading_us <= books.market_us or bool(position and position.awaits_settlement)


def objection_to_sending(books: Books, router: Router, terms: Terms, *, is_at_market: bool = True) -> Objection | None:
    """Returns why the exchange could not take an order in this contract now, if it could not."""
    contract, quote = terms.contract, books.prices.quote(terms.contract.token)
    venue, phase = contract.exchange, books.phases.get(contract.exchange)
    if objection := checks.objection_from_market(books, venue, 0, None):
        return objection
    if quote and quote.is_halted:
        return Objection("MARKET_HALTED", f"{venue} has halted trading in {contract.symbol}.")
    if phase is Phase.BUFFER or (phase is Phase.PRE_OPEN and contract.strike):
        return Objection("MARKET_CLOSED", f"{venue} takes no orders in {contract.symbol} until it opens.")
    if venue not in router.lines.reachable_venues():
        return Objection("NOT_SENT", f"No line to {venue} is up.")
    if is_at_market and not (quote and quote.last_price):
        return Objection("NO_PRICE", f"{contract.symbol} has no last price, which an order at the market needs.")
    return None


def _exits_at_market(books: Books, order: Order) -> bool:
    is_at_market = order.reduce_only and order.protection_bp > 0 and not order.trigger
    return is_at_market and not order.cancel_reason and not is_left_behind(books, order)


def _are_family(books: Books, order: Order, other: Order) -> bool:
    one, two = books.terms[order.exchange, order.symbol], books.terms[other.exchange, other.symbol]
    return one.contract.expiry is not None and family_of(one) == family_of(two)
