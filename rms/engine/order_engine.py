"""The order engine: a state machine that takes commands and produces batches to commit."""

from collections.abc import Callable, Collection, Mapping, Sequence

from msgspec.structs import replace

from ledger.balances import Balances
from marketdata.feed.packets import Quote
from marketdata.health import FeedHealth
from marketdata.venues import Phase
from orders.model import commands
from orders.model.account import Account, StoredAccount
from orders.model.commands import (
    Answer,
    Command,
    Dispute,
    Recheck,
    Recover,
    Report,
    Request,
    SessionStatus,
    StatusQuery,
    VenueStatus,
)
from orders.model.disputed import DISPUTED
from orders.model.numbering import PARTITIONS, date_of, is_id_of
from orders.model.records import LINKED, Day, Order
from orders.model.states import State
from risk.last_prices import is_stale
from risk.limits import Profile
from risk.margin.risk_parameters import RiskParameters
from risk.unbooked_actions import UnbookedAction
from risk.valuation import PRICES_STALE
from risk.vocabulary import CNC, Name
from rms.engine import reports
from rms.engine.admission import AdmissionControl, AdmissionLimits
from rms.engine.after_market import AfterMarketQueue
from rms.engine.ban_monitor import BanMonitor
from rms.engine.disputes import REQUEST_FAILED, Disputes
from rms.engine.engine_state import Batch, EngineConfig, EngineState
from rms.engine.exits import Exits
from rms.engine.follow_up import FollowUp
from rms.engine.margin_calls import SHORT_SINCE_KEY, MarginCalls
from rms.engine.margin_monitor import MarginMonitor
from rms.engine.placing import OrderPlacer
from rms.engine.planner import Planner
from rms.engine.price_recorder import LastPriceRecorder
from rms.engine.recovering import Recovery
from rms.engine.report_checks import is_unknown_order_report, mismatch
from rms.engine.requests import RequestHandler
from rms.engine.restoring import RestoreMonitor
from rms.engine.risk_scanner import RiskScanner
from rms.engine.routing import Router
from rms.engine.square_off import SquareOffs
from rms.engine.venue_closes import closed_today

# Below this, a change in the exchange's clock is the network's jitter.
CLOCK_TOLERANCE_US = 100_000
_SANDBOX = EngineConfig()


