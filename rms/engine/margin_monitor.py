"""Marks accounts to market, and starts margin calls, intraday square-offs and peak-margin snapshots.

It watches only accounts that a loss could leave short, and reviews one only when it changes or its prices move.
"""

import hmac
import itertools
import logging
import random
from collections.abc import Collection
from datetime import date, timedelta

from common.clock import SECOND_US, midnight_us
from common.money import PAISE_PER_RUPEE, rupees_text
from marketdata.calendar import USUAL_WEEK, Calendar
from marketdata.hours import moment_us
from orders.model.account import Account
from orders.model.records import MarginSnapshot, Notice
from risk.margin.legs import Leg
from risk.vocabulary import Product, RiskRejection
from rms.engine.engine_state import EngineConfig, EngineState
from rms.engine.margin_calls import MarginCalls
from rms.engine.square_off import CUT_OFF, SquareOffs

logger = logging.getLogger(__name__)

MARK_EVERY_US = SECOND_US // 4
# What is left over waits for the next tick, so that a crash in the market cannot hold up orders.
REVIEWS_PER_TICK = 200
SNAPSHOTS_PER_TICK = 25
_NO_MORE_RISK = RiskRejection("BROKER_CLOSE_ONLY", "The broker can take no more risk for now. Positions can be closed.")


