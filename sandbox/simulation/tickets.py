"""What the simulated clients ask for."""

from random import Random

from orders.commands import AUTOMATIC, Action, Cancel, CancelAll, ExitAll, Modify, Place, Pricing
from orders.records import Order, Validity, Variety
from risk.terms import Product, Side
from sandbox.simulation.venue import PRICE, SHARE

MARKET = Pricing(protection_bp=AUTOMATIC)


def action(chance: Random, live: list[Order], *, with_ttl: bool) -> Action:
    luck = chance.random()
    if luck > 0.96:
        return CancelAll() if luck > 0.98 else ExitAll()
    if not live or luck > 0.4:
        return _place(chance, with_ttl)
    order = chance.choice(live)
    if luck < 0.17:
        return Cancel(order.order_id)
    if order.is_protecting:
        return Modify(order.order_id, trigger=_beyond(chance, order.side))
    if luck < 0.24:
        return Modify(order.order_id, None, MARKET, trigger=_beyond(chance, order.side), is_stop=True)
    return Modify(order.order_id, chance.choice([None, 5, 25]), _limit(chance), is_stop=False)


def _place(chance: Random, with_ttl: bool) -> Place:
    side, product = chance.choice(list(Side)), chance.choice([Product.CNC, Product.CNC, Product.MIS])
    validity = Validity.IOC if chance.random() < 0.15 else Validity.DAY
    pricing = MARKET if chance.random() < 0.1 else _limit(chance)
    place = Place(SHARE.exchange, SHARE.symbol, side, product, validity, chance.randint(1, 20), pricing)
    if with_ttl and chance.random() < 0.3:
        place.validity, place.ttl_minutes = Validity.TTL, 1
    match chance.randrange(12):
        case 0:
            place.trigger = _beyond(chance, side)
            place.pricing = chance.choice([MARKET, Pricing(place.trigger)])
        case 1 | 2:
            place.variety, place.product = Variety.COVER, Product.MIS
            place.trigger = _beyond(chance, Side.SELL if side is Side.BUY else Side.BUY)
        case 3:
            place.variety, place.legs = Variety.ICEBERG, chance.randint(2, 4)
        case 4 | 5:
            place.product, place.reduce_only, place.quantity = Product.MIS, True, chance.randint(1, 6)
        case 6:
            place.disclosed = max(1, place.quantity // 3)
    return place


def _limit(chance: Random) -> Pricing:
    return Pricing(_ticks_away(chance.randint(-3, 3)))


def _beyond(chance: Random, side: Side) -> int:
    """A trigger for a stop on that side, which the day's trades may or may not reach."""
    return _ticks_away(chance.randint(2, 5) * (1 if side is Side.BUY else -1))


def _ticks_away(ticks: int) -> int:
    return (PRICE + SHARE.tick * ticks) * 100
