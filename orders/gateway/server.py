"""The gateway process: owns the FIX sessions, follows the partitions' owners, and keeps its positions in Postgres."""

import asyncio
import contextlib
import logging
import secrets
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import psycopg
from django.conf import settings

from common.clock import SECOND_US, real_time_us
from common.db import aio
from common.db.ownership import HEARTBEAT_S, SILENCE_LIMIT_S, Connection, keep_owning
from common.ipc.link import Link
from common.process import until_one_ends
from marketdata import venue
from marketdata.lockstep.follower import Follower
from marketdata.lockstep.messages import Progress, Role, Step, until
from marketdata.venue_records import FixSessionSettings
from orders import restores
from orders.gateway import checkpoints, fix
from orders.gateway.fix_log import FixMessageLog
from orders.gateway.relay import Relay, SessionState
from orders.gateway.sessions import LOGGED_ON, LOGGED_OUT, Sessions
from orders.model.commands import VenueRequest
from orders.transport import Dial

logger = logging.getLogger(__name__)

COMMIT_LIMIT_S = 5
# A session may drop while a step waits for it, so the exchange is told how far we are, and asks again.
STEP_PATIENCE_S = 0.1


async def run() -> None:
    lines = venue.current().fix_sessions()
    message_log = FixMessageLog()
    try:
        await keep_owning(
            ["gateway"], lambda connection: _serve(connection, lines, message_log), first=message_log.store
        )
    finally:
        if message_log:
            with ThreadPoolExecutor() as thread:  # out of reach of the cancellations that are stopping us
                thread.submit(asyncio.run, _store_the_rest(message_log)).result()


async def _store_the_rest(message_log: FixMessageLog) -> None:
    try:
        async with asyncio.timeout(SILENCE_LIMIT_S), await aio.connect("gateway stopping") as connection:
            await message_log.store(connection)
    except (psycopg.OperationalError, TimeoutError) as error:
        logger.error("Stopping with %d FIX messages that could not be stored: %r", len(message_log), error)


async def _serve(connection: Connection, lines: list[FixSessionSettings], message_log: FixMessageLog) -> None:
    """Runs the gateway. Returns when the sessions must start again, to reset their sequence numbers."""
    sequences = {line.name: await checkpoints.reserve(connection, line.name) for line in lines}
    with contextlib.closing(Gateway(lines, sequences, message_log)) as gateway:
        await until_one_ends(_keep_beating(gateway, connection), Follower(Role.GATEWAY).follow(gateway.take_step))


async def _keep_beating(gateway: "Gateway", connection: Connection) -> None:
    while True:
        # A gateway that cannot commit may already have a successor, and must leave the lines to it.
        # A primary that has lost its synchronous standby would keep it waiting for ever.
        giving_up = asyncio.get_running_loop().call_later(COMMIT_LIMIT_S, connection.sever)
        try:
            if not await gateway.heartbeat(connection):
                return
        finally:
            giving_up.cancel()
        await asyncio.sleep(HEARTBEAT_S)


class OwnerLink(Link[tuple[int, VenueRequest | None]]):
    def __init__(self, relay: Relay, partitions: set[int]) -> None:
        super().__init__(tuple[int, VenueRequest | None])
        self.partitions = partitions
        self._relay = relay

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._relay.attach(self, self.partitions)

    def receive(self, message: tuple[int, VenueRequest | None]) -> None:
        number, instruction = message
        if instruction is None:
            self._relay.confirm(number)
        else:
            self._relay.instruct(self, instruction)

    def closed(self) -> None:
        self._relay.detach(self)


class Gateway:
    def __init__(
        self, lines: list[FixSessionSettings], sequences: dict[str, checkpoints.Sequences], message_log: FixMessageLog
    ) -> None:
        self._message_log = message_log
        self._drop_copies = {line.name for line in lines if line.is_drop_copy}
        self._sessions = Sessions(lines, self._handle, message_log)
        self._relay = Relay(
            [SessionState(line, next_seq=sequences[line.name].target) for line in lines],
            self._sessions.transmit,
            secrets.token_hex(4),
        )
        self._dials: dict[str, Dial[OwnerLink]] = {}
        self._resetting = {name for name, sequence in sequences.items() if sequence.must_reset}
        self._sessions.start(sequences)

    def close(self) -> None:
        for dial in self._dials.values():
            dial.close()
        self._sessions.close()

    async def heartbeat(self, connection: Connection) -> bool:
        relay = self._relay
        is_time_to_reset = relay.is_drained_after_close(real_time_us(), settings.FIX_RESET_AFTER_S * SECOND_US)
        for name in [name for name in self._resetting if relay.lines[name].is_synced]:
            self._sessions.stop_resetting(name)
            self._resetting.remove(name)
        if lost := self._sessions.refused_logons.out_of_step():
            # Starting the numbers again gives up the exchange's replay, so the broker must learn its records instead.
            cause = f"The exchange's sequence numbers on {', '.join(sorted(lost))} do not follow from the stored ones."
            await restores.halt(connection, cause)
        progress = [
            checkpoints.Progress(
                name,
                self._sessions.next_sender_seq(name),
                position,
                must_reset=is_time_to_reset or name in self._resetting or name in lost,
                is_level=relay.lines[name].is_synced,
            )
            for name, position in relay.positions().items()
        ]
        copies = relay.take_drop_copies()
        await self._message_log.store(connection)
        self._follow_owners(await checkpoints.save(connection, progress, copies))
        relay.tick(time.monotonic())
        return not (is_time_to_reset or lost)

    async def take_step(self, step: Step) -> Progress:
        """Waits until the RMS has committed the exchange's reports, and until its requests have all been sent."""
        relay = self._relay

        def committed() -> dict[str, int]:
            return {name: position for name, position in relay.positions().items() if relay.lines[name].is_synced}

        await until(lambda: all(committed().get(name, 0) >= seq for name, seq in step.reports.items()), STEP_PATIENCE_S)
        reports = committed()
        relay.ask_for_echoes()
        await until(lambda: relay.has_echoes, COMMIT_LIMIT_S)
        if not relay.has_echoes:
            return Progress()
        return Progress(reports=reports, requests={name: self._sessions.next_sender_seq(name) for name in reports})

    def _follow_owners(self, owners: list[tuple[str, int]]) -> None:
        partitions: defaultdict[str, set[int]] = defaultdict(set)
        for address, partition in owners:
            partitions[address].add(partition)
        for address, dial in list(self._dials.items()):
            if dial.is_over or partitions.get(address) != dial.link.partitions:
                self._dials.pop(address).close()
        for address in partitions.keys() - self._dials.keys():
            self._dials[address] = Dial(address, OwnerLink(self._relay, partitions[address]))

    def _handle(self, line: str, text: str) -> None:
        if text is LOGGED_ON:
            self._relay.logged_on(line)
        elif text is LOGGED_OUT:
            self._relay.logged_out(line)
        else:
            fields = fix.decode(text)
            line = fields[fix.Tag.TARGET_COMP_ID]
            if line not in self._drop_copies:  # which has a table of its own
                self._message_log.record(text, is_outgoing=False)
            self._relay.receive(line, fields)
