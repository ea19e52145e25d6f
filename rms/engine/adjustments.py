"""Handles account requests other than orders: conversions, pledges, withdrawals and the kill switch."""

from datetime import date

from common.money import PAISE_PER_RUPEE, grouped, rupees_text
from ledger.charges.calculation import service_paise
from ledger.charges.rates import Service
from orders.model import pricing
from orders.model.account import Account, change_portfolio
from orders.model.commands import Adjust, Authorise, Convert, KillSwitch, Pledge, Withdraw
from orders.model.records import (
    Adjustment,
    Authorising,
    Change,
    Conversion,
    Pledging,
    Switching,
    Withdrawal,
    withdrawal_reference,
)
from orders.model.refusal import RefusalError, refuse_if
from risk import limits
from risk.margin.terms import Terms
from risk.portfolio import Portfolio, close_only, lack_of_funds, lack_of_holdings
from risk.terms import Product, Side
from rms.engine import checks, guards, sweeping
from rms.engine.books import Books
from rms.engine.routing import Router


class Adjustments:
    def __init__(self, books: Books, router: Router) -> None:
        self._books = books
        self._router = router
        self._last_withdrawal = 0

    def handle(self, account: Account, action: Adjust, today: date) -> int:
        """Checks and applies the request. Returns a withdrawal's number, and otherwise 0."""
        books, number = self._books, 0
        if isinstance(action, Withdraw):
            number = self._withdraw(account, action)
        else:
            adjustment = Adjustment(account.client_id, today, account.seq, self._checked(account, action))
            account.adjust(adjustment, books.terms, today)
            books.batch.rows.append(adjustment)
        if isinstance(action, KillSwitch) and action.is_on:
            sweeping.kill(books, self._router, account)
        books.batch.adjusted.add(account.client_id)
        return number

    def _checked(self, account: Account, action: Convert | Pledge | Authorise | KillSwitch) -> Change:
        if isinstance(action, KillSwitch):
            return Switching(action.is_on)
        if isinstance(action, Authorise):
            return Authorising(action.quantities)
        terms = checks.terms_of(self._books, action.exchange, action.symbol)
        if isinstance(action, Convert):
            return self._conversion(account, terms, action)
        return (self._pledging if action.quantity > 0 else self._release)(account, terms, abs(action.quantity))

    def _conversion(self, account: Account, terms: Terms, convert: Convert) -> Conversion:
        portfolio, old, new = account.portfolio, convert.old, convert.new
        pricing.check_product(convert.exchange, old, "old_product")
        pricing.check_product(convert.exchange, new, "new_product")
        pricing.check_lot(terms, convert.quantity)
        if convert.quantity > (free := _convertible(portfolio, terms, convert)):
            raise RefusalError(
                "INSUFFICIENT_POSITION",
                f"Only {grouped(free)} of that {old} position in {convert.symbol} can be converted, "
                f"not {grouped(convert.quantity)}. What an open order would close is not counted.",
                {"required": convert.quantity, "available": free},
            )
        if convert.quantity > portfolio.closable(terms, new, convert.side):
            refuse_if(guards.objection_to_excess(self._books, account, terms, new, convert.side))
        is_short = convert.side is Side.SELL
        if is_short and new in (Product.CNC, Product.MTF):
            if convert.quantity > (held := max(0, portfolio.closable(terms, new, Side.SELL))):
                refuse_if(lack_of_holdings(terms, convert.quantity, held))
            refuse_if(checks.lack_of_authority(account, terms, new, Side.SELL, convert.quantity))
        elif new is not Product.CNC:
            refuse_if(limits.objection_to_any(account.profile, terms, 0))
            refuse_if(checks.objection_to_opening(self._books, account, terms, new))

        quantity = -convert.quantity if is_short else convert.quantity
        value = portfolio.margins.leg(terms, old).cost_of(quantity)
        old_charges, new_charges = (account.charges(terms, product, convert.side, value) for product in (old, new))
        charges = max(0, new_charges - old_charges)
        conversion = Conversion(convert.exchange, convert.symbol, old, new, quantity, convert.is_overnight, charges)
        trial = self._tried(portfolio, conversion)
        if trial.margins.exposure_paise > portfolio.margins.exposure_paise:
            refuse_if(limits.objection_to_size(account.profile.limits, 0, 0, trial.margins.exposure_paise))
        self._check_funds(portfolio, trial, adds_risk=new is Product.MIS or old is Product.CNC)
        return conversion

    def _pledging(self, account: Account, terms: Terms, quantity: int) -> Pledging:
        """Checks a pledge. Only settled shares that are neither sold nor on offer can be pledged."""
        portfolio = account.portfolio
        held = portfolio.assets.balances.holdings
        settled = sum(each.quantity - each.t1 for each in held if (each.exchange, each.symbol) == terms.name)
        leg = portfolio.margins.leg(terms, Product.CNC)
        unsold = portfolio.unpledged(terms) + min(0, leg.closable(Side.SELL))
        if quantity > (free := max(0, min(settled - portfolio.assets.pledged.get(terms.name, 0), unsold))):
            refuse_if(lack_of_holdings(terms, quantity, free))
        if terms.carried_levies is None or not terms.collateral_paise(quantity):
            cause = "a haircut of 100%" if terms.previous_close else "no closing price"
            raise RefusalError("NOT_PLEDGEABLE", terms.refusal or f"{terms.contract.symbol} has {cause}.")
        fee = service_paise(Service.PLEDGE, terms.carried_levies, account.profile.plan)
        pledging, prices = Pledging(*terms.name, quantity, fee), self._books.prices
        # The shares may be those that an expiring contract is to deliver.
        if (trial := self._tried(portfolio, pledging)).value(prices).delivery > portfolio.value(prices).delivery:
            self._check_funds(portfolio, trial)
        return pledging

    def _release(self, account: Account, terms: Terms, quantity: int) -> Pledging:
        portfolio, assets = account.portfolio, account.portfolio.assets
        if quantity > (pledged := assets.pledged.get(terms.name, 0)):
            message = f"Only {grouped(pledged)} of {terms.contract.symbol} are pledged, not {grouped(quantity)}."
            raise RefusalError("INSUFFICIENT_HOLDINGS", message, {"required": quantity, "available": pledged})
        release = Pledging(*terms.name, -quantity, 0)
        self._check_funds(portfolio, self._tried(portfolio, release))
        return release

    def _tried(self, portfolio: Portfolio, change: Conversion | Pledging) -> Portfolio:
        change_portfolio(trial := portfolio.copy(), change, self._books.terms)
        return trial

    def _check_funds(self, portfolio: Portfolio, trial: Portfolio, *, adds_risk: bool = False) -> None:
        """Refuses a change that the account cannot fund. One that needs no more funds passes, even in a deficit."""
        before, after = portfolio.value(self._books.prices), trial.value(self._books.prices)
        required, charges = before.cash - after.cash, trial.charges_paise - portfolio.charges_paise
        if before.close_only and (required > 0 or adds_risk):
            refuse_if(close_only(before.close_only))
        if required > max(0, before.cash):
            refuse_if(lack_of_funds(required - charges, charges, before.cash))

    def _withdraw(self, account: Account, withdraw: Withdraw) -> int:
        books, amount = self._books, withdraw.amount_paise
        if doubt := account.portfolio.value(books.prices).close_only:
            refuse_if(close_only(doubt))
        if amount > (free := account.portfolio.withdrawable_paise(books.prices)):
            raise RefusalError(
                "INSUFFICIENT_FUNDS",
                f"Insufficient settled funds: needs {rupees_text(amount)}, withdrawable {rupees_text(free)}.",
                {"required": amount / PAISE_PER_RUPEE, "available": free / PAISE_PER_RUPEE},
            )
        self._last_withdrawal = number = max(books.now_us, self._last_withdrawal + 1)
        reference = withdrawal_reference(account.client_id, number)
        account.portfolio.assets.withdrawals[reference] = amount
        books.batch.rows.append(Withdrawal(reference, account.client_id, withdraw.bank_account_id, amount))
        return number


def _convertible(portfolio: Portfolio, terms: Terms, convert: Convert) -> int:
    position = portfolio.positions.get((convert.exchange, convert.symbol, convert.old))
    if position is None:
        return 0
    is_long = convert.side is Side.BUY
    way, closing = (1, Side.SELL) if is_long else (-1, Side.BUY)
    if not convert.is_overnight:
        of_its_kind = position.bought if is_long else position.sold
    else:
        # Shares bought or sold for delivery on an earlier day are on their way to settlement.
        of_its_kind = 0 if convert.old is Product.CNC else way * position.carried_quantity
    return max(
        0, min(of_its_kind, way * position.quantity, portfolio.margins.leg(terms, convert.old).closable(closing))
    )
