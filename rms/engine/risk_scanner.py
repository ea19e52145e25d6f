"""Answers the risk desk's queries. Each looks at only a few hundred accounts, so that none can hold up orders."""

import heapq
from itertools import islice

from common.clock import SECOND_US
from orders.model.account import Account
from orders.model.commands import AccountRisk, Exposure, ExposurePage, ExposureQuery, RiskSnapshot
from rms.engine import bulk_actions
from rms.engine.engine_state import EngineState

ACCOUNTS_PER_PASS = 400
LEADERS = 20
# The scan goes on for only this long after the last query.
INTEREST_US = 15 * SECOND_US


class RiskScanner:
    """Scans the accounts for the largest losses and the highest use of margin. Each query revalues those found."""

    def __init__(self, state: EngineState) -> None:
        self._state = state
        self._leaders: list[AccountRisk] = []
        self._waiting: list[str] = []
        self._asked_us = 0
        self._round_began_us = 0
        self._complete_from_us = 0

    def tick(self) -> None:
        is_wanted = self._state.now_us < self._asked_us + INTEREST_US
        if is_wanted and len(self._state.accounts) > ACCOUNTS_PER_PASS:
            self._scan_next()

    def marks(self) -> RiskSnapshot:
        state = self._state
        if state.now_us >= self._asked_us + INTEREST_US or len(state.accounts) <= ACCOUNTS_PER_PASS:
            self._waiting, self._complete_from_us = [], 0
        self._asked_us = state.now_us
        self._scan_next()
        age_us = state.now_us - self._complete_from_us if self._complete_from_us else None
        return RiskSnapshot(self._leaders, len(state.accounts), state.broker_used_paise, age_us)

    def stock(self, asked: ExposureQuery) -> ExposurePage:
        """Returns one page of open orders and positions. Accounts stay in load order, so an offset is the cursor."""
        accounts, end = self._state.accounts, asked.start + ACCOUNTS_PER_PASS
        if asked.only:
            chosen = [accounts[each] for each in asked.only[asked.start : end] if each in accounts]
        else:
            chosen = list(islice(accounts.values(), asked.start, end))
        exposures = [
            Exposure(account.client_id, orders, positions)
            for account in chosen
            for orders, positions in [bulk_actions.preview(account, asked.scope)]
            if orders or positions
        ]
        return ExposurePage(exposures, end if end < len(asked.only or accounts) else 0)

    def _scan_next(self) -> None:
        state = self._state
        if not self._waiting:
            self._waiting, self._round_began_us = list(state.accounts), state.now_us
        client_ids = {*self._waiting[-ACCOUNTS_PER_PASS:], *(each.client_id for each in self._leaders)}
        del self._waiting[-ACCOUNTS_PER_PASS:]
        if not self._waiting:
            self._complete_from_us = self._round_began_us
        accounts = (state.accounts[client_id] for client_id in sorted(client_ids))
        marks = [self._mark(account) for account in accounts if account.portfolio.margins.exposure_paise]
        losing = heapq.nsmallest(LEADERS, marks, key=lambda mark: mark.profit_paise)
        stretched = heapq.nlargest(LEADERS, marks, key=lambda mark: mark.margin_percent)
        self._leaders = list({mark.client_id: mark for mark in losing + stretched}.values())

    def _mark(self, account: Account) -> AccountRisk:
        portfolio, valued = account.portfolio, account.portfolio.value(self._state.prices)
        return AccountRisk(
            account.client_id,
            valued.open_profit,
            portfolio.capital_paise(),
            valued.margin,
            portfolio.margins.exposure_paise,
        )
