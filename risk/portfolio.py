"""An account's money: what the ledger holds, less what its unposted trades and open orders have taken."""

from collections import Counter
from collections.abc import Mapping
from datetime import date

from msgspec.structs import replace

from common.money import PAISE_PER_RUPEE, grouped, rupees_text
from common.sharing import shared_key
from ledger.balances import Balances
from ledger.tax_lots import cost_changes
from marketdata.venues import CASH_VENUES
from risk import obligations, valuation
from risk.allotments import Awaited, awaited, explained
from risk.carried import Carried, with_changes
from risk.day_trades import DayTrades, day_trades, same_day_rejection
from risk.delivery import DeliveryRequirement, Stage, buy_in, charges_allowance
from risk.last_prices import LastPrices
from risk.margin.account import Margins
from risk.margin.legs import NOTHING_WITHHELD, Leg, Withheld
from risk.margin.risk_parameters import MILLION, RiskParameters
from risk.money import Assets, Usage
from risk.positions import PARTS_PER_UNIT, Position, PositionKey
from risk.unbooked_actions import UnbookedAction
from risk.valuation import Valuation
from risk.vocabulary import BUY, CNC, MIS, MTF, Name, Product, RiskRejection, Side

# An account with so many times its exposure in free cash could lose all of that, and still pay for all of it.
SAFE_EXPOSURE_MULTIPLE = 2
_NOTHING_CARRIED = Carried()
_NOTHING_BOUGHT: Mapping[tuple[str, Product], tuple[int, int]] = {}


