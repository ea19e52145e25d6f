"""Pre-trade checks. A malformed request is refused with no order; an order that fails a risk check is rejected."""

from common.clock import timestamp_text
from common.money import grouped
from marketdata.feed.packets import Quote
from marketdata.venues import Phase
from orders.model import varieties
from orders.model.account import Account
from orders.model.pricing import price_again, tradable
from orders.model.records import Check, Order, Variety
from orders.model.states import State
from risk import limits, prices
from risk.margin.terms import Terms
from risk.terms import BUY, CNC, MIS, Objection, Product, Side
from risk.valuation import PRICES_STALE
from rms.engine import guards
from rms.engine.books import Books

_AMO, _CLOSED, _HALTED = Variety.AMO, Phase.CLOSED, Phase.HALTED
# As plain numbers, which are far quicker to combine.
TERMS, MARKET, LIMITS, FUNDS, RATE = map(int, Check)
ALL = sum(map(int, Check))


def terms_of(books: Books, exchange: str, symbol: str) -> Terms:
    return books.terms[tradable(books.contracts, exchange, symbol)]


def hold(
    books: Books, account: Account, terms: Terms, order: Order, quote: Quote | None, *, is_exit: bool
) -> Objection | None:
    """Checks an order that holds nothing yet, notes what it passed, and blocks its margin."""
    passed = order.checks & RATE | TERMS
    if order.variety is _AMO and order.state is State.RECEIVED:
        objection = quote = None  # tomorrow's band is not known yet
    else:
        if order.auction_number:
            quote = None  # an auction has a price range of its own, which the exchange checks
        objection = objection_from_market(books, order.exchange, order.price, quote)
        if order.trigger and not objection:
            objection = prices.objection_to_price(order.trigger, quote)
        passed |= 0 if objection else MARKET
    if not (objection := objection or objection_from_limits(books, account, terms, order, quote, is_exit=is_exit)):
        objection = account.try_hold(order, terms, order.quantity, order.worst_price, books.prices)
        passed |= LIMITS if objection else LIMITS | FUNDS
    order.checks = passed
    return objection


def quote_for(books: Books, terms: Terms, *, is_exit: bool = False) -> Quote | None:
    """Returns the quote to price an order from. An exit may fall back on the last stored price."""
    quote = (books.prices.quote if is_exit else books.quote)(terms.contract.token)
    return prices.within_loaded_band(terms, quote) if terms.band_percent else quote


def hold_afresh(books: Books, account: Account, terms: Terms, order: Order) -> Objection | None:
    """Reprices, checks and holds a delayed order, since prices, bands, funds and authorisations may have changed."""
    is_exit = order.quantity <= account.portfolio.closable(terms, order.product, order.side)
    quote, order.checks = quote_for(books, terms, is_exit=is_exit), order.checks & RATE
    price_again(terms.contract, order, quote)
    objection = lack_of_authority(account, terms, order.product, order.side, order.quantity)
    return objection or hold(books, account, terms, order, quote, is_exit=is_exit)


def objection_to_exit(books: Books, account: Account, terms: Terms, order: Order, displaced: int) -> Objection | None:
    """Returns why an exit would be rejected even after `displaced` of the position's other orders were cancelled."""
    quote = quote_for(books, terms, is_exit=True)
    objection = None if order.protection_bp else prices.objection_to_price(order.price, quote)
    objection = objection or lack_of_authority(account, terms, order.product, order.side, order.quantity - displaced)
    return objection or _any_order_rejection(account, terms, order, quote)


def lack_of_authority(account: Account, terms: Terms, product: Product, side: Side, quantity: int) -> Objection | None:
    """Checks depository authorisation to sell `quantity` more. Shares bought today are not there yet, so need none."""
    if not account.profile.needs_authorisation or product is not CNC or side is BUY:
        return None
    portfolio = account.portfolio
    free = max(0, portfolio.assets.authorised.get(terms.isin, 0) + portfolio.margins.leg(terms, CNC).closable(side))
    # What is not held cannot be authorised, and is refused for want of holdings.
    quantity = min(quantity, portfolio.closable(terms, CNC, side))
    if quantity <= free:
        return None
    return Objection(
        "NEEDS_AUTHORISATION",
        f"{grouped(quantity - free)} quantity of {terms.contract.symbol} needs authorisation at depository.",
        {"isin": terms.isin, "quantity": quantity - free},
    )


def objection_from_market(books: Books, venue: str, limit: int, quote: Quote | None) -> Objection | None:
    phase = books.phases.get(venue)
    if phase is _CLOSED:
        return Objection("MARKET_CLOSED", f"{venue} is closed right now. Place an after-market order (AMO) instead.")
    if phase is _HALTED:
        return Objection("MARKET_HALTED", f"{venue} has halted trading. Open orders can still be cancelled.")
    return prices.objection_to_price(limit, quote)


def objection_to_opening(
    books: Books,
    account: Account,
    terms: Terms,
    product: Product,
    *,
    is_for_today: bool = True,
    is_at_market: bool = False,
) -> Objection | None:
    if account.is_killed:
        return Objection("KILL_SWITCH", "Your kill switch is on, so positions can only be closed.")
    if books.broker_close_only:
        return books.broker_close_only
    # Only a limit order for delivery costs the same whatever the price has done.
    if books.prices.is_stale and (product is not CNC or is_at_market):
        return Objection(PRICES_STALE.code, f"{PRICES_STALE.message} Positions can be closed.")
    venue = terms.contract.exchange
    if product is MIS and is_for_today and books.is_past_cut_off(venue):
        time = timestamp_text(books.cut_offs[venue])[11:16]
        return Objection("INTRADAY_CUT_OFF", f"No intraday position can be opened on {venue} after {time}.")
    return limits.objection_to_opening(account.profile, terms, product)


def objection_from_limits(
    books: Books, account: Account, terms: Terms, order: Order, quote: Quote | None, *, is_exit: bool
) -> Objection | None:
    """Checks the risk limits for the order as it would be. What it holds already is not counted twice."""
    profile, product = account.profile, order.product
    objection = _any_order_rejection(account, terms, order, quote)
    if not (objection or is_exit or order.reduce_only):
        is_for_today = order.variety is not _AMO or books.phases.get(order.exchange, Phase.CLOSED) is not Phase.CLOSED
        objection = objection_to_opening(
            books, account, terms, product, is_for_today=is_for_today, is_at_market=order.protection_bp > 0
        )
    if not objection and (account.guards or order.reduce_only or order.stop):
        objection = guards.objection_to_order(books, account, terms, order, is_exit=is_exit)
    if objection or is_exit:
        return objection

    margins = account.portfolio.margins
    extra = (order.quantity - order.filled_quantity) * terms.notional(order.worst_price)
    if order.held_quantity:
        extra -= order.held_quantity * terms.notional(order.held_price)
    value, in_all = order.quantity * order.price * terms.point_paise, margins.exposure_paise + extra
    return limits.objection_to_size(
        profile.limits, value, margins.exposure_to(terms) + extra, 0 if product is CNC else in_all
    )


def _any_order_rejection(account: Account, terms: Terms, order: Order, quote: Quote | None) -> Objection | None:
    objection = limits.objection_to_any(account.profile, terms, order.quantity)
    if objection or quote is None or order.protection_bp:
        return objection
    if order.is_waiting:
        quote = varieties.quote_at(order.token, order.trigger, quote)
    return limits.objection_to_slip(account.profile.limits, terms, order.side, order.price, quote)
