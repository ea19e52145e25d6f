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
from risk.margin.risk_parameters import RiskParameters
from risk.portfolio import Portfolio, close_only, insufficient_funds, insufficient_holdings
from risk.position_limits import checks as position_checks
from risk.vocabulary import Product, Side
from rms.engine import bulk_actions, checks, reduce_only_checks
from rms.engine.engine_state import EngineState
from rms.engine.routing import Router


class Adjustments:
    def __init__(self, state: EngineState, router: Router) -> None:
        self._state = state
        self._router = router
        self._last_withdrawal = 0

    def handle(self, account: Account, action: Adjust, today: date) -> int:
        """Checks and applies the request. Returns a withdrawal's number, and otherwise 0."""
        state, number = self._state, 0
        if isinstance(action, Withdraw):
            number = self._withdraw(account, action)
        else:
            adjustment = Adjustment(account.client_id, today, account.seq, self._checked(account, action))
            account.adjust(adjustment, state.params, today)
            state.batch.rows.append(adjustment)
        if isinstance(action, KillSwitch) and action.is_on:
            bulk_actions.apply_kill_switch(state, self._router, account)
        state.batch.adjusted.add(account.client_id)
        return number

    def _checked(self, account: Account, action: Convert | Pledge | Authorise | KillSwitch) -> Change:
        if isinstance(action, KillSwitch):
            return Switching(action.is_on)
        if isinstance(action, Authorise):
            return Authorising(action.quantities)
        params = checks.parameters_of(self._state, action.exchange, action.symbol)
        if isinstance(action, Convert):
            return self._conversion(account, params, action)
        return (self._pledging if action.quantity > 0 else self._release)(account, params, abs(action.quantity))

    def _conversion(self, account: Account, params: RiskParameters, convert: Convert) -> Conversion:
        portfolio, old, new = account.portfolio, convert.old, convert.new
        pricing.check_product(convert.exchange, old, "old_product")
        pricing.check_product(convert.exchange, new, "new_product")
        pricing.check_lot(params, convert.quantity)
        if convert.quantity > (free := _convertible(portfolio, params, convert)):
            raise RefusalError(
                "INSUFFICIENT_POSITION",
                f"Only {grouped(free)} of that {old} position in {convert.symbol} can be converted, "
                f"not {grouped(convert.quantity)}. What an open order would close is not counted.",
                {"required": convert.quantity, "available": free},
            )
        if convert.quantity > portfolio.closable(params, new, convert.side):
            refuse_if(reduce_only_checks.excess_rejection(self._state, account, params, new, convert.side))
        is_short = convert.side is Side.SELL
        if is_short and new in (Product.CNC, Product.MTF):
            if convert.quantity > (held := max(0, portfolio.closable(params, new, Side.SELL))):
                refuse_if(insufficient_holdings(params, convert.quantity, held))
            refuse_if(checks.authorisation_rejection(account, params, new, Side.SELL, convert.quantity))
        elif new is not Product.CNC:
            refuse_if(limits.any_order_rejection(account.profile, params, 0))
            refuse_if(checks.opening_rejection(self._state, account, params, new))

        quantity = -convert.quantity if is_short else convert.quantity
        value = portfolio.margins.leg(params, old).cost_of(quantity)
        old_charges, new_charges = (account.charges(params, product, convert.side, value) for product in (old, new))
        charges = max(0, new_charges - old_charges)
        conversion = Conversion(convert.exchange, convert.symbol, old, new, quantity, convert.is_overnight, charges)
        trial = self._tried(portfolio, conversion)
        if trial.margins.exposure_paise > portfolio.margins.exposure_paise:
            refuse_if(limits.size_rejection(account.profile.limits, 0, 0, trial.margins.exposure_paise))
        refuse_if(position_checks.conversion_rejection(portfolio, trial, account.profile.limits, params))
        self._check_funds(portfolio, trial, adds_risk=new is Product.MIS or old is Product.CNC)
        return conversion

    def _pledging(self, account: Account, params: RiskParameters, quantity: int) -> Pledging:
        """Checks a pledge. Only settled shares that are neither sold nor on offer can be pledged."""
        portfolio = account.portfolio
        if quantity > (free := portfolio.pledgeable(params)):
            refuse_if(insufficient_holdings(params, quantity, free))
        if params.not_pledgeable:
            raise RefusalError("NOT_PLEDGEABLE", params.not_pledgeable)
        if params.carried_levies is None or not params.collateral_paise(quantity):
            cause = "a haircut of 100%" if params.previous_close else "no closing price"
            raise RefusalError("NOT_PLEDGEABLE", params.refusal or f"{params.contract.symbol} has {cause}.")
        fee = service_paise(Service.PLEDGE, params.carried_levies, account.profile.plan)
        pledging, prices = Pledging(*params.name, quantity, fee), self._state.prices
        # The shares may be those that an expiring contract is to deliver.
        before, after = portfolio.value(prices), (trial := self._tried(portfolio, pledging)).value(prices)
        if after.delivery > before.delivery or after.leaves_shares_missing(before):
            self._check_funds(portfolio, trial)
        if after.cash < min(0, before.cash):
            refuse_if(insufficient_funds(0, fee, before.cash))
        return pledging

    def _release(self, account: Account, params: RiskParameters, quantity: int) -> Pledging:
        portfolio, assets = account.portfolio, account.portfolio.assets
        if quantity > (pledged := assets.pledged.get(params.name, 0)):
            message = f"Only {grouped(pledged)} of {params.contract.symbol} are pledged, not {grouped(quantity)}."
            raise RefusalError("INSUFFICIENT_HOLDINGS", message, {"required": quantity, "available": pledged})
        release = Pledging(*params.name, -quantity, 0)
        self._check_funds(portfolio, self._tried(portfolio, release))
        return release

    def _tried(self, portfolio: Portfolio, change: Conversion | Pledging) -> Portfolio:
        change_portfolio(trial := portfolio.copy(), change, self._state.params)
        return trial

    def _check_funds(self, portfolio: Portfolio, trial: Portfolio, *, adds_risk: bool = False) -> None:
        """Refuses a change that the account cannot fund. One that needs no more funds passes, even in a deficit."""
        prices, charges = self._state.prices, trial.charges_paise - portfolio.charges_paise
        # A delivery takes the place of its contracts' margin, and so would hide a change that leaves that margin short.
        for value in (Portfolio.value, Portfolio.value_before_delivery):
            before, after = value(portfolio, prices), value(trial, prices)
            required = before.cash - after.cash
            if before.close_only and (required > 0 or adds_risk or after.leaves_shares_missing(before)):
                refuse_if(close_only(before.close_only))
            if required > max(0, before.cash):
                refuse_if(insufficient_funds(required - charges, charges, before.cash))

    def _withdraw(self, account: Account, withdraw: Withdraw) -> int:
        state, amount = self._state, withdraw.amount_paise
        if doubt := account.portfolio.value(state.prices).close_only:
            refuse_if(close_only(doubt))
        if amount > (free := account.portfolio.withdrawable_paise(state.prices)):
            raise RefusalError(
                "INSUFFICIENT_FUNDS",
                f"Insufficient settled funds: needs {rupees_text(amount)}, withdrawable {rupees_text(free)}.",
                {"required": amount / PAISE_PER_RUPEE, "available": free / PAISE_PER_RUPEE},
            )
        self._last_withdrawal = number = max(state.now_us, self._last_withdrawal + 1)
        reference = withdrawal_reference(account.client_id, number)
        account.portfolio.assets.withdrawals[reference] = amount
        state.batch.rows.append(Withdrawal(reference, account.client_id, withdraw.bank_account_id, amount))
        return number


def _convertible(portfolio: Portfolio, params: RiskParameters, convert: Convert) -> int:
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
        0, min(of_its_kind, way * position.quantity, portfolio.margins.leg(params, convert.old).closable(closing))
    )