class OrderEngine:
    """Applies commands. The caller admits an account first, and commits each batch before releasing its effects."""

    def __init__(
        self,
        quote: Callable[[int], Quote | None],
        day: Day | None,
        last_ids: dict[int, int],
        limits: AdmissionLimits,
        setup: EngineConfig = _SANDBOX,
    ) -> None:
        share = len(last_ids) / PARTITIONS
        self.state = state = EngineState(quote, day, last_ids)
        self.router = router = Router(state, share)
        self._after_market = AfterMarketQueue(state, router, limits.releases_per_s * share)
        admission = AdmissionControl(state, limits, share)
        placing = OrderPlacer(state, router, admission, self._after_market)
        self._planner = Planner(state, router, placing, self._end_grace)
        self._requests = RequestHandler(state, router, admission, placing, self._planner)
        self._follow_up = FollowUp(state, router, placing)
        square_offs = SquareOffs(state, router, Exits(state, router, placing, self._planner))
        self._calls = MarginCalls(state, router, square_offs)
        self.monitor = MarginMonitor(state, square_offs, self._calls, share, setup)
        self._bans = BanMonitor(state, router, self._calls)
        self._price_recorder = LastPriceRecorder(state)
        self._risk_scanner = RiskScanner(state)
        self.disputes = Disputes(state)
        self.restoring = RestoreMonitor(state)
        self._recovery = Recovery(state, router)

    def admit(self, accounts: Collection[StoredAccount], params: Mapping[Name, RiskParameters]) -> None:
        """Adds accounts to memory. Known risk parameters are kept: only `reprice` changes them, for all accounts."""
        state = self.state
        state.params.update({name: each for name, each in params.items() if name not in state.params})
        self._bans.follow_parameters(params.values())
        for stored in accounts:
            state.actions = stored.actions
            account = Account(stored, state.params, state.trading_date, state.closed_today)
            state.accounts[stored.client_id] = account
            self.disputes.mark(account)
            self._note(account)
            if SHORT_SINCE_KEY in account.keys:
                self.monitor.review_soon(account)
        self.monitor.follow_broker_collateral()
        unfinished = [order for stored in accounts for order in stored.orders if not order.is_finished]
        for order in sorted(unfinished, key=lambda order: order.requested_us):
            if order.state is State.AMO_QUEUED:
                self._after_market.add(order)
            elif order.state is State.PLANNED:
                self._planner.resume(order)
            elif not (order.is_protecting and order.state is State.VALIDATED):
                self.router.resume(order)
            if order.ttl_minutes or order.cancel_reason or order.is_protecting:
                state.pending_follow_up[order.order_id] = order

    def reprice(
        self,
        params: Mapping[Name, RiskParameters],
        profiles: Mapping[str, Profile],
        actions: Sequence[UnbookedAction] = (),
    ) -> None:
        """Applies new risk parameters and limits. `profiles` has the broker's own limits under the empty id."""
        state = self.state
        changed = {name: each for name, each in params.items() if state.params.get(name, each) != each}
        state.params.update(params)
        self._bans.follow_parameters(params.values())
        state.set_limits(profiles[""].limits)
        state.batch.invalidates_cache, state.actions = True, actions
        self._price_recorder.held.clear()
        for account in state.accounts.values():
            account.profile = profiles.get(account.client_id, account.profile)
            if changed:
                account.portfolio.reprice(changed, state.params)
            for action in actions:
                account.portfolio.follow_action(action, state.params)
            self._note(account)
        self.monitor.follow_broker_collateral()
        if any(name != each.name for name, each in changed.items()):
            state.origin = commands.BY_BROKER
            self._after_market.cancel_renamed()
        # The positions already copied into the batch were made under the old parameters.
        for client_id, change in state.batch.changes.items():
            positions = state.accounts[client_id].portfolio.positions
            change.positions = {key: replace(positions[key]) for key in change.positions if key in positions}

    def follow_prices(self, tokens: Collection[int], health: FeedHealth, now_us: int) -> None:
        """Takes in the feed's health, and the `tokens` whose quotes have changed."""
        state = self.state
        state.now_us = now_us
        state.prices.is_stale = is_stale(health, now_us, state.market_us)
        self._price_recorder.follow_prices(tokens)
        self.monitor.follow_prices(tokens)

    def take_posting(self, client_id: str, balances: Balances, posted_withdrawals: Collection[str]) -> None:
        """Takes in the ledger's new balances and releases the withdrawal blocks that they replace, in one step."""
        account = self.state.accounts[client_id]
        account.portfolio.set_balances(balances)
        for reference in posted_withdrawals:
            account.portfolio.assets.withdrawals.pop(reference, None)
        self.monitor.note(account)

    def restate(self, stored: StoredAccount) -> None:
        """Rebuilds an account's money from its new balances and carry, which replace its posted trades in one step."""
        state = self.state
        account = state.accounts[stored.client_id]
        account.restate(stored, state.params, state.trading_date, state.closed_today)
        self.disputes.mark(account)
        self._note(account)
        state.batch.adjusted.add(stored.client_id)

    def apply(self, command: Command, now_us: int) -> Answer | None:
        state = self.state
        state.now_us = now_us
        if isinstance(command, Request):
            if command.client_id in self.disputes.kept and self.disputes.has_failed(command):
                return REQUEST_FAILED
            state.origin = command.origin
            return self._requests.handle(command)
        state.origin = commands.BY_EXCHANGE
        if isinstance(command, Report):
            self._take_report(command)
        elif isinstance(command, Recover):
            if not self.restoring.is_halted:
                return commands.Refused("NOT_RESTORED", "The broker is not waiting to open after a restore.")
            self.restoring.drop_queued()
            return REQUEST_FAILED if self.disputes.has_failed(command) else self._recovery.recover(command)
        elif isinstance(command, Recheck):
            if order := state.accounts[command.client_id].orders.get(command.order_id):
                self.router.recheck(order)
        elif isinstance(command, commands.FundsQuery):
            return self._appraisal(state.accounts[command.client_id])
        elif isinstance(command, commands.Disputed):
            if not self.disputes.has_failed(command):
                self.disputes.keep(command, command.kind, command.cause)
        elif isinstance(command, commands.RiskSnapshotQuery):
            return self._risk_scanner.marks()
        elif isinstance(command, commands.ExposureQuery):
            return self._risk_scanner.stock(command)
        elif isinstance(command, StatusQuery):
            return self._status(command.client_id)
        elif isinstance(command, SessionStatus):
            self.router.update_line(command)
            if command.is_synced:
                self.restoring.caught_up.add(command.name)
        else:
            self._follow_venue(command)
        return None

    def tick(self, now_us: int) -> None:
        self.state.now_us, self.state.origin = now_us, commands.BY_BROKER
        self.router.chase()
        self._after_market.release()
        self._follow_up.tick()
        self._planner.tick()
        self._follow_closes()
        self.monitor.tick()
        self._price_recorder.tick()
        self._risk_scanner.tick()
        self.state.forget_expired_keys()

    def take_batch(self, now_us: int) -> Batch:
        self.state.now_us, self.state.origin = now_us, commands.BY_BROKER
        if self.state.halt:
            # Only cancels go. Stop legs and plans stay pending until the broker opens.
            self.restoring.drop_queued()
            self.router.drain()
        else:
            self._bans.attend()
            self._follow_up.attend()
            self.router.drain()
            self._planner.attend()
            # A plan's next step may cancel a stop, and a request that timed out in its queue may have ended a step.
            self._follow_up.attend()
        batch, accounts = self.state.batch, self.state.accounts
        for client_id, change in batch.changes.items():
            change.usage = accounts[client_id].portfolio.usage_in_detail()
            self.monitor.note(accounts[client_id])
            for position in change.positions.values():
                if position.product is not CNC and position.contract.token not in self._price_recorder.held:
                    self._note(accounts[client_id])
        for client_id in batch.adjusted:
            self._note(accounts[client_id])
        self.monitor.follow_broker_collateral()
        self.state.batch = Batch()
        return batch

    def pause_s(self) -> int:
        """Returns how long the next tick can wait while prices move, or 0 if no account has anything at stake."""
        if self.router.awaited() or any(self.router.lane_depths()) or self._after_market.is_releasing:
            return 1
        if self.monitor.is_busy:
            return 5
        return 60 if any(each.orders or each.portfolio.tokens() for each in self.state.accounts.values()) else 0

    def conditions(self) -> dict[str, str]:
        """Returns what keeps some or all accounts from opening positions, as messages for the staff by code."""
        state, found = self.state, {}
        if state.halt:
            found[state.halt.code] = state.halt.message
        if state.broker_close_only:
            found[state.broker_close_only.code] = self.monitor.collateral_alert
        if disputed := self.disputes.accounts_held():
            found[DISPUTED] = f"Accounts that can only close positions until a break is resolved: {disputed:,}."
        if state.prices.is_stale:
            found[PRICES_STALE.code] = PRICES_STALE.message
        elif unquoted := state.prices.unquoted & self._price_recorder.held:
            found["PRICE_UNKNOWN"] = f"Instruments that are held on margin and have no price: {len(unquoted):,}."
        return found

    def _note(self, account: Account) -> None:
        self.monitor.note(account)
        self._price_recorder.hold(account.portfolio.tokens())
        self._bans.note(account)

    def _end_grace(self, account: Account) -> None:
        self._calls.end_grace(account)
        self.monitor.review_soon(account)

    def _appraisal(self, account: Account) -> commands.WithdrawableFunds:
        state, portfolio = self.state, account.portfolio
        doubt = state.halt or portfolio.value(state.prices).close_only
        return commands.WithdrawableFunds(
            portfolio.spare_paise(state.prices), dict(portfolio.assets.withdrawals), doubt
        )

    def _follow_closes(self) -> None:
        """Notes the delivery cut-off and each venue's close, after which more of a delivery counts against funds."""
        state = self.state
        if state.day is None:
            return
        closed = closed_today(state, state.day, self.router.lines.reachable_venues())
        if closed != state.day.closed_today:
            state.day = state.batch.day = replace(state.day, closed_today=closed)
            for account in state.accounts.values():
                account.portfolio.closed_today = closed
                if account.portfolio.may_deliver():
                    state.batch.adjusted.add(account.client_id)

    def _take_report(self, report: Report) -> None:
        state, disputes = self.state, self.disputes
        if report.client_id in disputes.kept and disputes.has_failed(report):
            return
        account = state.accounts[report.client_id]
        is_halted = self.restoring.is_halted
        if (order := account.orders.get(report.order_id)) is None:
            # After a restore, such an order is recovered from the exchange's records.
            if not (is_unknown_order_report(report) or (is_halted and is_id_of(report.order_id, report.client_id))):
                disputes.keep(report, Dispute.UNKNOWN_ORDER, f"{report.client_id} has no order {report.order_id}.")
        elif is_halted:
            self.restoring.drop_queued()
            if cause := self._recovery.take_report(order, report):
                disputes.keep(report, Dispute.MISMATCH, cause)
        elif cause := mismatch(order, report, account.trades, state.trading_date):
            disputes.keep(report, Dispute.MISMATCH, cause)
        else:
            self._follow_report(order, report)

    def _follow_report(self, order: Order, report: Report) -> None:
        before = replace(order) if order.variety in LINKED else None
        reports.handle(self.state, self.router, order, report)
        if before is not None:
            self.state.origin = commands.BY_BROKER
            self._follow_up.follow(order, before)

    def _status(self, client_id: str) -> commands.RmsStatus:
        state, account, awaited = self.state, self.state.accounts.get(client_id), self.router.awaited()
        return commands.RmsStatus(
            state.market_us,
            state.trading_date,
            state.phases | dict.fromkeys(state.post_close, Phase.POST_CLOSE),
            self.router.lines.reachable_venues(),
            commands.AccountSummary(account.seq, account.portfolio.available_paise) if account else None,
            self.router.lane_depths(),
            in_flight=len(awaited),
            unknown=sum(order.state is State.UNKNOWN for order in awaited),
            conditions=self.conditions(),
            close_only=state.halt or state.broker_close_only,
        )

    def _follow_venue(self, status: VenueStatus) -> None:
        state = self.state
        if state.day is not None and status.trading_date < state.day.trading_date:
            return
        state.phases[status.venue], state.phase_dates[status.venue] = status.phase, status.trading_date
        state.post_close.discard(status.venue)
        if status.phase is Phase.POST_CLOSE:
            state.phases[status.venue] = Phase.CLOSED
            state.post_close.add(status.venue)
        self._after_market.follow_phase(status.venue, state.phases[status.venue])
        if state.day is None or status.trading_date > state.day.trading_date:
            unfinished = [
                order.order_id
                for account in state.accounts.values()
                for order in account.orders.values()
                if not order.is_finished
            ]
            open_since = date_of(min(unfinished)) if unfinished else status.trading_date
            state.begin_day(Day(status.trading_date, open_since, status.clock_offset_us))
            self.restoring.start_ids(state.now_us)
        elif abs(status.clock_offset_us - state.day.clock_offset_us) > CLOCK_TOLERANCE_US:
            state.day = state.batch.day = replace(state.day, clock_offset_us=status.clock_offset_us)
        self._follow_closes()