class MarginMonitor:
    def __init__(
        self, state: EngineState, square_offs: SquareOffs, calls: MarginCalls, share: float, setup: EngineConfig
    ) -> None:
        """`share` is this RMS's part of the broker's collateral."""
        self._state, self._share, self._setup = state, share, setup
        self._square_offs, self._calls = square_offs, calls
        self.collateral_alert = ""  # the latest, for the staff
        self._watched: dict[str, set[int]] = {}  # each client's tokens among `_holders`
        self._holders: dict[int, set[str]] = {}  # by token
        self._moved: set[int] = set()
        self._due: dict[str, None] = {}
        self._squaring: set[str] = set()
        self._marked_us = 0
        self._cut_off: set[str] = set()
        self._alerts: set[tuple[date, str]] = set()
        self._snapshots_us: list[int] = []
        self._snapshots_for: tuple[date, int, int] | None = None
        self._snapshot_number = 0
        self._unsnapped: list[str] = []

    def note(self, account: Account) -> None:
        """Recounts an account's use of collateral, and queues a review if one is due. Call it after each change."""
        portfolio = account.portfolio
        blocked, exposure = portfolio.margins.blocked_paise, portfolio.margins.exposure_paise
        counted = blocked if blocked > 0 else 0
        self._state.broker_used_paise += counted - account.counted_paise
        account.counted_paise = counted
        if exposure and (self._cut_off or portfolio.is_at_risk):
            self._due[account.client_id] = None

    def review_soon(self, account: Account) -> None:
        self._due[account.client_id] = None

    def mark_soon(self) -> None:
        """Makes the next tick review the accounts whose prices have moved, however recent the last review."""
        self._marked_us = 0

    @property
    def is_busy(self) -> bool:
        return bool(self._due or self._squaring)

    def follow_prices(self, tokens: Collection[int]) -> None:
        self._moved.update(self._holders.keys() & tokens)

    def follow_broker_collateral(self) -> None:
        state, limits = self._state, self._state.limits
        collateral = int(limits.broker_collateral_rupees * PAISE_PER_RUPEE * self._share)
        used = state.broker_used_paise * 100
        state.broker_close_only, code = None, "BROKER_CLOSE_ONLY"
        if (
            not collateral and self._setup.needs_collateral
        ) or 0 < collateral * limits.broker_close_only_percent <= used:
            state.broker_close_only = _NO_MORE_RISK
        elif 0 < collateral * limits.broker_alert_percent <= used:
            code = "BROKER_COLLATERAL_LOW"
        else:
            return
        message = f"Clients use {rupees_text(used // 100)} of the broker's {rupees_text(collateral)} of collateral."
        self.collateral_alert = message = message if collateral else "`broker_collateral_rupees` is not set."
        if state.day is not None and (state.day.trading_date, code) not in self._alerts:
            self._alerts.add((state.day.trading_date, code))
            logger.error("%s: %s", code, message)
            state.batch.rows.append(Notice("", state.day.trading_date, code, message, state.market_us))

    def tick(self) -> None:
        state = self._state
        if state.day is None or state.awaits_rates or state.halt:
            return
        cut_off = set(filter(state.is_past_cut_off, state.cut_offs))
        has_begun, self._cut_off = cut_off - self._cut_off, cut_off
        if has_begun:
            for account in state.accounts.values():
                self.note(account)
        if state.now_us >= self._marked_us + MARK_EVERY_US:
            self._marked_us = state.now_us
            self._due.update(dict.fromkeys(self._squaring))
            while self._moved:
                self._due.update(dict.fromkeys(self._holders[self._moved.pop()]))
        # Sorted, because sets fill it, and the same inputs must give the same orders in every process.
        for client_id in sorted(itertools.islice(self._due, REVIEWS_PER_TICK)):
            del self._due[client_id]
            if client_id in state.awaiting_ledger:
                self._squaring.add(client_id)  # its positions may not fit the latest parameters, so come back
            else:
                self._review(state.accounts[client_id], state.day.trading_date)
        self._take_snapshots(state.day.trading_date)

    def _review(self, account: Account, today: date) -> None:
        portfolio, client_id = account.portfolio, account.client_id
        is_at_risk = portfolio.is_at_risk
        self._watch_prices(client_id, tokens := portfolio.tokens() if is_at_risk else set())
        # The feed can begin a day before the FIX sessions do, and an ex-date's prices do not fit the eve's positions.
        is_busy = self._has_later_prices(tokens, today) or self._calls.review(account, today, is_at_risk=is_at_risk)
        if self._cut_off and self._square_offs.square_off(account, CUT_OFF, self._is_cut_off):
            message = "The intraday cut-off has passed, so open MIS orders are cancelled and MIS positions closed."
            self._calls.notify(account, today, "INTRADAY_SQUARE_OFF", message)
            is_busy = True
        (self._squaring.add if is_busy else self._squaring.discard)(client_id)

    def _has_later_prices(self, tokens: set[int], today: date) -> bool:
        quotes, tomorrow_us = map(self._state.prices.live_quote, tokens), midnight_us(today + timedelta(days=1))
        return any(quote and quote.updated_us >= tomorrow_us for quote in quotes)

    def _watch_prices(self, client_id: str, tokens: set[int]) -> None:
        before = self._watched.pop(client_id, set())
        for token in before - tokens:
            self._holders[token].discard(client_id)
        for token in tokens - before:
            self._holders.setdefault(token, set()).add(client_id)
        if tokens:
            self._watched[client_id] = tokens

    def _is_cut_off(self, leg: Leg) -> bool:
        return leg.product is Product.MIS and leg.contract.exchange in self._cut_off

    def _take_snapshots(self, today: date) -> None:
        """Takes the peak-margin snapshot that is due. A new owner repeats the latest, and the table keeps the first."""
        state = self._state
        if self._snapshots_for != (wanted := (today, state.limits.peak_snapshots, state.calendar.version)):
            self._snapshots_for = wanted
            self._snapshots_us = snapshot_times(today, state.limits.peak_snapshots, self._setup.secret, state.calendar)
            self._snapshot_number, self._unsnapped = 0, []
        number = sum(at_us <= state.market_us for at_us in self._snapshots_us)
        if number > self._snapshot_number:
            self._snapshot_number = number
            self._unsnapped = [
                id_ for id_, each in state.accounts.items() if each.counted_paise or each.portfolio.is_unusual
            ]
        for _ in range(min(SNAPSHOTS_PER_TICK, len(self._unsnapped))):
            account = state.accounts[self._unsnapped.pop()]
            portfolio = account.portfolio
            filled = portfolio.copy(portfolio.margins.repriced({}, with_orders=False)).value(state.prices)
            if filled.margin:
                figures = (state.market_us, filled.margin, filled.funds)
                state.batch.rows.append(MarginSnapshot(account.client_id, today, self._snapshot_number, *figures))


def snapshot_times(day: date, count: int, secret: bytes, calendar: Calendar = USUAL_WEEK) -> list[int]:
    """Picks a random time in each equal part of the main session, past its first fifth. Every owner gets the same."""
    session = calendar.hours(calendar.main_venue(day), day)
    chance = random.Random(hmac.digest(secret, str(day).encode(), "sha256"))
    start_us = moment_us(day, session.open)
    part_us = (moment_us(day, session.close) - start_us) // (count or 1)
    return [start_us + int((part + chance.uniform(0.2, 1)) * part_us) for part in range(count)]
