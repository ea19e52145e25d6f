"""Runs the RMS while this process owns its partitions: applies commands, commits them, then sends their effects."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

from django.conf import settings
from msgspec.structs import replace

from common.clock import ist_date, real_time_us
from common.db import aio
from common.db.ownership import HEARTBEAT_S, Connection, keep_owning
from common.degradation import Level
from common.ipc.link import Link
from common.process import until_one_ends
from ledger.rules import POSTED_CHANNEL
from marketdata.dated import LOADED_CHANNEL
from marketdata.health import FeedHealth
from marketdata.prices import PriceBoard
from orders import transport
from orders.model.commands import (
    Answer,
    Attach,
    Command,
    ForAccount,
    FundsQuery,
    Recheck,
    Report,
    Request,
    StatusQuery,
    VenueRequest,
)
from orders.model.numbering import partition_of
from rms import metrics
from rms.batch_writer import BatchRows, BatchWriter, rows_of
from rms.engine.disputes import Disputable, digest, failure_row
from rms.engine.engine_state import Batch
from rms.engine.order_engine import OrderEngine
from rms.failures import Failure, ReloadError, UnstorableError, diagnose
from rms.load_monitor import LoadMonitor
from rms.loader import Loader, from_postgres, load_engine
from rms.lockstep import ECHO_CHANNEL, Lockstep
from rms.publisher import CacheUpdate, Publisher, cache_update_of

logger = logging.getLogger(__name__)

TICK_S = 0.05
# A commit costs every process on the path a fixed amount, whatever its size. So a busy RMS waits a little longer
# for each command in the last batch, and an idle one does not wait at all.
GATHER_S_PER_COMMAND = 0.0002
MAX_GATHER_S = 0.02
# Reports wait in the gateway beyond this. At the close the exchange sends one for every open order at once.
MAX_BATCH = 1000
MAX_UNPUBLISHED = 4  # batches
SUSPECT_FOR_S = 30  # by when the commands of a batch that failed have all come again
_READ_ONLY = (StatusQuery, FundsQuery, Recheck)


async def run(partitions: Collection[int]) -> None:
    moved: set[int] = set()
    prices = PriceBoard(moved.update)
    names = [f"rms {partition}" for partition in partitions]

    async def serve(connection: Connection) -> None:
        """Serves until ownership ends. A reload keeps the lock, because a standby would not know the suspects."""
        suspects = frozenset[str]()
        while True:
            try:
                return await _serve(connection, frozenset(partitions), prices, moved, suspects)
            except ReloadError as reload:
                suspects = reload.suspects

    async def own() -> None:
        await prices.loaded.wait()
        await keep_owning(names, serve)

    await until_one_ends(prices.follow(), own())


async def _serve(
    connection: Connection, partitions: frozenset[int], prices: PriceBoard, moved: set[int], suspects: frozenset[str]
) -> None:
    """Loads the engine, takes over the partitions and serves them. `moved` gathers the tokens whose quotes change."""
    store = BatchWriter(connection, partitions)
    async with await aio.connect("rms listener") as listener, contextlib.AsyncExitStack() as stack:
        # Listening before loading, so that no posting falls between the two.
        await listener.execute(f"LISTEN {POSTED_CHANNEL}; LISTEN {LOADED_CHANNEL}; LISTEN {ECHO_CHANNEL}")
        await store.notice_restore()
        restoring = asyncio.ensure_future(aio.in_thread(load_engine, partitions, prices.get))
        while not (await asyncio.wait([restoring], timeout=HEARTBEAT_S))[0]:
            await store.heartbeat()
        engine = restoring.result()
        lockstep = Lockstep(engine, prices, moved)
        engine.follow_prices((), lockstep.health(), lockstep.now_us())

        new_loader = partial(Loader, fetch=lockstep.fetch if settings.QUOTES_ON_DEMAND else from_postgres)
        server = Server(engine, store, partitions, new_loader=new_loader, suspects=suspects)
        stack.callback(server.close)
        if engine.state.ahead_us:
            server.keep_time_by(lockstep.now_us)
        address = await stack.enter_async_context(transport.listening(lambda: Peer(server)))
        # This commit waits for the synchronous standby, which then also has all that was loaded above.
        epoch = await store.take_over(address)
        if engine.state.day is not None:
            await store.save_day(engine.state.day)
        logger.info("Serving %d partitions in epoch %d", len(partitions), epoch)
        publisher = stack.enter_context(contextlib.closing(Publisher(partitions, epoch)))
        await until_one_ends(
            server.commit_batches(),
            server.publish_batches(publisher),
            server.loader.run(),
            server.loader.follow_holders(partitions),
            server.keep_time(moved, lockstep.health),
            server.follow_notices(listener, lockstep.echoed.set),
            lockstep.follower.follow(partial(lockstep.take, server)),
        )


class Peer(Link[tuple[int, Command | Attach]]):
    """A link to an API process or the gateway. Each command is answered under its number, once it is committed."""

    def __init__(self, server: "Server") -> None:
        super().__init__(tuple[int, Command | Attach])
        self._server = server
        server.peers.add(self)

    def receive(self, message: tuple[int, Command | Attach]) -> None:
        self._server.receive(self, *message)

    def closed(self) -> None:
        self._server.forget(self)


class _Published(asyncio.Event):
    """Stands in for a peer, to learn when its batch has been committed and published."""

    def send(self, _: object) -> None:
        self.set()


Replies = list[tuple[Peer | _Published, int, Answer | None]]


class SealedBatch(NamedTuple):
    """A batch that is ready to commit and publish. It is built in one go, while the batch is in the CPU's cache."""

    rows: BatchRows
    instructions: list[VenueRequest]
    tally: metrics.BatchStats
    news: CacheUpdate
    replies: Replies
    commands: list[Command]
    is_alone: bool  # it is all the work of its one command
    awaited_by: list[str]


