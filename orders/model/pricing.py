"""Checks an order's instrument, product, lot and tick, and works out the prices to send and to hold it at."""

from collections.abc import Mapping
from typing import NamedTuple

from common.money import decimal_text
from marketdata.contracts import Contract
from marketdata.feed.packets import Quote
from marketdata.venues import is_index, price_scale
from orders.model import varieties
from orders.model.commands import AUTOMATIC, REQUEST_SCALE, Pricing
from orders.model.records import Order
from orders.model.refusal import RefusalError
from risk import prices
from risk.margin.risk_parameters import RiskParameters
from risk.vocabulary import Name, Product, Side, products_on


class Priced(NamedTuple):
    limit: int  # to send
    worst_price: int  # to hold margin at
    protection_bp: int  # that gave the limit, if any did


def tradable(listed: Mapping[Name, Contract], exchange: str, symbol: str) -> Name:
    contract = listed.get(name := (exchange, symbol))
    if contract is None:
        raise RefusalError("UNKNOWN_INSTRUMENT", f"`tradingsymbol` {symbol} is not listed on {exchange}.")
    if is_index(contract.token) or not contract.tick or not contract.lot_size:
        raise RefusalError("NOT_TRADABLE", f"`tradingsymbol` {symbol} cannot be traded.")
    return name


def check_product(exchange: str, product: Product, field: str = "product") -> None:
    if product not in (allowed := products_on(exchange)):
        raise RefusalError("INVALID_FIELD", f"`{field}` must be {' or '.join(allowed)} on {exchange}.")


def check_lot(params: RiskParameters, quantity: int) -> None:
    if quantity % (lot_size := params.lot_size or params.contract.lot_size):
        raise RefusalError("OFF_LOT", f"`quantity` must be a multiple of the lot size, {lot_size}.")


def points(contract: Contract, requested: int, field: str) -> int:
    scale = price_scale(contract.token)
    if requested % (contract.tick * REQUEST_SCALE // scale):
        tick = decimal_text(contract.tick, scale)
        raise RefusalError("OFF_TICK", f"`{field}` must be a multiple of the tick size, {tick}.")
    return requested * scale // REQUEST_SCALE


def price(contract: Contract, side: Side, pricing: Pricing, quote: Quote | None) -> Priced:
    if pricing.limit:
        limit = points(contract, pricing.limit, "price")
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


def price_when_triggered(contract: Contract, side: Side, pricing: Pricing, trigger: int, quote: Quote | None) -> Priced:
    """Prices an order as if the market were at its trigger. With no trigger it is the same as `price`."""
    return price(contract, side, pricing, varieties.quote_at(contract.token, trigger, quote) if trigger else quote)


def price_again(contract: Contract, order: Order, quote: Quote | None) -> None:
    """Reprices an order that is sent some time after it was asked for. A market order's collar follows the market."""
    if order.is_waiting:
        quote = varieties.quote_at(order.token, order.trigger, quote)
    if order.protection_bp and quote is not None and quote.last_price:
        pricing = Pricing(protection_bp=order.protection_bp)
        order.price, order.worst_price, _ = price(contract, order.side, pricing, quote)
    else:
        order.worst_price = prices.worst_price(order.side, order.price, quote)
