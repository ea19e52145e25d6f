"""The order engine: a state machine that takes commands and produces batches to commit."""

from collections.abc import Callable, Collection, Mapping, Sequence

from msgspec.structs import replace

from ledger.balances import Balances
from marketdata.feed.packets import Quote
from marketdata.health import Health
from orders.model import commands
from orders.model.account import Account, StoredAccount
from orders.model.commands import (
    Answer,
    Command,
    Dispute,
    Enquiry,
    LineStatus,
    Recheck,
    Recover,
    Report,
    Request,
    VenueStatus,
)
from orders.model.disputed import DISPUTED
from orders.model.numbering import PARTITIONS, date_of, is_id_of
from orders.model.records import LINKED, Day, Order
from orders.model.states import State
from risk.last_prices import is_stale
from risk.limits import Profile
from risk.margin.terms import Terms
from risk.terms import CNC, Name
from risk.unbooked_actions import UnbookedAction
from risk.valuation import PRICES_STALE
from rms.engine import reports
from rms.engine.admission import Admission, Limits
from rms.engine.after_market import AfterMarket
from rms.engine.books import Batch, Books, Setup
from rms.engine.closes import closed_today
from rms.engine.disputes import REQUEST_FAILED, Disputes
from rms.engine.exits import Exits
from rms.engine.follow_up import FollowUp
from rms.engine.margin_calls import SHORT_SINCE_KEY, MarginCalls
from rms.engine.placing import Placing
from rms.engine.planner import Planner
from rms.engine.price_memory import PriceMemory
from rms.engine.recovering import Recovery
from rms.engine.report_checks import denies_the_order, mismatch
from rms.engine.requests import Requests
from rms.engine.restoring import Restoring
from rms.engine.routing import Router
from rms.engine.square_off import SquareOffs
from rms.engine.surveying import Surveyor
from rms.engine.watch import Watch

# Below this, a change in the exchange's clock is the network's jitter.
CLOCK_TOLERANCE_US = 100_000
_SANDBOX = Setup()


