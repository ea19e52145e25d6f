"""Closes a client's positions for it. Each order's key comes from its cause, so a new owner never repeats one."""

from collections.abc import Callable
from datetime import date

from common.clock import SECOND_US
from common.venues import Phase
from orders.commands import AUTOMATIC, Pricing
from orders.records import OWN_KEY_PREFIX, Order, Validity, Variety
from orders.rms.core import checks
from orders.rms.core.account import Account
from orders.rms.core.books import Books
from orders.rms.core.cancelling import cancel
from orders.rms.core.routing import Lane, Router
from orders.states import Event, State
from risk import prices
from risk.margin.legs import Leg
from risk.margin.terms import Terms
from risk.terms import Side

TAG = "square-off"
LOSS, CUT_OFF = "loss", "cut-off"
KEY_LIFETIME_S = 2 * 24 * 3600
MAX_PAUSE_S = 60


def square_off(books: Books, router: Router, account: Account, cause: str, is_due: Callable[[Leg], bool]) -> bool:
    """Takes each leg that is due one step on. Returns whether any has a position or an order left."""
    margins = account.portfolio.margins
    working: dict[int, list[Order]] = {}
    for order in account.orders.values():
        if order.held_quantity and order.state is not State.AMO_QUEUED:
            leg = margins.leg(books.terms[order.exchange, order.symbol], order.product)
            working.setdefault(id(leg), []).append(order)
    legs = [leg for leg in margins.legs() if (leg.quantity or id(leg) in working) and is_due(leg)]
    # Short legs go first, so that none is left without its hedge.
    for leg in sorted(legs, key=lambda leg: leg.quantity > 0):
        # An open order could fill as well, and the two together would reverse the position.
        for order in working.get(id(leg), ()):
            if order.exchange_filled >= order.quantity:
                continue  # only its trades are awaited, and a cancel would fail again and again
            if not order.key.startswith(OWN_KEY_PREFIX) or _is_left_behind(books, order):
                cancel(books, router, order)
        if id(leg) not in working:
            _close(books, router, account, cause, leg)
    return bool(legs)


def is_under_way(account: Account, cause: str, today: date) -> bool:
    """Its orders are seen through, even if the cause has passed."""
    prefix = _key_prefix(today, cause)
    return any(order.held_quantity and order.key.startswith(prefix) for order in account.orders.values())


def _key_prefix(today: date | None, cause: str) -> str:
    return f"{OWN_KEY_PREFIX}{today}:{cause}:"


def _is_left_behind(books: Books, order: Order) -> bool:
    return order.state is State.OPEN and order.is_left_behind(books.last_price(order.token))


def _close(books: Books, router: Router, account: Account, cause: str, leg: Leg) -> None:
    """One round of orders. Another follows, after a pause, only if this one ends with some of the position left."""
    terms = _where_to_close(books, router, account, leg)
    quote = prices.within_loaded_band(terms, books.quote(terms.contract.token)) if terms else None
    if terms is None or quote is None or not quote.last_price:
        return
    stem = f"{_key_prefix(books.trading_date, cause)}{terms.isin or ':'.join(terms.name)}:{leg.product}"
    rounds, last_round_us = 0, 0
    while key := account.keys.get(f"{stem}:{rounds}:0"):
        rounds, last_round_us = rounds + 1, key.expires_us - KEY_LIFETIME_S * SECOND_US
    if books.now_us < last_round_us + min(2**rounds, MAX_PAUSE_S) * SECOND_US:
        return

    contract, side, total = terms.contract, Side.SELL if leg.quantity > 0 else Side.BUY, abs(leg.quantity)
    priced, most = checks.price(contract, side, Pricing(protection_bp=AUTOMATIC), quote), terms.largest_order or total
    for number, done in enumerate(range(0, total, most)):
        order = Order(
            0,
            account.client_id,
            0,
            False,
            f"{stem}:{rounds}:{number}",
            Variety.REGULAR,
            contract.exchange,
            contract.symbol,
            contract.token,
            side,
            leg.product,
            Validity.DAY,
            TAG,
            books.market_us,
            min(most, total - done),
            *priced,
            requested_us=books.now_us,
            placed_by=books.origin.actor,
        )
        books.enrol(account, order)
        books.remember(account, order.key, KEY_LIFETIME_S, order_id=order.order_id)
        router.submit(order, Event.PLACED, State.VALIDATED, Lane.EXIT)


def _where_to_close(books: Books, router: Router, account: Account, leg: Leg) -> Terms | None:
    """A share goes to the exchange that has most of the position, of those that are open and where it was traded."""
    reachable, portfolio = router.lines.reachable_venues(), account.portfolio
    listings = {
        terms: position.quantity * leg.quantity
        for (exchange, symbol, product), position in portfolio.positions.items()
        if product is leg.product
        and exchange in reachable
        and books.phases.get(exchange) is Phase.OPEN
        and portfolio.margins.leg(terms := books.terms[exchange, symbol], product) is leg
    }
    return max(listings, key=listings.__getitem__, default=None)