class Clock(NamedTuple):
    real_time_us: Callable[[], int]
    monotonic: Callable[[], float]


_SYSTEM_CLOCK = Clock(real_time_us, time.monotonic)


class Server:
    def __init__(
        self,
        engine: OrderEngine,
        store: BatchWriter,
        partitions: frozenset[int],
        clock: Clock = _SYSTEM_CLOCK,
        new_loader: Callable[..., Loader[tuple[Peer, int]]] = Loader,
        suspects: frozenset[str] = frozenset(),
    ) -> None:
        """Each of the `suspects` gets a batch of its own, to show which of them made a batch fail."""
        self._clock = clock
        engine.restoring.start_ids(clock.real_time_us())
        self.peers: set[Peer] = set()
        self.requests_sent = 0
        self.loader = new_loader(engine, self._apply)
        self._engine = engine
        self._store = store
        self._partitions = partitions
        self._gateway: Peer | None = None
        self._replies: Replies = []
        self._stale_cache_clients: list[str] = []
        self._has_work = asyncio.Event()
        self._has_work.set()
        self._committed: asyncio.Queue[tuple[CacheUpdate, Replies]] = asyncio.Queue(MAX_UNPUBLISHED)
        self._load_monitor = LoadMonitor()
        self._heartbeat_at = self._read_at = 0.0
        self._pinned_level: Level | None = None
        self._commands: list[Command] = []
        self._sealed: list[SealedBatch] = []
        self._failure: Failure | None = None
        self._suspects, self._suspect_until = suspects, clock.monotonic() + SUSPECT_FOR_S

    def receive(self, peer: Peer, number: int, command: Command | Attach) -> None:
        if peer is self._gateway and len(self._replies) >= MAX_BATCH:
            peer.pause()
        if isinstance(command, ForAccount):
            if type(command) is Report:
                # Examine it before it is parked for its account, because the session's status would overtake it.
                if command.line not in self._engine.restoring.caught_up and peer is self._gateway:
                    self._engine.restoring.examine(command)
            elif type(command) is FundsQuery:
                # Money is about to leave, and the notification of the latest posting may still be on its way.
                self.loader.refresh_balances(command.client_id)
            if self.loader.is_ready_for(command):
                self._apply(command, (peer, number))
            elif partition_of(command.client_id) in self._partitions:
                self.loader.park(command, (peer, number))
            else:
                peer.close()
        elif isinstance(command, Attach):
            if self._gateway is not None:
                self._gateway.close()
            self._engine.router.lines.lose_all()
            self._gateway = peer
        elif peer is self._gateway or isinstance(command, StatusQuery):
            today = self._engine.state.trading_date
            self._apply(command, (peer, number))
            if self._engine.state.trading_date != today:
                self.loader.forget_rates()

    def forget(self, peer: Peer) -> None:
        self.peers.discard(peer)
        if peer is self._gateway:
            self._gateway = None
            self._engine.router.lines.lose_all()

    def close(self) -> None:
        for peer in list(self.peers):
            peer.close()

    async def commit_batches(self) -> None:
        """Commits batches in turn. If one fails it raises `ReloadError`, and the senders resend their commands."""
        while True:
            await self._has_work.wait()
            self._has_work.clear()
            self._seal()
            batches, self._sealed, failure = self._sealed, [], self._failure
            gathering = self._gather(len(batches[-1].replies) if batches else 0)
            for sealed in batches:
                try:
                    await self._commit(sealed)
                except UnstorableError as error:
                    self._failure = failure = Failure(error, sealed.commands, sealed.is_alone)
                    break
                self.requests_sent += len(sealed.instructions)
                if self._gateway is not None:
                    for instruction in sealed.instructions:
                        self._gateway.send((0, instruction))
                    self._gateway.flush()
                await self._committed.put((sealed.news, sealed.replies))
            if failure is not None:
                raise await self._set_aside(failure)
            self.loader.follow_commit([client_id for sealed in batches for client_id in sealed.awaited_by])
            if gathering is not None:
                await gathering.wait()

    async def _set_aside(self, failure: Failure) -> Exception:
        """Stores the commands that are to blame. Returns what to raise: the error itself, if no command can be."""
        culprits, suspects = diagnose(failure)
        if not (culprits or suspects):
            return failure.error
        logger.error("Reloading, with %d commands set aside", len(culprits), exc_info=failure.error)
        day = self._engine.state.trading_date or ist_date(self._clock.real_time_us())
        await self._store.commit(rows_of(Batch(rows=[failure_row(*each, day) for each in culprits])))
        await asyncio.sleep(TICK_S)  # for the effects of the batches before it to leave
        return ReloadError(self._suspects | suspects)

    async def publish_batches(self, publisher: Publisher) -> None:
        """Updates the cache and then replies, so that a client can at once read what it has been told."""
        while True:
            news, replies = await self._committed.get()
            await publisher.publish(
                news, self._load_monitor.level if self._pinned_level is None else self._pinned_level
            )
            for peer, number, answer in replies:
                peer.send((number, answer))

    def _seal(self, *, is_alone: bool = False) -> None:
        if self._failure is not None:
            return
        replies, stale_cache_clients, self._replies, self._stale_cache_clients = (
            self._replies,
            self._stale_cache_clients,
            [],
            [],
        )
        commands, self._commands = self._commands, []
        try:
            batch = self._engine.take_batch(self._clock.real_time_us())
            self.loader.note_finished(batch)
            news = cache_update_of(batch, stale_cache_clients, self._engine.state.trading_date)
            rows, tally = rows_of(batch), metrics.tally(batch)
        except Exception as error:
            self._failure = Failure(error, commands, is_alone)
        else:
            self._sealed.append(
                SealedBatch(rows, batch.instructions, tally, news, replies, commands, is_alone, batch.awaited_by)
            )

    def _gather(self, commands: int) -> asyncio.Event | None:
        """Leaves the next commands in their sockets for a moment. The event is set once they have been read."""
        now = self._clock.monotonic()
        left_s = self._read_at + min(MAX_GATHER_S, GATHER_S_PER_COMMAND * commands) - now
        self._read_at = now + max(0, left_s)
        if left_s < 0.001:
            if self._gateway is not None:
                asyncio.get_running_loop().call_soon(self._gateway.resume)
            return None
        loop, peers, has_read = asyncio.get_running_loop(), [*self.peers], asyncio.Event()

        def read() -> None:
            for peer in peers:
                peer.resume()
            loop.call_soon(has_read.set)

        for peer in peers:
            peer.pause()
        loop.call_later(left_s, read)
        return has_read

    async def _commit(self, sealed: SealedBatch) -> None:
        started_at = self._clock.monotonic()
        has_written = await self._store.commit(sealed.rows)
        # Even an answer that changes nothing is true only if we are still the owner.
        has_effects = sealed.replies or sealed.instructions
        if (has_effects and not has_written) or started_at > self._heartbeat_at + HEARTBEAT_S:
            self._pinned_level, self._heartbeat_at = await self._store.heartbeat(), started_at
        now = self._clock.monotonic()
        if not settings.STEPPED_CLOCK:  # which waits for a slow machine, so nothing need be shed
            self._load_monitor.observe(now - started_at, sum(self._engine.router.lane_depths()), now)
        metrics.count(sealed.tally, self._engine.router, now - started_at, self._clock.real_time_us())

    async def keep_time(self, moved: set[int], health: Callable[[], FeedHealth]) -> None:
        while True:
            await asyncio.sleep(TICK_S)
            if self._failure is not None:
                continue
            if self._suspects and self._clock.monotonic() > self._suspect_until:
                self._suspects = frozenset()
            if not self._engine.state.held_us:
                self._engine.follow_prices(moved, health(), self._clock.real_time_us())
                moved.clear()
                self._engine.tick(self._clock.real_time_us())
            self._has_work.set()

    def keep_time_by(self, now_us: Callable[[], int]) -> None:
        """Gives the engine another clock in place of real time."""
        self._clock = self._clock._replace(real_time_us=now_us)

    async def tick_and_commit(self) -> None:
        """Ticks the engine, and waits until that and everything before it is committed and published."""
        if self._failure is None:
            self._engine.tick(self._clock.real_time_us())
        self._replies.append((published := _Published(), 0, None))
        self._has_work.set()
        await published.wait()

    async def follow_notices(self, listener: Connection, on_echo: Callable[[], None] = lambda: None) -> None:
        async for notice in listener.notifies():
            if notice.channel == ECHO_CHANNEL:
                on_echo()
            elif notice.channel == LOADED_CHANNEL:
                self.loader.forget_rates()
            elif not notice.payload:
                self.loader.has_new_holders.set()
            elif partition_of(notice.payload) in self._partitions:
                self.loader.refresh_balances(notice.payload)
                self._stale_cache_clients.append(notice.payload)
                self._has_work.set()

    def _apply(self, command: Command, sender: tuple[Peer, int]) -> None:
        self._has_work.set()
        is_suspect = self._suspects and isinstance(command, Disputable) and digest(command) in self._suspects
        if is_suspect:
            self._seal()
        if self._failure is not None:
            return
        if ((state := self._engine.state).held_us or state.ahead_us) and type(command) is Request:
            # Deadlines count from a request's arrival, which the sender stamped by real time.
            received_us = self._clock.real_time_us() if state.held_us else command.received_us + state.ahead_us
            command = replace(command, received_us=received_us)
        try:
            self._replies.append((*sender, self._engine.apply(command, self._clock.real_time_us())))
        except Exception as error:
            if isinstance(command, _READ_ONLY):
                logger.exception("Could not answer %s", command)
            else:
                # Memory may be half changed, so none of it may be committed.
                self._failure = Failure(error, [command], is_alone=True)
            return
        self._commands.append(command)
        if is_suspect:
            self._seal(is_alone=True)
