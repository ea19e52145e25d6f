"""Generates the simulated clients' random requests."""

from random import Random

from marketdata.contracts import Contract
from orders.model import commands
from orders.model.commands import AUTOMATIC, Action, Basket, Cancel, Convert, Modify, Place, Pricing, Scope
from orders.model.records import Order, Validity, Variety
from risk.vocabulary import Product, Side
from sandbox.simulation.market import SHARES, STOCK, Market
from sandbox.simulation.oracle.facts import Account

MARKET = Pricing(protection_bp=AUTOMATIC)
TAGS = ("", "", "one", "two")
EVERYTHING = 10**12  # paise. The refusal says how much can be withdrawn


class RequestGenerator:
    def __init__(self, chance: Random, market: Market) -> None:
        self.with_ttl = False
        self._chance, self._market = chance, market

    def small(self, live: list[Order]) -> Action:
        """A small order of any variety, or a change to one, near the last price so that clients trade together."""
        chance, share = self._chance, SHARES[STOCK]
        luck = chance.random()
        if luck > 0.96:
            return commands.CancelAll() if luck > 0.98 else commands.ExitAll()
        if live and luck < 0.4:
            return self._change(chance.choice(live))
        product = chance.choice([Product.CNC, Product.CNC, Product.MIS])
        pricing = MARKET if chance.random() < 0.1 else self._limit(share)
        return self._varied(self._order(share, chance.choice(list(Side)), product, chance.randint(1, 20), pricing))

    def large(self, name: str, account: Account, live: list[Order], *, is_closed: bool) -> Action:
        """Any kind of request on that underlying, often for more than the client can afford."""
        chance = self._chance
        held = [
            (self._market.contracts[token], Product(product), quantity)
            for (token, product), position in account.positions.items()
            if (quantity := position.quantity + (account.holdings[token] if product == "CNC" else 0))
        ]
        held += [(SHARES[each.name], Product.CNC, n) for each in SHARES.values() if (n := account.holdings[each.token])]
        weights = {"open": 30, "spread": 14, "withdraw": 30 if is_closed else 9, "pledge": 4, "kill": 1, "sweep": 5}
        weights |= {"close": 14, "convert": 4} if held else {}
        weights |= {"change": 8} if live else {}
        action: Action
        match chance.choices(list(weights), list(weights.values()))[0]:
            case "open":
                action = self._opening(name)
            case "spread":
                action = self._spread(name)
            case "close":
                action = self._closing(*chance.choice(held))
            case "change":
                return self._change(chance.choice(live))
            case "convert":
                return self._conversion(*chance.choice(held))
            case "withdraw":
                return commands.Withdraw(EVERYTHING, 1)
            case "pledge":
                share = chance.choice(list(SHARES.values()))
                quantity = chance.choice([account.holdings[share.token], 50, -account.pledged[share.token]])
                return commands.Pledge(share.exchange, share.symbol, quantity or 10)
            case "kill":
                return commands.KillSwitch(is_on=True)
            case _:
                scope = self._scope(name)
                return commands.CancelAll(scope) if chance.random() < 0.3 else commands.ExitAll(scope)
        for place in places_of(action) if is_closed else ():
            if place.variety is Variety.REGULAR and place.validity is Validity.DAY:
                place.variety = Variety.AMO
        return action

    def _order(self, contract: Contract, side: Side, product: Product, quantity: int, pricing: Pricing) -> Place:
        tag = self._chance.choice(TAGS)
        return Place(contract.exchange, contract.symbol, side, product, Validity.DAY, quantity, pricing, tag)

    def _opening(self, name: str) -> Place:
        chance = self._chance
        contract, side = chance.choice(self._market.listed(name)), chance.choice([Side.BUY, Side.BUY, Side.SELL])
        if name in SHARES and chance.random() < 0.25:
            contract = SHARES[name]
        if contract.expiry:
            product = chance.choice([Product.NRML, Product.NRML, Product.MIS])
            quantity = contract.lot_size * chance.choice([1, 2, 4, 16])
        else:
            product = chance.choice([Product.CNC, Product.MIS, Product.MTF, Product.MTF])
            quantity = chance.choice([1, 4, 16]) * 10**7 // self._market.prices[contract.token] + 1
        place = self._order(contract, side, product, quantity, self._pricing(contract))
        place.autoslice = chance.random() < 0.8
        return self._varied(place) if chance.random() < 0.25 else place

    def _spread(self, name: str) -> Action:
        chance = self._chance
        contracts = [each for each in self._market.listed(name) if each.expiry]
        kind = chance.choice(["FUT", "CE", "CE", ""])
        alike = [each for each in contracts if each.instrument_type == kind]
        choices = alike if len(alike) > 1 else contracts
        if len(choices) < 2:
            return self._opening(name)
        legs = chance.sample(choices, min(len(choices), 2 if kind else chance.randint(2, 4)))
        product, lots = chance.choice([Product.NRML, Product.MIS]), chance.choice([1, 2, 8])
        return Basket(
            tuple(
                self._order(leg, list(Side)[number % 2], product, lots * leg.lot_size, self._pricing(leg))
                for number, leg in enumerate(legs)
            )
        )

    def _closing(self, contract: Contract, product: Product, held: int) -> Action:
        chance, side = self._chance, Side.SELL if held > 0 else Side.BUY
        lots = max(1, abs(held) // contract.lot_size)
        quantity = contract.lot_size * chance.choice([lots, lots, chance.randint(1, lots), lots * 5])
        place = self._order(contract, side, product, quantity, self._pricing(contract))
        place.autoslice, luck = True, chance.random()
        if luck < 0.2:
            place.trigger, place.pricing = self._beyond(contract, side), MARKET
        place.reduce_only = luck > 0.5
        return commands.Exit(place) if luck > 0.7 else place

    def _conversion(self, contract: Contract, old: Product, held: int) -> Convert:
        chance = self._chance
        products = [Product.NRML, Product.MIS] if contract.expiry else [Product.CNC, Product.MIS, Product.MTF]
        new, side = chance.choice([each for each in products if each is not old]), list(Side)[held < 0]
        quantity = contract.lot_size * chance.randint(1, max(1, abs(held) // contract.lot_size))
        return Convert(contract.exchange, contract.symbol, side, chance.random() < 0.4, quantity, old, new)

    def _scope(self, name: str) -> Scope:
        contract = self._chance.choice(self._market.listed(name))
        by_name = Scope(contract.exchange, contract.symbol)
        filtered = Scope(exchange=contract.exchange), by_name, Scope(product="MIS"), Scope(tag="one")
        return self._chance.choice([Scope(), Scope(), *filtered])

    def _change(self, order: Order) -> Action:
        chance, contract = self._chance, self._market.contracts[order.token]
        luck = chance.random()
        if luck < 0.42:
            return Cancel(order.order_id)
        if order.is_protecting:
            return Modify(order.order_id, trigger=self._beyond(contract, order.side))
        if luck < 0.6:
            return Modify(order.order_id, None, MARKET, trigger=self._beyond(contract, order.side), is_stop=True)
        quantity = chance.choice([None, 5 * contract.lot_size, 2 * order.quantity])
        return Modify(order.order_id, quantity, self._limit(contract), is_stop=False)

    def _varied(self, place: Place) -> Place:
        chance, contract = self._chance, self._market.known[place.exchange, place.symbol]
        if chance.random() < 0.15:
            place.validity = Validity.IOC
        if self.with_ttl and chance.random() < 0.3:
            place.validity, place.ttl_minutes = Validity.TTL, 1
        match chance.randrange(12):
            case 0:
                place.trigger = self._beyond(contract, place.side)
                place.pricing = chance.choice([MARKET, Pricing(place.trigger)])
            case 1 | 2:
                place.variety, place.product, place.autoslice = Variety.COVER, Product.MIS, False
                place.trigger = self._beyond(contract, Side.SELL if place.side is Side.BUY else Side.BUY)
            case 3:
                place.variety, place.legs, place.autoslice = Variety.ICEBERG, chance.randint(2, 4), False
            case 4 | 5:
                place.product, place.reduce_only = Product.MIS, True
                place.quantity = contract.lot_size * chance.randint(1, 6)
            case 6 if not contract.expiry:
                place.disclosed = max(1, place.quantity // 3)
        return place

    def _pricing(self, contract: Contract) -> Pricing:
        return MARKET if self._chance.random() < 0.5 else self._limit(contract)

    def _limit(self, contract: Contract) -> Pricing:
        return Pricing(self._ticks_away(contract, self._chance.randint(-3, 3)))

    def _beyond(self, contract: Contract, side: Side) -> int:
        """A trigger for a stop on that side, which the day's trades may or may not reach."""
        return self._ticks_away(contract, self._chance.randint(2, 5) * (1 if side is Side.BUY else -1))

    def _ticks_away(self, contract: Contract, ticks: int) -> int:
        return max(contract.tick, self._market.prices[contract.token] + contract.tick * ticks) * 100


def places_of(action: Action) -> tuple[Place, ...]:
    if isinstance(action, Basket):
        return action.places
    return (action.place,) if isinstance(action, commands.Exit) else (action,) if isinstance(action, Place) else ()
