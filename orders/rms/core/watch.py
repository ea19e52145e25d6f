"""Marks accounts to market, and acts on what it finds and on the clock.

Only an account that a loss could hurt is watched, and it is looked at only when it changes or a price of its moves.
"""

import itertools
import logging
import random
from collections.abc import Collection
from datetime import date

from common.clock import SECOND_US
from common.hours import hours, moment_us
from common.money import PAISE_PER_RUPEE, rupees_text
from orders.records import OWN_KEY_PREFIX, MarginSnapshot, Notice
from orders.rms.core.account import Account
from orders.rms.core.books import Books
from orders.rms.core.routing import Router
from orders.rms.core.square_off import CUT_OFF, KEY_LIFETIME_S, LOSS, is_under_way, square_off
from risk import money
from risk.margin.legs import Leg
from risk.terms import Product

logger = logging.getLogger(__name__)

MARK_EVERY_US = SECOND_US // 4
# What is left over waits for the next tick, so that a crash in the market cannot hold up orders.
REVIEWS_PER_TICK = 200
SNAPSHOTS_PER_TICK = 25


class Watch:
    def __init__(self, books: Books, router: Router, share: float) -> None:
        """`share` is this RMS's part of the broker's collateral."""
        self._books, self._router, self._share = books, router, share
        self._holders: dict[int, set[str]] = {}  # by token
        self._moved: set[int] = set()
        self._due: dict[str, None] = {}
        self._squaring: set[str] = set()
        self._marked_us = 0
        self._cut_off: set[str] = set()
        self._alerts: set[tuple[date, str]] = set()
        self._snapshots_us: list[int] = []
        self._snapshots_for: tuple[date, int] | None = None
        self._snapshot_number = 0
        self._unsnapped: list[str] = []

    def note(self, account: Account) -> None:
        """Call it once an account has changed."""
        portfolio = account.portfolio
        blocked, exposure = portfolio.margins.blocked_paise, portfolio.margins.exposure_paise
        counted = blocked if blocked > 0 else 0
        self._books.broker_used_paise += counted - account.counted_paise
        account.counted_paise = counted
        if exposure and (self._cut_off or portfolio.available_paise < 2 * exposure):
            self._due[account.client_id] = None

    def follow_prices(self, tokens: Collection[int]) -> None:
        for token in tokens:
            self._books.last_prices.pop(token, None)
        self._moved.update(self._holders.keys() & tokens)

    def follow_broker_collateral(self) -> None:
        books, limits = self._books, self._books.limits
        collateral = int(limits.broker_collateral_rupees * PAISE_PER_RUPEE * self._share)
        used = books.broker_used_paise * 100
        books.is_broker_close_only = 0 < collateral * limits.broker_close_only_percent <= used
        if books.day is None or not (
            books.is_broker_close_only or 0 < collateral * limits.broker_alert_percent <= used
        ):
            return
        code = "BROKER_CLOSE_ONLY" if books.is_broker_close_only else "BROKER_COLLATERAL_LOW"
        if (books.day.trading_date, code) not in self._alerts:
            self._alerts.add((books.day.trading_date, code))
            message = f"Clients use {rupees_text(used // 100)} of the broker's {rupees_text(collateral)} of collateral."
            logger.error("%s: %s", code, message)
            books.batch.rows.append(Notice("", books.day.trading_date, code, message, books.market_us))

    def tick(self) -> None:
        books = self._books
        if books.day is None or books.awaits_rates:
            return
        cut_off = set(filter(books.is_past_cut_off, books.cut_offs))
        has_begun, self._cut_off = cut_off - self._cut_off, cut_off
        if has_begun:
            for account in books.accounts.values():
                self.note(account)
        if books.now_us >= self._marked_us + MARK_EVERY_US:
            self._marked_us = books.now_us
            self._due.update(dict.fromkeys(self._squaring))
            while self._moved:
                self._due.update(dict.fromkeys(self._holders[self._moved.pop()]))
        for client_id in list(itertools.islice(self._due, REVIEWS_PER_TICK)):
            del self._due[client_id]
            self._review(books.accounts[client_id], books.day.trading_date)
        self._take_snapshots(books.day.trading_date)

    def _review(self, account: Account, today: date) -> None:
        if today == account.portfolio.carried.day:
            return  # closed for the day; after a split its prices would be yesterday's
        books, portfolio, client_id = self._books, account.portfolio, account.client_id
        is_at_risk = portfolio.available_paise < 2 * portfolio.margins.exposure_paise
        on_margin = [position for position in portfolio.positions.values() if position.product is not Product.CNC]
        for position in on_margin:
            self._holders.get(position.contract.token, set()).discard(client_id)
        for position in on_margin:
            if is_at_risk and position.quantity:
                self._holders.setdefault(position.contract.token, set()).add(client_id)

        is_busy = False
        if (is_at_risk and self._has_lost_too_much(account, today)) or is_under_way(account, LOSS, today):
            is_busy = square_off(books, self._router, account, LOSS, lambda leg: leg.product is not Product.CNC)
        elif self._cut_off and (is_busy := square_off(books, self._router, account, CUT_OFF, self._is_cut_off)):
            message = "The intraday cut-off has passed, so open MIS orders are cancelled and MIS positions closed."
            self._notify(account, today, "INTRADAY_SQUARE_OFF", message)
        (self._squaring.add if is_busy else self._squaring.discard)(client_id)

    def _is_cut_off(self, leg: Leg) -> bool:
        return leg.product is Product.MIS and leg.contract.exchange in self._cut_off

    def _has_lost_too_much(self, account: Account, today: date) -> bool:
        """Gives whichever margin calls are due on the way."""
        portfolio, limits = account.portfolio, account.profile.limits
        if not any(leg.quantity and leg.product is not Product.CNC for leg in portfolio.margins.legs()):
            return False
        profit = money.open_profit(portfolio.positions.values(), self._books.last_price)
        if (shortfall := -portfolio.available_paise - min(0, profit)) > 0:
            message = f"Margin is short by {rupees_text(shortfall)}. Add funds or reduce your positions."
            self._notify(account, today, "MARGIN_SHORTFALL", message)
        loss, funds = -profit, stake_paise(account)
        if loss <= 0:
            return False
        lost = f"Open losses of {rupees_text(loss)} have reached {{}}% of your {rupees_text(funds)}."
        for number, percent in enumerate((limits.first_call_percent, limits.second_call_percent), 1):
            if loss * 100 >= funds * percent:
                advice = f" Add funds, or your positions will be closed at {limits.square_off_percent}%."
                self._notify(account, today, f"MARGIN_CALL_{number}", lost.format(percent) + advice)
        if is_too_much := loss * 100 >= funds * limits.square_off_percent:
            message = lost.format(limits.square_off_percent) + " Your positions on margin are being closed."
            self._notify(account, today, "LOSS_SQUARE_OFF", message)
        return is_too_much

    def _notify(self, account: Account, today: date, code: str, message: str) -> None:
        if (key := f"{OWN_KEY_PREFIX}{today}:{code}") not in account.keys:
            self._books.remember(account, key, KEY_LIFETIME_S)
            self._books.batch.rows.append(Notice(account.client_id, today, code, message, self._books.market_us))

    def _take_snapshots(self, today: date) -> None:
        """A new owner takes the latest one again, and the table keeps whichever came first."""
        books = self._books
        if self._snapshots_for != (wanted := (today, books.limits.peak_snapshots)):
            self._snapshots_for, self._snapshots_us = wanted, snapshot_times(*wanted)
            self._snapshot_number, self._unsnapped = 0, []
        number = sum(at_us <= books.market_us for at_us in self._snapshots_us)
        if number > self._snapshot_number:
            self._snapshot_number = number
            self._unsnapped = [client_id for client_id, account in books.accounts.items() if account.counted_paise]
        for _ in range(min(SNAPSHOTS_PER_TICK, len(self._unsnapped))):
            account = books.accounts[self._unsnapped.pop()]
            filled = account.portfolio.margins.repriced({}, with_orders=False)
            if required := filled.blocked_paise - filled.paid_paise:
                funds = funds_paise(account) + account.portfolio.margins.paid_paise - filled.paid_paise
                funds += min(0, filled.realised_paise) - account.portfolio.open_loss_paise(books.last_price)
                books.batch.rows.append(
                    MarginSnapshot(account.client_id, today, self._snapshot_number, books.market_us, required, funds)
                )


def snapshot_times(day: date, count: int) -> list[int]:
    """One moment in each equal part of NSE's day, the same for every owner. None is in a part's first fifth."""
    session, chance = hours("NSE", day), random.Random(day.toordinal())
    start_us = moment_us(day, session.open)
    part_us = (moment_us(day, session.close) - start_us) // (count or 1)
    return [start_us + int((part + chance.uniform(0.2, 1)) * part_us) for part in range(count)]


def stake_paise(account: Account) -> int:
    """What the account's open losses are measured against."""
    portfolio = account.portfolio
    return max(0, funds_paise(account) + portfolio.margins.realised_paise - portfolio.written_paise())


def funds_paise(account: Account) -> int:
    """What stands behind the account's margin and its losses."""
    portfolio, assets = account.portfolio, account.portfolio.assets
    spent = portfolio.margins.paid_paise + portfolio.charges_paise + sum(assets.withdrawals.values())
    return assets.balances.cash_paise + assets.collateral_paise - spent