class Portfolio:
    """An account's funds and positions. Change it only through these methods, which keep checks constant-time.

    `margins` decides what is blocked, with shares netted by ISIN. `positions` are as the client sees them.
    """

    __slots__ = (
        "_actions",
        "_bought_earlier",
        "_due_overnight",
        "_has_gross",
        "_unpledged",
        "assets",
        "carried",
        "charges_paise",
        "closed_today",
        "is_unusual",
        "margins",
        "positions",
    )

    def __init__(self, assets: Assets) -> None:
        self.assets = assets
        self.carried = _NOTHING_CARRIED
        self.margins = Margins()
        self.positions: dict[PositionKey, Position] = {}
        self.charges_paise = 0  # estimated
        self.closed_today = obligations.NOTHING_CLOSED
        self.is_unusual = False  # it has met a contract that is near its delivery, or has no rates
        self._actions: tuple[UnbookedAction, ...] = ()  # that it has been adjusted for
        self._bought_earlier: Mapping[tuple[str, Product], tuple[int, int]] = _NOTHING_BOUGHT  # cost and margin rate
        self._due_overnight = 0  # for intraday shares that earlier days left open, beyond what `margins` blocks
        self._has_gross = False  # it has traded a listing that settles gross
        self._unpledged: Counter[str | Name] | None = None  # shares in the ledger, by ISIN and by listing

    def bring_forward(self, carried: Carried, params: Mapping[Name, RiskParameters], today: date | None) -> None:
        """Loads the positions and pledges carried from the last closed day. Call it before any trade is booked."""
        assets, self.carried = self.assets, carried
        assets.revision, assets.unposted_paise = carried.revision, carried.unposted.cash_paise
        assets.tax_lots = {share: lots for share, lots in carried.tax_lots.items() if lots[1:] or lots[0].funded}
        self.set_balances(assets.balances)
        for lot in carried.lots:
            its = params[lot.exchange, lot.symbol]
            position, unsettled = self.position(its, lot.product), lot.cost_paise
            position.carry(lot.quantity, lot.cost_paise)
            position.close, position.is_rebased = lot.mark or lot.close, lot.is_rebased
            if lot.product is not MTF:
                # The ledger has an option's premium, and a future's profit up to its mark.
                unsettled = abs(lot.quantity) * lot.mark * its.point_paise
                if lot.mark:
                    position.marked = (unsettled - lot.cost_paise) * (1 if lot.quantity > 0 else -1)
                else:
                    position.billed_parts, position.billed_cost = abs(lot.quantity) * PARTS_PER_UNIT, lot.cost_paise
            self.margins.carry(its, lot.product, lot.quantity, unsettled)
        for name, quantity in carried.pledged:
            self.pledge(name, quantity, params)
        self.begin_day(today, params)

    def copy(self, margins: Margins | None = None) -> "Portfolio":
        """Returns a copy to try changes on. It takes `margins`, if given, in place of a copy of its own."""
        copy = Portfolio(self.assets)
        for name in self.__slots__:
            setattr(copy, name, getattr(self, name))
        copy.assets = replace(self.assets, pledged=dict(self.assets.pledged), doubts=dict(self.assets.doubts))
        copy.positions = {key: replace(position) for key, position in self.positions.items()}
        copy.margins = margins or self.margins.repriced({})
        return copy

    def close(self, params: RiskParameters, product: Product, quantity: int, price: int) -> None:
        """Frees the margin of part of a position, negative if short. Open losses stay. Use it only on a copy."""
        margins, leg = self.margins, self.margins.leg(params, product)
        if product is CNC:
            margins.hold(params, product, Side.SELL, max(0, quantity), price)
        elif quantity * leg.quantity > 0:
            quantity = min(quantity, leg.quantity, key=abs)
            if params.contract.strike and quantity > 0:
                # A bought option gives back what it fetches, and not the premium that it blocked.
                margins.realised_paise -= max(0, leg.cost_of(quantity) - quantity * price * params.point_paise)
            margins.remove(params, product, quantity)

    def may_deliver(self) -> bool:
        """Returns whether its usage can depend on what has closed for the day."""
        return self.is_unusual or bool(self.positions and self._intraday_shares())

    def usage(self) -> Usage:
        margins = self.margins
        usage = Usage(margins.blocked_paise, margins.paid_paise, margins.realised_paise, self.charges_paise)
        if self.is_unusual:
            usage.expiring = obligations.expiring(margins, self.positions, self._in_hand, self.closed_today)
        if self.closed_today.venues or self._due_overnight:
            left = [leg for leg in self._intraday_shares() if leg.contract.exchange in self.closed_today.venues]
            self._leave_open(usage, left)
        return usage

    def usage_in_detail(self) -> Usage:
        usage = self.usage()
        usage.revision = self.assets.revision
        usage.span, usage.premium = self.margins.span_and_premium()
        return usage

    @property
    def available_paise(self) -> int:
        """The free cash, before anything that depends on a price."""
        margins = self.margins
        usage = Usage(margins.blocked_paise, margins.paid_paise, margins.realised_paise, self.charges_paise)
        return valuation.free_cash(self.assets, usage)

    @property
    def is_at_risk(self) -> bool:
        """Whether any loss could leave it short."""
        return self.available_paise < SAFE_EXPOSURE_MULTIPLE * self.margins.exposure_paise

    def value(self, prices: LastPrices) -> Valuation:
        return valuation.value(self.assets, self.usage(), self.positions.values(), prices)

    def value_before_delivery(self, prices: LastPrices) -> Valuation:
        """Values it as if the contracts that expire today, while they still trade, needed only their margin."""
        usage = self.usage()
        usage.expiring = tuple(
            replace(each, stage=Stage.COMING) if each.stage is Stage.TODAY else each for each in usage.expiring
        )
        return valuation.value(self.assets, usage, self.positions.values(), prices)

    def doubt(self, prices: LastPrices) -> RiskRejection | None:
        """Returns why the account can only close positions, if that is so."""
        return self.value(prices).close_only if self._may_be_in_doubt(prices) else None

    def _may_be_in_doubt(self, prices: LastPrices) -> bool:
        return bool(self.is_unusual or prices.is_stale or prices.unquoted or self.assets.doubts)

    def tokens(self) -> set[int]:
        """Returns the tokens whose prices the valuation needs."""
        held = {each.contract.token for each in self.positions.values() if each.quantity and each.product is not CNC}
        if self.is_unusual:
            held.update(leg.params.delivery.token for leg in self.margins.legs() if leg.params.delivery)
        return held

    def capital_paise(self) -> int:
        """Returns the funds that open losses are measured against, less the premium owed on carried short options."""
        billed = (each for each in self.positions.values() if each.billed_parts)
        written = max(0, sum(each.billed_value() * (1 if each.quantity < 0 else -1) for each in billed))
        usage = replace(self.usage(), expiring=(), undelivered=None)
        return max(0, valuation.backing(self.assets, usage) + usage.realised - written)

    def spare_paise(self, prices: LastPrices) -> int:
        """Returns the settled cash that is left once all that is open has been delivered. It may be below zero."""
        usage = self.usage()
        self._leave_open(usage, self._intraday_shares())
        unsettled = self._freed_by_sales() + self.assets.unsettled_paise
        return valuation.value(self.assets, usage, self.positions.values(), prices).cash_at_close - unsettled

    def withdrawable_paise(self, prices: LastPrices) -> int:
        """Returns the cash that can be withdrawn: no unsettled sale proceeds, and nothing while it is close-only."""
        return 0 if self.value(prices).close_only else max(0, self.spare_paise(prices))

    def closable(self, params: RiskParameters, product: Product, side: Side) -> int:
        """Returns how much more can be traded on this side and only reduce what the client has, given open orders."""
        leg = self.margins.leg(params, product)
        if side is BUY:
            return 0 if product is CNC else leg.closable(side)
        free = leg.closable(side) + self.unpledged(params) if product is CNC else leg.closable(side)
        if self.assets.allotments and product is MTF:
            free -= self.awaited(params.isin, params.name).funded
        return free - self.unsellable(params, product) if self._has_gross or params.settles_gross else free

    def unsellable(self, params: RiskParameters, product: Product) -> int:
        """Returns the shares bought today that cannot be sold in this listing, because it or theirs settles gross."""
        if product is MIS or not (self._has_gross or params.settles_gross):
            return 0
        return self._day_trades(params, product).unsellable(settles_gross=params.settles_gross)

    def pledgeable(self, params: RiskParameters) -> int:
        """Returns a listing's settled shares that are neither pledged, sold nor on offer. Sales take those first."""
        held = self.assets.balances.holdings
        settled = sum(each.quantity - each.t1 for each in held if (each.exchange, each.symbol) == params.name)
        settled -= self.awaited(params.isin, params.name).own
        trades, on_offer = self._day_trades(params, CNC), self.margins.leg(params, CNC).selling
        if not (self._has_gross or params.settles_gross):
            on_offer = max(0, on_offer - max(0, trades.netted))  # today's purchases can meet those
        unsold = self.unpledged(params) - trades.sold_earlier - trades.to_deliver - on_offer
        return max(0, min(settled - self.assets.pledged.get(params.name, 0), unsold - self._unsettled(params)))

    def unpledged(self, params: RiskParameters) -> int:
        """Returns the shares in the ledger that are neither pledged nor awaited."""
        held = self._count_unpledged()[params.isin or params.name]
        return held - self.awaited(params.isin, params.name).own if self.assets.allotments else held

    def awaited(self, isin: str, name: Name) -> Awaited:
        """Returns the shares from corporate actions that cannot be sold yet."""
        if not (allotments := self.assets.allotments):
            return Awaited()
        book, pledged = self.margins.groups.get((isin or ":".join(name), MTF)), self.assets.pledged
        listings = {
            name,
            *((each.exchange, each.symbol) for each in self.assets.balances.holdings if each.isin == isin != ""),
        }
        funded = book.legs[""].quantity if book else 0
        return awaited(allotments, isin, name, funded=funded, pledged=sum(pledged.get(each, 0) for each in listings))

    def try_hold(
        self,
        params: RiskParameters,
        product: Product,
        side: Side,
        quantity: int,
        price: int,
        charges: int,
        prices: LastPrices,
        replacing: tuple[int, int] | None = None,
    ) -> RiskRejection | None:
        """Checks and blocks in one step. `charges` is what the order adds to them. A true exit needs no funds."""
        if side is not BUY and (product is CNC or product is MTF):
            free = max(0, self.closable(params, product, side) + (replacing[0] if replacing else 0))
            if quantity > free and not (replacing and quantity <= replacing[0]):
                if (today := self.unsellable(params, product)) and quantity <= free + today:
                    return same_day_rejection(params, {"required": quantity, "available": free})
                too_few = insufficient_holdings(params, quantity, free)
                return explained(too_few, self.assets.allotments, params.isin, params.name)

        if params.delivery:
            self.is_unusual = True
        margins, assets, usage, before = self.margins, self.assets, self.usage(), None
        cash = valuation.free_cash(assets, usage)
        # Only an account that this order leaves at risk need be marked to market.
        is_well_funded = (
            not self.positions
            or cash - charges - quantity * params.notional(price) >= SAFE_EXPOSURE_MULTIPLE * margins.exposure_paise
        )
        if usage.undelivered or not is_well_funded or self._may_be_in_doubt(prices):
            before = valuation.value(assets, usage, self.positions.values(), prices)
            cash, usage = before.cash, before.usage
        spare = cash - charges
        if assets.collateral_paise:
            spare = spare_for(assets, usage, spare, params, product, side)
        doubt = before and before.close_only
        # A dearer price may need no more margin, and still costs more in charges.
        is_dearer = replacing and quantity == replacing[0] and charges > 0
        if is_dearer and spare < 0 and self.closable(params, product, side) < 0:
            return insufficient_funds(0, charges, spare + charges)
        required = margins.try_hold(params, product, side, quantity, price, -1 if doubt else spare, replacing)
        if required is not None:
            return close_only(doubt) if doubt else insufficient_funds(max(0, required), charges, spare + charges)
        self.charges_paise += charges
        may_deliver = self.is_unusual or usage.undelivered
        if before and may_deliver and (rejection := self._delivery_rejection(before, prices, charges)):
            self.charges_paise -= charges
            margins.hold(params, product, side, -quantity, price)
            if replacing:
                margins.hold(params, product, side, *replacing)
            return rejection
        return None

    def _delivery_rejection(self, before: Valuation, prices: LastPrices, charges: int) -> RiskRejection | None:
        """Rejects an order that has just been held, if the account cannot meet the delivery that it may cause."""
        after = self.value(prices)
        if before.close_only and after.leaves_shares_missing(before):
            return close_only(before.close_only)
        if after.delivery <= before.delivery or (after.cash >= 0 and not before.close_only):
            return None
        if before.close_only:
            return close_only(before.close_only)
        rejection = insufficient_funds(before.cash - after.cash - charges, charges, before.cash)
        is_for_futures = {bool(each.steps) for each in after.usage.expiring} == {True}
        purpose = "the futures that options may turn into" if is_for_futures else "shares to be delivered"
        note = f" {rupees_text(after.delivery - before.delivery)} of that is for {purpose}."
        return replace(rejection, message=rejection.message + note)

    def position(self, params: RiskParameters, product: Product) -> Position:
        key = (params.contract.exchange, params.contract.symbol, product)
        position = self.positions.get(key)
        if position is None:
            position = self.positions[shared_key(*key)] = Position(params.contract, product, params.point_paise)
            self._describe(position, params)
        return position

    def hold(self, params: RiskParameters, product: Product, side: Side, quantity: int, price: int) -> None:
        """Holds margin with no check. A negative quantity releases what was held at that price."""
        if params.delivery:
            self.is_unusual = True
        self.margins.hold(params, product, side, quantity, price)

    def book(
        self, params: RiskParameters, product: Product, side: Side, quantity: int, price: int, *, is_late: bool = False
    ) -> None:
        """Takes in a trade. One that `is_late` was made on an earlier day."""
        position = self.position(params, product)
        before = replace(self.margins.leg(params, CNC)) if product is CNC and self._may_be_unsettled(params) else None
        self.margins.book(params, product, side, quantity, price)
        position.book(side, quantity, price)
        if is_late:
            position.begin_day()
        elif before:
            self._withhold_unsettled(params, before, quantity, quantity * price * params.point_paise)

    def convert(self, params: RiskParameters, old: Product, new: Product, quantity: int, *, is_overnight: bool) -> None:
        """Moves part of a position, negative if it is short, at its average cost."""
        before = replace(self.margins.leg(params, CNC)) if self._may_be_unsettled(params) else None
        cost = self.margins.leg(params, old).cost_of(quantity)
        self.margins.convert(params, old, new, quantity)
        self.position(params, old).convert_to(self.position(params, new), quantity, is_overnight=is_overnight)
        if before and CNC in (old, new):
            self._withhold_unsettled(params, before, abs(quantity), cost)
        self.assets.at_close = ()

    def pledge(self, name: Name, quantity: int, params: Mapping[Name, RiskParameters]) -> None:
        """Pledges shares. A negative quantity releases."""
        pledged = self.assets.pledged
        pledged[name] = pledged.get(name, 0) + quantity
        if not pledged[name]:
            del pledged[name]
        self._unpledged = None
        self._value_collateral(params)

    def set_balances(self, balances: Balances) -> None:
        balances = self.carried.laid_over(balances)
        # The ledger has the average cost of a holding whose account has had no day closed since lots were first kept.
        if changes := cost_changes(balances.holdings, self.carried.tax_lots):
            balances = replace(balances, holdings=with_changes(balances.holdings, changes))
        self.assets.balances, self._unpledged = balances, None
        for action in self._actions:
            self._adjust_holdings(action)

    def reprice(self, changed: Mapping[Name, RiskParameters], params: Mapping[Name, RiskParameters]) -> None:
        """Applies new risk parameters. `params` has every contract, with those that have `changed` among them."""
        if any(leg.params.name in changed for leg in self.margins.legs()):
            self.margins = self.margins.repriced(params)
        self.is_unusual = any(leg.params.delivery for leg in self.margins.legs())
        for (exchange, symbol, _), position in self.positions.items():
            self._describe(position, params[exchange, symbol])
        self._value_collateral(params)

    def follow_action(self, action: UnbookedAction, params: Mapping[Name, RiskParameters]) -> None:
        """Adjusts everything from before the ex-date for a corporate action, once, unless it is booked already."""
        is_known = any((each.symbol, each.ex_date) == (action.symbol, action.ex_date) for each in self._actions)
        if is_known or (self.carried.day or date.min) >= action.eve:
            return
        self._actions += (action,)
        self.assets.allotments += tuple(action.allotments(self.assets, self.positions.values()))
        self.assets.tax_lots = action.tax_lots(self.carried.tax_lots | self.assets.tax_lots)
        self._adjust_holdings(action)
        for name, quantity in self.assets.pledged.items():
            if action.is_of(name[1], params[name].isin):
                self.assets.pledged[name] = action.rebase.shares(quantity)
        self._value_collateral(params)

        # An option's new name may be another's old one, so all leave before any comes back.
        legs = [
            replace(leg)
            for leg in self.margins.legs()
            if leg.quantity and action.touches(leg.contract, leg.params.isin)
        ]
        touched = [key for key, each in self.positions.items() if action.touches(each.contract, each.isin)]
        for leg in legs:
            self.margins.remove(leg.params, leg.product, leg.quantity)
            self._await(action)
        for leg in legs:
            new, its = action.position(leg), params[leg.contract.exchange, action.contract(leg.contract).symbol]
            self.margins.carry(its, leg.product, new.quantity, new.cost)
        for position in [action.position(self.positions.pop(key)) for key in touched]:
            its = params[position.contract.exchange, action.contract(position.contract).symbol]
            self.positions[*its.name, position.product] = position
            self._describe(position, its)

    def begin_day(self, today: date | None, params: Mapping[Name, RiskParameters]) -> None:
        assets, carried = self.assets, self.carried
        assets.locked_paise, assets.unsettled_paise = carried.withheld(today)
        assets.day, assets.closed_on = today, carried.day
        unbooked = (each for each in assets.allotments if not each.action_id)
        assets.allotments = tuple(
            each for each in (*carried.allotments, *unbooked) if (today or date.min) < (each.tradable_on or date.max)
        )
        assets.at_close = carried.at_close if today == carried.day else ()
        for position in self.positions.values():
            position.begin_day()
            position.is_settled = today == carried.day
        self.note_overnight(params)

    def note_overnight(self, params_by_name: Mapping[Name, RiskParameters]) -> None:
        """Carries intraday positions as a late end of day will, so that no trade of today can seem to close them.

        Call it when every trade of the earlier days is booked, and none of today's.
        """
        for leg in [each for each in self.margins.legs() if each.withheld.quantity]:
            self.margins.withhold(leg.params, NOTHING_WITHHELD)
        for leg in [replace(each) for each in self.margins.legs() if each.product is MIS and each.quantity]:
            params, carried = leg.params, leg.quantity
            if not params.contract.expiry:
                own = self.margins.leg(params, CNC).quantity
                missing = obligations.undeliverable(leg, self.unpledged(params) + own)
                self._due_overnight += buy_in(leg.cost_of(-missing)) + charges_allowance(leg.cost)
                self.margins.remove(params, MIS, -missing)
                carried += missing
            self.margins.convert(params, MIS, Product.NRML if params.contract.expiry else CNC, carried)
        bought = dict(self._bought_earlier)
        for leg in self.margins.legs():
            if leg.quantity > 0 and leg.product in (CNC, MTF):
                cost, _ = bought.get(key := (leg.params.group, leg.product), (0, 0))
                bought[key] = max(cost, leg.cost), leg.params.rate_of(MTF) if leg.product is MTF else MILLION
        self._bought_earlier = bought or _NOTHING_BOUGHT
        for (exchange, symbol, product), position in list(self.positions.items()):
            if product is MIS and position.quantity:
                new = Product.NRML if position.contract.expiry else CNC
                target = self.position(params_by_name[exchange, symbol], new)
                position.convert_to(target, position.quantity, is_overnight=True)
                position.begin_day()
                target.begin_day()

    def _leave_open(self, usage: Usage, intraday_shares: list[Leg]) -> None:
        """Counts these shares, and those that earlier days left open, as deliveries."""
        if intraday_shares or self._due_overnight:
            today, earlier = obligations.intraday_shares(intraday_shares, self._in_hand), self._due_overnight
            usage.undelivered = DeliveryRequirement(today.blocked + earlier, today.paid + earlier)
            usage.left_open = tuple(sorted(leg.params.isin or leg.contract.symbol for leg in intraday_shares))

    def _intraday_shares(self) -> list[Leg]:
        legs = self.margins.legs()
        return [leg for leg in legs if leg.product is MIS and leg.quantity and leg.contract.exchange in CASH_VENUES]

    def _in_hand(self, isin: str, name: Name) -> int:
        """Returns the shares that are neither pledged, sold nor on offer."""
        own = self.margins.groups.get((isin or ":".join(name), CNC))
        today = day_trades(self.positions.values(), isin or name, CNC).gross_bought if self._has_gross else 0
        held = self._count_unpledged()[isin or name] - self.awaited(isin, name).own
        return held + (own.legs[""].closable(Side.SELL) if own else 0) - today

    def _day_trades(self, params: RiskParameters, product: Product) -> DayTrades:
        return day_trades(self.positions.values(), params.isin or params.name, product)

    def _may_be_unsettled(self, params: RiskParameters) -> bool:
        """Returns whether some of the share was bought so lately that it may not have been delivered yet."""
        may_be_unbooked = self._has_gross or (params.group, CNC) in self._bought_earlier
        return may_be_unbooked or self.carried.awaits(params.group, self.assets.day)

    def _unsettled(self, params: RiskParameters) -> int:
        """Returns the shares in the ledger that have yet to be delivered."""
        if not self.carried.awaits(params.group, self.assets.day):
            return 0
        return sum(each.t1 for each in self.assets.balances.holdings if each.share == params.group)

    def _withhold_unsettled(self, params: RiskParameters, before: Leg, quantity: int, value_paise: int) -> None:
        """Withholds the credit for the unsettled part of a sale that has just been booked, or frees it on a buy-back.

        Settled shares are sold first. `before` is the share's delivery leg as it was.
        """
        today, old = self._day_trades(params, CNC), before.withheld
        settled = max(0, self.unpledged(params) - today.sold_earlier - self._unsettled(params))
        sold, leg = max(0, today.to_deliver - settled), self.margins.leg(params, CNC)
        if leg.quantity > before.quantity:
            if sold < old.quantity:
                self.margins.withhold(params, old.part(sold))
        elif (more := min(quantity, sold - old.quantity)) > 0:
            # Some may close a purchase that the ledger has yet to take, and so free its cost and realise the rest.
            closing = more - min(more, max(0, -leg.quantity))
            proceeds, cost = value_paise * closing // quantity, before.cost * closing // max(1, before.quantity)
            credit = cost + (value_paise * more // quantity - proceeds) * params.sale_credit // MILLION
            self.margins.withhold(
                params, Withheld(old.quantity + more, old.credit_paise + credit, old.realised_paise + proceeds - cost)
            )

    def _count_unpledged(self) -> Counter[str | Name]:
        if self._unpledged is None:
            self._unpledged = Counter()
            for holding in self.assets.balances.holdings:
                name = (holding.exchange, holding.symbol)
                self._unpledged.update(
                    dict.fromkeys((name, holding.isin), holding.quantity - self.assets.pledged.get(name, 0))
                )
        return self._unpledged

    def _adjust_holdings(self, action: UnbookedAction) -> None:
        balances, self._unpledged = self.assets.balances, None
        if (holdings := [*map(action.holding, balances.holdings)]) != balances.holdings:
            self.assets.balances = replace(balances, holdings=holdings)
        if any(action.is_of(each.symbol, each.isin) for each in holdings) and not action.rebase.dividend:
            self._await(action)

    def _await(self, action: UnbookedAction) -> None:
        message = f"{action.description}, and the end of day has yet to book it."
        self.assets.doubts["CORPORATE_ACTION_PENDING"] = message

    def _describe(self, position: Position, params: RiskParameters) -> None:
        position.contract, position.isin = params.contract, params.isin
        position.span_value = params.risk.option_value if params.risk else 0
        position.mtf_rate = params.rate_of(MTF) if position.product is MTF else 0
        position.lacks_rates, position.has_expired = bool(params.refusal), params.has_expired
        position.is_doubtful = position.product is not CNC and (position.lacks_rates or position.has_expired)
        position.is_delivered = params.delivery is not None
        position.settles_gross = params.settles_gross
        self._has_gross |= params.settles_gross
        self.is_unusual |= position.is_doubtful or position.is_delivered

    def _freed_by_sales(self) -> int:
        """Returns what sales of shares have added to the funds, though their proceeds have yet to come.

        That includes the funds that the shares blocked overnight: on MTF, or for a purchase that is not yet booked.
        """
        groups, freed = self.margins.groups, 0
        for key in {*self._bought_earlier, *(key for key in groups if key[1] is CNC)}:
            (cost, rate), book = self._bought_earlier.get(key, (0, MILLION)), groups.get(key)
            leg = book and book.legs[""]
            if not (book and leg):
                kept = 0
            elif leg.product is CNC:
                kept = book.blocked - leg.buying_value
            else:
                kept = leg.cost if leg.quantity > 0 else 0
            freed += max(0, cost - kept) * rate
        return freed // MILLION

    def _value_collateral(self, params: Mapping[Name, RiskParameters]) -> None:
        assets = self.assets
        worth = {name: params[name].collateral_paise(count) for name, count in assets.pledged.items()}
        assets.collateral_paise = sum(worth.values())
        assets.cash_collateral_paise = sum(paise for name, paise in worth.items() if params[name].is_cash_equivalent)
        assets.collateral_share = min(MILLION, max((params[n].collateral_share for n in assets.pledged), default=0))
        assets.doubts.pop("NO_RATES", None)
        for name in assets.pledged:
            # With no rates at all a pledge counts for nothing, which is safe. An old haircut may be too small.
            if params[name].refusal and params[name].rates_date and worth[name]:
                assets.doubts["NO_RATES"] = f"{params[name].refusal} What its pledge is worth is not known."


def spare_for(assets: Assets, usage: Usage, cash: int, params: RiskParameters, product: Product, side: Side) -> int:
    """Returns the most that an order can block with that free cash. Collateral cannot pay a delivery or a premium."""
    is_price = product is CNC or (side is BUY and params.contract.strike > 0)
    return cash if is_price else valuation.free_margin(assets, usage, cash)


def close_only(doubt: RiskRejection) -> RiskRejection:
    """Returns the rejection for a request for more risk, or for money, while the account cannot be valued."""
    return RiskRejection(doubt.code, f"{doubt.message} For now this account can only close positions.")


def insufficient_holdings(params: RiskParameters, required: int, available: int) -> RiskRejection:
    return RiskRejection(
        "INSUFFICIENT_HOLDINGS",
        f"Insufficient holdings of {params.contract.symbol}: "
        f"needs {grouped(required)}, available {grouped(available)}.",
        {"required": required, "available": available},
    )


def insufficient_funds(required: int, charges: int, available: int) -> RiskRejection:
    needs = rupees_text(required) + (f" and {rupees_text(charges)} in charges" if charges > 0 else "")
    figures = {"required": required, "charges": max(0, charges), "available": available}
    return RiskRejection(
        "INSUFFICIENT_FUNDS",
        f"Insufficient funds: needs {needs}, available {rupees_text(available)}.",
        {name: paise / PAISE_PER_RUPEE for name, paise in figures.items()},
    )
