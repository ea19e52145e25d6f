"""The checks on an order's terms. A malformed order is refused; one that risk objects to is rejected."""

from typing import NamedTuple

from common.money import decimal_text
from common.venues import CASH_VENUES, Phase, is_index, price_scale
from common.wire.feed import Quote
from marketdata.contracts import Contract
from orders.commands import AUTOMATIC, REQUEST_SCALE, Place, Pricing
from orders.rms.core.books import Books
from orders.rms.core.refusal import RefusalError
from risk import prices
from risk.terms import Objection, Product, Side


class Priced(NamedTuple):
    limit: int  # to send
    worst_price: int  # to hold margin at
    protection_bp: int  # that gave the limit, if any did


def tradable(books: Books, place: Place) -> Contract:
    contract = books.contracts.get((place.exchange, place.symbol))
    if contract is None:
        raise RefusalError("UNKNOWN_INSTRUMENT", f"`tradingsymbol` {place.symbol} is not listed on {place.exchange}.")
    if is_index(contract.token) or not contract.tick or not contract.lot_size:
        raise RefusalError("NOT_TRADABLE", f"`tradingsymbol` {place.symbol} cannot be traded.")
    carried = Product.CNC if place.exchange in CASH_VENUES else Product.NRML
    if place.product is not carried and place.product is not Product.MIS:
        raise RefusalError("INVALID_FIELD", f"`product` must be {carried} or MIS on {place.exchange}.")
    return contract


def check_lot(contract: Contract, quantity: int) -> None:
    if quantity % contract.lot_size:
        raise RefusalError("OFF_LOT", f"`quantity` must be a multiple of the lot size, {contract.lot_size}.")


def price(contract: Contract, side: Side, pricing: Pricing, quote: Quote | None) -> Priced:
    if pricing.limit:
        scale = price_scale(contract.token)
        if pricing.limit % (contract.tick * REQUEST_SCALE // scale):
            tick = decimal_text(contract.tick, scale)
            raise RefusalError("OFF_TICK", f"`price` must be a multiple of the tick size, {tick}.")
        limit = pricing.limit * scale // REQUEST_SCALE
        return Priced(limit, prices.worst_price(side, limit, quote), 0)

    if quote is None or not quote.last_price:
        raise RefusalError("NO_PRICE", "`order_type` MARKET needs a last price, and there is none. Use LIMIT.")
    protection_bp = pricing.protection_bp
    if protection_bp == AUTOMATIC:
        protection_bp = prices.automatic_protection_bp(contract)
    # The hold covers a fill anywhere in the collar, which for a sale reaches above its limit.
    top_of_collar = prices.collar(contract, Side.BUY, quote, protection_bp)
    limit = prices.collar(contract, side, quote, protection_bp)
    return Priced(limit, prices.worst_price(side, max(limit, top_of_collar), quote), protection_bp)


def objection_from_market(books: Books, venue: str, limit: int, quote: Quote | None) -> Objection | None:
    phase = books.phases.get(venue)
    if phase is Phase.CLOSED:
        return Objection("MARKET_CLOSED", f"{venue} is closed right now. Place an after-market order (AMO) instead.")
    if phase is Phase.HALTED:
        return Objection("MARKET_HALTED", f"{venue} has halted trading. Open orders can still be cancelled.")
    return prices.objection_to_price(limit, quote)
