"""The RMS as a state machine: commands in, batches out."""

import logging
from collections.abc import Callable, Collection, Mapping

from msgspec.structs import replace

from common.wire.feed import Quote
from ledger.balances import Balances
from orders import commands
from orders.commands import Answer, Command, Enquiry, LineStatus, Recheck, Report, Request, VenueStatus
from orders.numbering import PARTITIONS, date_of
from orders.records import LINKED, Order
from orders.rms.core import reports
from orders.rms.core.account import Account, StoredAccount
from orders.rms.core.admission import Admission, Limits
from orders.rms.core.after_market import AfterMarket
from orders.rms.core.books import Batch, Books, Day
from orders.rms.core.follow_up import FollowUp
from orders.rms.core.placing import Placing
from orders.rms.core.requests import Requests
from orders.rms.core.routing import Router
from orders.rms.core.surveying import Surveyor
from orders.rms.core.watch import Watch
from orders.states import State
from risk.limits import Profile
from risk.margin.terms import Terms
from risk.terms import Name

logger = logging.getLogger(__name__)

# Below this, a change in the exchange's clock is the network's jitter.
CLOCK_TOLERANCE_US = 100_000
_ABOUT_ORDERS = (Report, Recheck)


class Machine:
    """The caller admits an account before it passes a command for it, and commits each batch before releasing it."""

    def __init__(
        self, quote: Callable[[int], Quote | None], day: Day | None, last_ids: dict[int, int], limits: Limits
    ) -> None:
        share = len(last_ids) / PARTITIONS
        self.books = Books(quote, day, last_ids)
        self.router = Router(self.books, share)
        self._after_market = AfterMarket(self.books, self.router, limits.releases_per_s * share)
        admission = Admission(self.books, limits, share)
        placing = Placing(self.books, self.router, admission, self._after_market)
        self._requests = Requests(self.books, self.router, admission, placing)
        self._follow_up = FollowUp(self.books, self.router, placing)
        self.watch = Watch(self.books, self.router, share)
        self._surveyor = Surveyor(self.books)

    def admit(self, accounts: Collection[StoredAccount], terms: Mapping[Name, Terms]) -> None:
        """Terms that are known already stay as they are: only `reprice` changes them, for all accounts at once."""
        books = self.books
        books.terms.update({name: each for name, each in terms.items() if name not in books.terms})
        for stored in accounts:
            account = books.accounts[stored.client_id] = Account(stored, books.terms, books.trading_date)
            self.watch.note(account)
        unfinished = [order for stored in accounts for order in stored.orders if not order.is_finished]
        for order in sorted(unfinished, key=lambda order: order.requested_us):
            if order.state is State.AMO_QUEUED:
                self._after_market.add(order)
            elif not (order.is_protecting and order.state is State.VALIDATED):
                self.router.resume(order)
            if order.ttl_minutes or order.cancel_reason or order.is_protecting:
                books.woken[order.order_id] = order

    def reprice(self, terms: Mapping[Name, Terms], profiles: Mapping[str, Profile]) -> None:
        """`profiles` has the broker's own limits under the empty id."""
        books = self.books
        changed = {name: each for name, each in terms.items() if books.terms.get(name, each) != each}
        books.terms.update(terms)
        books.set_limits(profiles[""].limits)
        books.batch.outdates_views = True
        for account in books.accounts.values():
            account.profile = profiles.get(account.client_id, account.profile)
            if changed:
                account.portfolio.reprice(changed, books.terms)
            self.watch.note(account)
        # Copies that wait in the batch were made under the old terms.
        for client_id, change in books.batch.changes.items():
            positions = books.accounts[client_id].portfolio.positions
            change.positions = {key: replace(positions[key]) for key in change.positions}

    def take_posting(self, client_id: str, balances: Balances, posted_withdrawals: Collection[str]) -> None:
        """The ledger's new balances, and the blocks that they replace, in one step."""
        account = self.books.accounts[client_id]
        account.portfolio.set_balances(balances)
        for reference in posted_withdrawals:
            account.portfolio.assets.withdrawals.pop(reference, None)
        self.watch.note(account)

    def restate(self, stored: StoredAccount) -> None:
        """The ledger's new balances and what is carried forward, for the trades that they replace, in one step."""
        books = self.books
        books.accounts[stored.client_id].restate(stored, books.terms, books.trading_date)
        books.batch.adjusted.add(stored.client_id)

    def apply(self, command: Command, now_us: int) -> Answer | None:
        books = self.books
        books.now_us = now_us
        if isinstance(command, Request):
            books.origin = command.origin
            return self._requests.handle(command)
        books.origin = commands.BY_EXCHANGE
        if isinstance(command, _ABOUT_ORDERS):
            order = books.accounts[command.client_id].orders.get(command.order_id)
            if order is None:
                logger.error("The exchange names an order that is not ours: %s", command)
            elif isinstance(command, Report):
                self._take_report(order, command)
            else:
                self.router.recheck(order)
        elif isinstance(command, commands.Survey):
            return self._surveyor.marks()
        elif isinstance(command, commands.Stocktake):
            return self._surveyor.stock(command)
        elif isinstance(command, Enquiry):
            return self._situation(command.client_id)
        elif isinstance(command, LineStatus):
            self.router.update_line(command)
        else:
            self._follow_venue(command)
        return None

    def tick(self, now_us: int) -> None:
        self.books.now_us, self.books.origin = now_us, commands.BY_BROKER
        self.router.chase()
        self._after_market.release()
        self._follow_up.tick()
        self.watch.tick()
        self._surveyor.tick()
        self.books.forget_expired_keys()

    def take_batch(self, now_us: int) -> Batch:
        self.books.now_us, self.books.origin = now_us, commands.BY_BROKER
        self._follow_up.attend()
        self.router.drain()
        batch, accounts = self.books.batch, self.books.accounts
        for client_id, change in batch.changes.items():
            change.usage = accounts[client_id].portfolio.usage_in_detail()
            self.watch.note(accounts[client_id])
        for client_id in batch.adjusted:
            self.watch.note(accounts[client_id])
        self.watch.follow_broker_collateral()
        self.books.batch = Batch()
        return batch

    def _take_report(self, order: Order, report: Report) -> None:
        before = replace(order) if order.variety in LINKED else None
        reports.handle(self.books, self.router, order, report)
        if before is not None:
            self.books.origin = commands.BY_BROKER
            self._follow_up.follow(order, before)

    def _situation(self, client_id: str) -> commands.Situation:
        books, account, awaited = self.books, self.books.accounts.get(client_id), self.router.awaited()
        return commands.Situation(
            books.market_us,
            books.trading_date,
            dict(books.phases),
            self.router.lines.reachable_venues(),
            commands.AccountSummary(account.seq, account.portfolio.available_paise) if account else None,
            self.router.lane_depths(),
            in_flight=len(awaited),
            unknown=sum(order.state is State.UNKNOWN for order in awaited),
        )

    def _follow_venue(self, status: VenueStatus) -> None:
        books = self.books
        if books.day is not None and status.trading_date < books.day.trading_date:
            return
        books.phases[status.venue] = status.phase
        self._after_market.follow_phase(status.venue, status.phase)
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
