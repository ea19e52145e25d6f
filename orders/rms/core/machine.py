"""The RMS as a state machine: commands in, batches out."""

import logging
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from common.wire.feed import Quote
from orders.commands import (
    AccountSummary,
    Answer,
    Command,
    Enquiry,
    LineStatus,
    Report,
    Request,
    Situation,
    VenueStatus,
)
from orders.numbering import date_of
from orders.rms.core import reports, requests
from orders.rms.core.account import Account, Contracts, StoredAccount
from orders.rms.core.books import Batch, Books, Day
from orders.rms.core.routing import Router

logger = logging.getLogger(__name__)

# Below this, a change in the exchange's clock is the network's jitter.
CLOCK_TOLERANCE_US = 100_000


class Machine:
    """The caller admits an account before it passes a command for it, and commits each batch before releasing it."""

    def __init__(self, quote: Callable[[int], Quote | None], day: Day | None, last_ids: dict[int, int]) -> None:
        self.books = Books(quote, day, last_ids)
        self.router = Router(self.books)

    def admit(self, accounts: Iterable[StoredAccount], contracts: Contracts) -> None:
        for stored in accounts:
            self.books.accounts[stored.client_id] = Account(stored, contracts, self.books.trading_date)
            for order in stored.orders:
                self.router.resume(order)

    def apply(self, command: Command, now_us: int) -> Answer | None:
        books = self.books
        books.now_us = now_us
        if isinstance(command, Request):
            return requests.handle(books, self.router, command)
        if isinstance(command, Report):
            if order := books.accounts[command.client_id].orders.get(command.order_id):
                reports.handle(books, self.router, order, command)
            else:
                logger.error("The exchange reports an order that is not ours: %s", command)
        elif isinstance(command, Enquiry):
            return self._situation(command.client_id)
        elif isinstance(command, LineStatus):
            self.router.update_line(command)
        else:
            self._follow_venue(command)
        return None

    def tick(self, now_us: int) -> None:
        self.books.now_us = now_us
        self.router.chase()

    def take_batch(self, now_us: int) -> Batch:
        self.books.now_us = now_us
        self.router.drain()
        batch, self.books.batch = self.books.batch, Batch()
        return batch

    def _situation(self, client_id: str) -> Situation:
        books, account = self.books, self.books.accounts.get(client_id)
        summary = AccountSummary(account.seq, account.portfolio.available_paise) if account else None
        return Situation(
            books.market_us, books.trading_date, dict(books.phases), self.router.reachable_venues(), summary
        )

    def _follow_venue(self, status: VenueStatus) -> None:
        books = self.books
        if books.day is not None and status.trading_date < books.day.trading_date:
            return
        books.phases[status.venue] = status.phase
        if books.day is None or status.trading_date > books.day.trading_date:
            unfinished = [
                order.order_id
                for account in books.accounts.values()
                for order in account.orders.values()
                if not order.is_finished
            ]
            open_since = date_of(min(unfinished)) if unfinished else status.trading_date
            books.begin_day(Day(status.trading_date, open_since, status.clock_offset_us))
        elif abs(status.clock_offset_us - books.day.clock_offset_us) > CLOCK_TOLERANCE_US:
            books.day = books.batch.day = replace(books.day, clock_offset_us=status.clock_offset_us)
