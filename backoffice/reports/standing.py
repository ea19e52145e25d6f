"""An account's funds and margin, worked out from its rows by the RMS's own rules."""

from collections.abc import Collection
from datetime import date
from typing import NamedTuple

from orders import selectors
from orders.rms.core.account import Account, StoredAccount
from risk import money
from risk.portfolio import Portfolio


class Standing(NamedTuple):
    """In paise."""

    cash: int  # less purchases, withdrawals and unsettled profits
    collateral: int
    required: int
    span: int
    exposure: int
    withdrawable: int


def standings(accounts: Collection[StoredAccount], day: date) -> dict[str, Standing]:
    terms = selectors.terms_of(selectors.names_in(accounts), day)
    return {each.client_id: _standing(Account(each, terms, day).portfolio) for each in accounts}


def _standing(portfolio: Portfolio) -> Standing:
    assets, usage, parts = portfolio.assets, portfolio.usage(), portfolio.margins.breakdown()
    required = usage.blocked - usage.paid
    cash = portfolio.available_paise + required - money.collateral_in_use(assets, usage)
    # Positions have just been marked at the close, so there is no later price.
    withdrawable = portfolio.withdrawable_paise(lambda token: 0)
    return Standing(cash, assets.collateral_paise, required, parts.span, parts.exposure, withdrawable)
