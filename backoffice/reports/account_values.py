"""An account's funds and margin, worked out from its rows by the RMS's own rules."""

from collections.abc import Collection, Mapping
from datetime import date
from typing import NamedTuple

from orders import selectors
from orders.model.account import Account, StoredAccount
from risk.last_prices import LastPrices
from risk.portfolio import Portfolio
from risk.valuation import collateral_in_use
from risk.vocabulary import Name
from settlement.selectors import settlement_prices


class FundsAndMargin(NamedTuple):
    """An account's funds and margin, in paise."""

    cash: int  # less purchases, withdrawals and unsettled profits
    collateral: int
    required: int
    span: int
    exposure: int
    withdrawable: int


def value_accounts(accounts: Collection[StoredAccount], day: date) -> dict[str, FundsAndMargin]:
    terms = selectors.parameters_of(selectors.names_in(accounts), day)
    closes = settlement_prices(day, {each.delivery.share for each in terms.values() if each.delivery})
    return {each.client_id: _standing(Account(each, terms, day).portfolio, closes) for each in accounts}


def _standing(portfolio: Portfolio, closes: Mapping[Name, int]) -> FundsAndMargin:
    # Positions have just been marked at the close, so there is no later price but that of a share to be delivered.
    prices, parts = LastPrices(lambda token: None), portfolio.margins.breakdown()
    for leg in portfolio.margins.legs():
        if delivery := leg.params.delivery:
            prices[delivery.token] = closes.get(delivery.share, 0)
    valued = portfolio.value(prices)
    cash = valued.cash + valued.margin - collateral_in_use(valued.assets, valued.usage)
    withdrawable = portfolio.withdrawable_paise(prices)
    return FundsAndMargin(cash, valued.assets.collateral_paise, valued.margin, parts.span, parts.exposure, withdrawable)