class Machine:
    """Applies commands. The caller admits an account first, and commits each batch before releasing its effects."""

    def __init__(
        self,
        quote: Callable[[int], Quote | None],
        day: Day | None,
        last_ids: dict[int, int],
        limits: Limits,
        setup: Setup = _SANDBOX,
    ) -> None:
        share = len(last_ids) / PARTITIONS
        self.books = books = Books(quote, day, last_ids)
        self.router = router = Router(books, share)
        self._after_market = AfterMarket(books, router, limits.releases_per_s * share)
        admission = Admission(books, limits, share)
        placing = Placing(books, router, admission, self._after_market)
        self._planner = Planner(books, router, placing, self._end_grace)
        self._requests = Requests(books, router, admission, placing, self._planner)
        self._follow_up = FollowUp(books, router, placing)
        square_offs = SquareOffs(books, router, Exits(books, router, placing, self._planner))
        self._calls = MarginCalls(books, router, square_offs)
        self.watch = Watch(books, square_offs, self._calls, share, setup)
        self._price_memory = PriceMemory(books)
        self._surveyor = Surveyor(books)
        self.disputes = Disputes(books)
        self.restoring = Restoring(books)
        self._recovery = Recovery(books, router)

    def admit(self, accounts: Collection[StoredAccount], terms: Mapping[Name, Terms]) -> None:
        """Adds accounts to memory. Known risk parameters are kept: only `reprice` changes them, for all accounts."""
        books = self.books
        books.terms.update({name: each for name, each in terms.items() if name not in books.terms})
        for stored in accounts:
            books.actions = stored.actions
            account = Account(stored, books.terms, books.trading_date, books.day.closed_today if books.day else ())
            books.accounts[stored.client_id] = account
            self.disputes.mark(account)
            self._note(account)
            if SHORT_SINCE_KEY in account.keys:
                self.watch.review_soon(account)
        self.watch.follow_broker_collateral()
        unfinished = [order for stored in accounts for order in stored.orders if not order.is_finished]
        for order in sorted(unfinished, key=lambda order: order.requested_us):
            if order.state is State.AMO_QUEUED:
                self._after_market.add(order)
            elif order.state is State.PLANNED:
                self._planner.resume(order)
            elif not (order.is_protecting and order.state is State.VALIDATED):
                self.router.resume(order)
            if order.ttl_minutes or order.cancel_reason or order.is_protecting:
                books.woken[order.order_id] = order

    def reprice(
        self, terms: Mapping[Name, Terms], profiles: Mapping[str, Profile], actions: Sequence[UnbookedAction] = ()
    ) -> None:
        """Applies new risk parameters and limits. `profiles` has the broker's own limits under the empty id."""
        books = self.books
        changed = {name: each for name, each in terms.items() if books.terms.get(name, each) != each}
        books.terms.update(terms)
        books.set_limits(profiles[""].limits)
        books.batch.outdates_views, books.actions = True, actions
        self._price_memory.held.clear()
        for account in books.accounts.values():
            account.profile = profiles.get(account.client_id, account.profile)
            if changed:
                account.portfolio.reprice(changed, books.terms)
            for action in actions:
                account.portfolio.follow_action(action, books.terms)
            self._note(account)
        self.watch.follow_broker_collateral()
        # The positions already copied into the batch were made under the old parameters.
        for client_id, change in books.batch.changes.items():
            positions = books.accounts[client_id].portfolio.positions
            change.positions = {key: replace(positions[key]) for key in change.positions if key in positions}

    def follow_prices(self, tokens: Collection[int], health: Health, now_us: int) -> None:
        """Takes in the feed's health, and the `tokens` whose quotes have changed."""
        books = self.books
        books.now_us = now_us
        books.prices.is_stale = is_stale(health, now_us, books.market_us)
        self._price_memory.follow_prices(tokens)
        self.watch.follow_prices(tokens)

    def take_posting(self, client_id: str, balances: Balances, posted_withdrawals: Collection[str]) -> None:
        """Takes in the ledger's new balances and releases the withdrawal blocks that they replace, in one step."""
        account = self.books.accounts[client_id]
        account.portfolio.set_balances(balances)
        for reference in posted_withdrawals:
            account.portfolio.assets.withdrawals.pop(reference, None)
        self.watch.note(account)

    def restate(self, stored: StoredAccount) -> None:
        """Rebuilds an account's money from its new balances and carry, which replace its posted trades in one step."""
        books = self.books
        account = books.accounts[stored.client_id]
        account.restate(stored, books.terms, books.trading_date)
        self.disputes.mark(account)
        account.portfolio.closed_today = books.day.closed_today if books.day else ()
        self._note(account)
        books.batch.adjusted.add(stored.client_id)

    def apply(self, command: Command, now_us: int) -> Answer | None:
        books = self.books
        books.now_us = now_us
        if isinstance(command, Request):
            if command.client_id in self.disputes.kept and self.disputes.has_failed(command):
                return REQUEST_FAILED
            books.origin = command.origin
            return self._requests.handle(command)
        books.origin = commands.BY_EXCHANGE
        if isinstance(command, Report):
            self._take_report(command)
        elif isinstance(command, Recover):
            if not self.restoring.is_halted:
                return commands.Refused("NOT_RESTORED", "The broker is not waiting to open after a restore.")
            self.restoring.drop_queued()
            return REQUEST_FAILED if self.disputes.has_failed(command) else self._recovery.recover(command)
        elif isinstance(command, Recheck):
            if order := books.accounts[command.client_id].orders.get(command.order_id):
                self.router.recheck(order)
        elif isinstance(command, commands.Appraise):
            return self._appraisal(books.accounts[command.client_id])
        elif isinstance(command, commands.Disputed):
            if not self.disputes.has_failed(command):
                self.disputes.keep(command, command.kind, command.cause)
        elif isinstance(command, commands.Survey):
            return self._surveyor.marks()
        elif isinstance(command, commands.Stocktake):
            return self._surveyor.stock(command)
        elif isinstance(command, Enquiry):
            return self._situation(command.client_id)
        elif isinstance(command, LineStatus):
            self.router.update_line(command)
            if command.is_level:
                self.restoring.caught_up.add(command.name)
        else:
            self._follow_venue(command)
        return None

    def tick(self, now_us: int) -> None:
        self.books.now_us, self.books.origin = now_us, commands.BY_BROKER
        self.router.chase()
        self._after_market.release()
        self._follow_up.tick()
        self._planner.tick()
        self._follow_closes()
        self.watch.tick()
        self._price_memory.tick()
        self._surveyor.tick()
        self.books.forget_expired_keys()

    def take_batch(self, now_us: int) -> Batch:
        self.books.now_us, self.books.origin = now_us, commands.BY_BROKER
        if self.books.halt:
            # Only cancels go. Stop legs and plans stay pending until the broker opens.
            self.restoring.drop_queued()
            self.router.drain()
        else:
            self._follow_up.attend()
            self.router.drain()
            self._planner.attend()
            # A plan's next step may cancel a stop, and a request that timed out in its queue may have ended a step.
            self._follow_up.attend()
        batch, accounts = self.books.batch, self.books.accounts
        for client_id, change in batch.changes.items():
            change.usage = accounts[client_id].portfolio.usage_in_detail()
            self.watch.note(accounts[client_id])
            for position in change.positions.values():
                if position.product is not CNC and position.contract.token not in self._price_memory.held:
                    self._note(accounts[client_id])
        for client_id in batch.adjusted:
            self._note(accounts[client_id])
        self.watch.follow_broker_collateral()
        self.books.batch = Batch()
        return batch

    def conditions(self) -> dict[str, str]:
        """Returns what keeps some or all accounts from opening positions, as messages for the staff by code."""
        books, found = self.books, {}
        if books.halt:
            found[books.halt.code] = books.halt.message
        if books.broker_close_only:
            found[books.broker_close_only.code] = self.watch.collateral_alert
        if disputed := self.disputes.accounts_held():
            found[DISPUTED] = f"Accounts that can only close positions until a break is resolved: {disputed:,}."
        if books.prices.is_stale:
            found[PRICES_STALE.code] = PRICES_STALE.message
        elif unquoted := books.prices.unquoted & self._price_memory.held:
            found["PRICE_UNKNOWN"] = f"Instruments that are held on margin and have no price: {len(unquoted):,}."
        return found

    def _note(self, account: Account) -> None:
        self.watch.note(account)
        self._price_memory.hold(account.portfolio.tokens())

    def _end_grace(self, account: Account) -> None:
        self._calls.end_grace(account)
        self.watch.review_soon(account)

    def _appraisal(self, account: Account) -> commands.Appraisal:
        books, portfolio = self.books, account.portfolio
        doubt = books.halt or portfolio.value(books.prices).close_only
        return commands.Appraisal(portfolio.spare_paise(books.prices), dict(portfolio.assets.withdrawals), doubt)

    def _follow_closes(self) -> None:
        """Notes the delivery cut-off and each venue's close, after which more of a delivery counts against funds."""
        books = self.books
        if books.day is None:
            return
        closed = closed_today(books, books.day, self.router.lines.reachable_venues())
        if closed != books.day.closed_today:
            books.day = books.batch.day = replace(books.day, closed_today=closed)
            for account in books.accounts.values():
                account.portfolio.closed_today = closed
                if account.portfolio.may_deliver():
                    books.batch.adjusted.add(account.client_id)

    def _take_report(self, report: Report) -> None:
        books, disputes = self.books, self.disputes
        if report.client_id in disputes.kept and disputes.has_failed(report):
            return
        account = books.accounts[report.client_id]
        is_halted = self.restoring.is_halted
        if (order := account.orders.get(report.order_id)) is None:
            # After a restore, such an order is recovered from the exchange's records.
            if not (denies_the_order(report) or (is_halted and is_id_of(report.order_id, report.client_id))):
                disputes.keep(report, Dispute.UNKNOWN_ORDER, f"{report.client_id} has no order {report.order_id}.")
        elif is_halted:
            self.restoring.drop_queued()
            if cause := self._recovery.take_report(order, report):
                disputes.keep(report, Dispute.MISMATCH, cause)
        elif cause := mismatch(order, report, account.trades, books.trading_date):
            disputes.keep(report, Dispute.MISMATCH, cause)
        else:
            self._follow_report(order, report)

    def _follow_report(self, order: Order, report: Report) -> None:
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
            conditions=self.conditions(),
            close_only=books.halt or books.broker_close_only,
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
            self.restoring.start_ids(books.now_us)
        elif abs(status.clock_offset_us - books.day.clock_offset_us) > CLOCK_TOLERANCE_US:
            books.day = books.batch.day = replace(books.day, clock_offset_us=status.clock_offset_us)
        self._follow_closes()
