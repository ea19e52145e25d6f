"""Loads accounts and contracts when they are first needed, so that start-up reads only what is live."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Sequence, Set
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import msgspec
from django.conf import settings
from django.utils.crypto import salted_hmac
from msgspec.structs import replace

from accounts import mtf_consent
from common.clock import SECOND_US, real_time_us
from common.db import aio
from ledger.balances import Balances
from marketdata.calendar import Calendar
from marketdata.contracts import Contract
from marketdata.feed.packets import Quote
from marketdata.selectors import contracts_named, stored_calendar
from orders import history, selectors
from orders.model.account import StoredAccount
from orders.model.commands import Basket, Convert, Disputed, Exit, ForAccount, Place, Pledge, Recover, Request
from orders.model.disputed import DisputeStatus
from orders.model.records import Day, Order, RestoreStatus, TradeIdentity
from orders.model.states import FINAL
from risk.actions import unbooked_actions
from risk.limits import Profile
from risk.margin.risk_parameters import RiskParameters
from risk.selectors import profiles_of
from risk.unbooked_actions import UnbookedAction
from risk.vocabulary import Name
from rms.engine.admission import AdmissionLimits
from rms.engine.engine_state import Batch, EngineConfig
from rms.engine.order_engine import OrderEngine

Sender = TypeVar("Sender")

KEEP_FINISHED_US = 3 * SECOND_US
HOLDERS_AT_ONCE = 50
HOLDERS_PAUSE_S = 0.1
_FOR_INSTRUMENTS = (Place, Convert, Pledge)


@dataclass
class LoadRequest:
    """What the loader is to read from Postgres."""

    accounts: set[str] = field(default_factory=set)
    restated: set[str] = field(default_factory=set)  # in memory, but the ledger has taken some of their trades
    balances: set[str] = field(default_factory=set)
    withdrawals: set[str] = field(default_factory=set)  # blocked in those accounts, and perhaps posted by now
    listed: set[Name] = field(default_factory=set)
    orders: set[int] = field(default_factory=set)  # finished, yet named by a command
    params: set[Name] = field(default_factory=set)  # these two are in memory, and out of date
    profiles: set[str] = field(default_factory=set)
    known: Set[Name] = frozenset()  # risk parameters that need not be read again


@dataclass
class LoadResult:
    """What the loader has read, all from one snapshot."""

    accounts: Collection[StoredAccount]
    restated: Collection[StoredAccount]
    balances: dict[str, Balances]
    revisions: dict[str, int]  # that those balances go with
    fills: list[tuple[str, TradeIdentity]]  # of `orders`
    posted_withdrawals: list[str]
    listed: dict[Name, Contract]
    orders: list[Order]
    params: dict[Name, RiskParameters]
    profiles: dict[str, Profile]
    actions: Sequence[UnbookedAction] = ()  # read along with all the risk parameters
    disputes: dict[str, dict[str, DisputeStatus]] = field(
        default_factory=dict
    )  # of `accounts`, `restated` and `balances`
    restores: RestoreStatus | None = None  # read along with all the risk parameters
    calendar: Calendar | None = None  # likewise
    without_mtf_consent: Set[str] = frozenset()  # of `balances` and `restated`


Fetch = Callable[[LoadRequest, Day | None], Awaitable[LoadResult]]
FindHolders = Callable[[Collection[int]], Awaitable[list[str]]]


class _Finished(msgspec.Struct, gc=False):
    at_us: int
    client_id: str
    order_id: int
    version: int


def load_engine(partitions: Collection[int], quote: Callable[[int], Quote | None]) -> OrderEngine:
    """Builds an engine from what the last owner committed, with every account that has an unfinished order."""
    day, limits = selectors.day_of(partitions), msgspec.convert(settings.ORDER_LIMITS, AdmissionLimits)
    last_ids = {partition: selectors.last_order_id(day, partition) if day else 0 for partition in partitions}
    setup = EngineConfig(salted_hmac("peak margin", "").digest(), needs_collateral=not settings.SANDBOX)
    engine = OrderEngine(quote, day, last_ids, limits, setup)
    engine.state.prices.remembered = selectors.remembered_quotes(day)
    engine.state.calendar = stored_calendar()
    engine.restoring.follow(selectors.restores())
    if day is not None:
        clients = set(selectors.clients_with_unfinished_orders(day, partitions))
        found = _fetch(LoadRequest(accounts=clients, profiles={""}), day)
        engine.state.set_limits(found.profiles[""].limits)
        engine.admit(found.accounts, found.params)
        engine.disputes.follow(found.disputes)
    return engine


def _fetch(wanted: LoadRequest, day: Day | None) -> LoadResult:
    with selectors.snapshot():
        today = selectors.date_of_rates(day)
        accounts = selectors.stored_accounts(wanted.accounts, day, with_finished=False)
        for key in selectors.keys_of(accounts.keys(), real_time_us()):
            accounts[key.client_id].keys.append(key)
        traders = [client_id for client_id, each in accounts.items() if each.seq]
        for client_id, placed in history.placed_on(today, traders).items():
            accounts[client_id].placed_today = placed
        for client_id, tagged in history.tagged_on(today, [each for each in traders if accounts[each].trades]).items():
            accounts[client_id].tagged = tagged
        once_closed = (order for each in accounts.values() if each.carried.day for order in each.orders)
        for client_id, identity in selectors.fills_of(once_closed):
            accounts[client_id].booked.append(identity)
        restated = selectors.stored_accounts(wanted.restated, day, with_finished=False).values()
        profiles = profiles_of(wanted.accounts | wanted.profiles, today) if accounts or wanted.profiles else {}
        for client_id, account in accounts.items():
            account.profile = profiles[client_id]
        orders, listed = selectors.orders_with_ids(wanted.orders), contracts_named(wanted.listed)
        names = selectors.names_in([*accounts.values(), *restated]) | {
            (order.exchange, order.symbol) for order in orders
        }
        params = selectors.parameters_of((names | listed.keys() | wanted.params) - wanted.known, today)
        posted = selectors.posted_withdrawals(wanted.withdrawals)
        balances = selectors.balances_with_pay_ins(wanted.balances, day)
        revisions = selectors.revisions(wanted.balances)
        fills = selectors.fills_of(orders)
        actions = unbooked_actions(today) if "" in wanted.profiles else []
        found = (balances, revisions, fills, posted, listed, orders, params, profiles, actions)
        disputes = selectors.disputes_of(wanted.accounts | wanted.restated | wanted.balances)
        restores, calendar = (selectors.restores(), stored_calendar()) if "" in wanted.profiles else (None, None)
        without_consent = mtf_consent.lacking(wanted.balances | wanted.restated)
        return LoadResult(accounts.values(), restated, *found, disputes, restores, calendar, without_consent)


async def from_postgres(wanted: LoadRequest, day: Day | None) -> LoadResult:
    return await aio.in_thread(_fetch, wanted, day)


async def _holders_in_postgres(partitions: Collection[int]) -> list[str]:
    return await aio.in_thread(selectors.clients_with_positions, partitions)


def _subject_of(command: ForAccount) -> Name | list[Name] | int | None:
    """Returns the instrument, the instruments or the order that must be in memory for a command."""
    subject = command.action if isinstance(command, Request) else command
    if isinstance(subject, _FOR_INSTRUMENTS):
        return subject.exchange, subject.symbol
    if isinstance(subject, Exit):
        return subject.place.exchange, subject.place.symbol
    if isinstance(subject, Basket):
        return [(place.exchange, place.symbol) for place in subject.places]
    return getattr(subject, "order_id", None)


class Loader(Generic[Sender]):
    """Holds back a client's commands, in order, while anything that one of them needs is being read."""

    def __init__(
        self,
        engine: OrderEngine,
        apply: Callable[[ForAccount, Sender], None],
        fetch: Fetch = from_postgres,
        find_holders: FindHolders = _holders_in_postgres,
    ) -> None:
        self._engine = engine
        self._fetch = fetch
        self._find_holders = find_holders
        self._state = engine.state
        self._apply = apply
        self._parked: dict[str, list[tuple[ForAccount, Sender]]] = {}
        self._posted: set[str] = set()
        self._outdated: set[str] = set()  # accounts whose day has been closed, and that are to be rebuilt
        self._ready_to_rebuild: deque[str] = deque()  # those of them whose every change is in Postgres
        self._finished: deque[_Finished] = deque()
        self._catalogue_version = 0
        self._has_work = asyncio.Event()
        self._has_loaded = asyncio.Event()
        self.has_new_holders = asyncio.Event()  # of positions that did not come through this RMS

    @property
    def is_idle(self) -> bool:
        return not (self._parked or self._state.awaits_rates)

    def is_ready_for(self, command: ForAccount) -> bool:
        if type(command) is Disputed:  # it may name no account at all
            return True
        account = self._state.accounts.get(command.client_id)
        if account is None or command.client_id in self._parked or type(command) is Recover:
            return False
        subject = _subject_of(command)
        if isinstance(subject, int):
            return subject in account.orders
        if isinstance(subject, list):
            return all(name in self._state.contracts for name in subject)
        return subject in self._state.contracts if subject else not self._state.awaits_rates

    def park(self, command: ForAccount, sender: Sender) -> None:
        self._parked.setdefault(command.client_id, []).append((command, sender))
        self._has_work.set()

    def refresh_balances(self, client_id: str) -> None:
        if client_id in self._state.accounts or client_id in self._parked:
            self._posted.add(client_id)
            self._state.awaiting_ledger.add(client_id)
            self._parked.setdefault(client_id, [])
            self._has_work.set()

    def forget_rates(self) -> None:
        """Starts a reload of the instruments, rates and limits. New orders wait until it is done."""
        self._state.contracts.clear()
        self._state.awaits_rates = True
        self._catalogue_version += 1
        self._has_work.set()

    async def follow_holders(self, partitions: Collection[int]) -> None:
        while True:
            self.has_new_holders.clear()
            await self._load_holders(partitions)
            await self.has_new_holders.wait()

    async def _load_holders(self, partitions: Collection[int]) -> None:
        """Loads the accounts with positions, which need monitoring even when idle. It is slow, to spare orders."""
        holders = await self._find_holders(partitions)
        while holders:
            some, holders = holders[:HOLDERS_AT_ONCE], holders[HOLDERS_AT_ONCE:]
            if missing := [client_id for client_id in some if client_id not in self._state.accounts]:
                for client_id in missing:
                    self._parked.setdefault(client_id, [])
                self._has_work.set()
                self._has_loaded.clear()
                await self._has_loaded.wait()
                await asyncio.sleep(HOLDERS_PAUSE_S)

    def note_finished(self, batch: Batch) -> None:
        """Notes a batch's finished orders, to evict them later. Call it before the batch's `follow_commit`."""
        now_us = self._state.now_us
        self._finished += [
            _Finished(now_us, event.client_id, event.order_id, event.version)
            for change in batch.changes.values()
            for event in change.events
            if event.state in FINAL and event.is_finished
        ]

    def follow_commit(self, awaited_by: Collection[str]) -> None:
        """Acknowledges that some batches, and all before them, are committed. `awaited_by` is from those batches."""
        if awaited_by:
            self._ready_to_rebuild += awaited_by
            self._has_work.set()
        self._forget_finished()

    def _forget_finished(self) -> None:
        """Evicts finished orders from memory, after a short wait for any late reports and retries."""
        now_us = self._state.now_us
        while self._finished and now_us > self._finished[0].at_us + KEEP_FINISHED_US:
            finished = self._finished.popleft()
            orders = self._state.accounts[finished.client_id].orders
            if finished.client_id in self._parked:
                self._finished.append(replace(finished, at_us=now_us))
            elif (order := orders.get(finished.order_id)) is not None and order.version == finished.version:
                del orders[finished.order_id]

    async def run(self) -> None:
        while True:
            await self._has_work.wait()
            self._has_work.clear()
            counts = {client_id: len(commands) for client_id, commands in self._parked.items()}
            wanted, version = self._wanted(), self._catalogue_version
            found = await self._fetch(wanted, self._state.day)
            self._install(found)
            self._has_loaded.set()
            if version != self._catalogue_version:
                self._has_work.set()
                continue
            if self._state.awaits_rates:
                self._state.calendar = found.calendar or self._state.calendar
                self._engine.reprice(found.params, found.profiles, found.actions)
                self._state.awaits_rates = False
                self._rebuild_renamed()
                if found.restores:
                    self._engine.restoring.follow(found.restores)
            self._state.contracts.update(found.listed)
            for client_id, count in counts.items():
                if client_id not in self._outdated:
                    self._release(client_id, count)

    def _wanted(self) -> LoadRequest:
        state = self._state
        wanted = LoadRequest(accounts=self._parked.keys() - state.accounts.keys())
        ready = self._ready_to_rebuild
        wanted.restated = {ready.popleft() for _ in range(min(HOLDERS_AT_ONCE, len(ready)))}
        wanted.balances, self._posted = self._posted - wanted.accounts - self._outdated, set()
        for commands in self._parked.values():
            for command, _ in commands:
                subject = _subject_of(command)
                if isinstance(subject, int):
                    wanted.orders.add(subject)
                    if isinstance(command, Recover) and command.adoption:
                        wanted.params.add((command.adoption.exchange, command.adoption.symbol))
                elif subject:
                    wanted.listed.update(subject if isinstance(subject, list) else [subject])
        wanted.listed -= state.contracts.keys()
        for client_id in wanted.balances:
            wanted.withdrawals.update(state.accounts[client_id].portfolio.assets.withdrawals)
        if state.awaits_rates:
            wanted.params, wanted.profiles = {*wanted.params, *state.params}, {"", *state.accounts}
        else:
            wanted.known = state.params.keys()  # only this task adds to them, and it waits for the read
        return wanted

    def _install(self, found: LoadResult) -> None:
        accounts = self._state.accounts
        self._engine.admit(found.accounts, found.params)
        for stored in found.restated:
            self._engine.restate(stored)
            self._outdated.remove(stored.client_id)
        self._engine.disputes.follow(found.disputes)
        if self._ready_to_rebuild:
            self._has_work.set()
        for client_id in (*found.balances, *(stored.client_id for stored in found.restated)):
            account, lacks_consent = accounts[client_id], client_id in found.without_mtf_consent
            if account.profile.needs_mtf_consent != lacks_consent:
                account.profile = replace(account.profile, needs_mtf_consent=lacks_consent)
        for client_id, balances in found.balances.items():
            if found.revisions.get(client_id, 0) == accounts[client_id].portfolio.assets.revision:
                self._engine.take_posting(client_id, balances, found.posted_withdrawals)
            else:
                self._rebuild(client_id)
        for client_id, identity in found.fills:
            if client_id in accounts:
                accounts[client_id].trades.add(identity)
        for order in found.orders:
            owner = accounts.get(order.client_id)
            if owner is not None and order.order_id not in owner.orders and order.is_finished:
                owner.adopt(order, self._state.params[order.exchange, order.symbol])
                self._finished.append(_Finished(self._state.now_us, order.client_id, order.order_id, order.version))

    def _rebuild(self, client_id: str) -> None:
        # It stays parked, so Postgres will have all its trades once the batch that is gathering is committed.
        if client_id not in self._outdated:
            self._parked.setdefault(client_id, [])
            self._outdated.add(client_id)
            self._state.batch.awaited_by.append(client_id)

    def _rebuild_renamed(self) -> None:
        """Rebuilds the accounts that have a position or a pledge under a symbol that has changed."""
        if former := {name for name, each in self._state.params.items() if name != each.name}:
            for client_id, account in self._state.accounts.items():
                portfolio = account.portfolio
                if former.intersection((*(key[:2] for key in portfolio.positions), *portfolio.assets.pledged)):
                    self._rebuild(client_id)

    def _release(self, client_id: str, count: int) -> None:
        """Applies a client's parked commands. The first `count` are ready; later ones may need another read."""
        was_posted_to = client_id in self._posted
        self._state.awaiting_ledger.discard(client_id)
        for index, (command, sender) in enumerate(self._parked.pop(client_id)):
            if index < count or (not was_posted_to and self.is_ready_for(command)):
                self._apply(command, sender)
            else:
                self.park(command, sender)
        if was_posted_to:
            self.refresh_balances(client_id)
