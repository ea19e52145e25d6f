"""The gateway process: owns the FIX sessions, follows the partitions' owners, and keeps its positions in Postgres."""

import asyncio
import contextlib
import secrets
from collections import defaultdict

import msgspec
from django.conf import settings

from common.ownership import HEARTBEAT_S, Connection, keep_owning
from common.wire import fix
from common.wire.link import Link, connect
from orders.commands import Instruction
from orders.gateway.relay import Line, LineSettings, Relay
from orders.gateway.sessions import LOGGED_ON, LOGGED_OUT, Sessions

# More than a line can send before its next heartbeat either commits or ends the session.
RESERVED_SEQS = 100_000


async def run() -> None:
    lines = msgspec.convert(settings.FIX_LINES, list[LineSettings])
    await keep_owning(["gateway"], lambda connection: _serve(connection, lines))


async def _serve(connection: Connection, lines: list[LineSettings]) -> None:
    sequences = {}
    for line in lines:
        cursor = await connection.execute(
            """
            INSERT INTO orders_line AS line (name, reserved_sender_seq, next_target_seq, is_level)
            VALUES (%(name)s, 1 + %(block)s, 1, false) ON CONFLICT (name)
            DO UPDATE SET reserved_sender_seq = line.reserved_sender_seq + %(block)s, is_level = false
            RETURNING reserved_sender_seq - %(block)s, next_target_seq
            """,
            {"name": line.name, "block": RESERVED_SEQS},
        )
        (sequences[line.name],) = await cursor.fetchall()

    with contextlib.closing(Gateway(lines, sequences)) as gateway:
        while True:
            # A gateway that cannot commit may already have a successor, and must leave the lines to it.
            await gateway.heartbeat(connection)
            await asyncio.sleep(HEARTBEAT_S)


class OwnerLink(Link[tuple[int, Instruction | None]]):
    def __init__(self, relay: Relay, partitions: set[int]) -> None:
        super().__init__(tuple[int, Instruction | None])
        self.partitions = partitions
        self._relay = relay

    def receive(self, message: tuple[int, Instruction | None]) -> None:
        number, instruction = message
        if instruction is None:
            self._relay.confirm(number)
        else:
            self._relay.instruct(self, instruction)

    def closed(self) -> None:
        self._relay.detach(self)


class Gateway:
    def __init__(self, lines: list[LineSettings], sequences: dict[str, tuple[int, int]]) -> None:
        self._sessions = Sessions(lines, self._handle)
        self._relay = Relay(
            [Line(line, next_seq=sequences[line.name][1]) for line in lines],
            self._sessions.transmit,
            secrets.token_hex(4),
        )
        self._links: dict[str, OwnerLink] = {}
        self._sessions.start(sequences)

    def close(self) -> None:
        for link in self._links.values():
            link.close()
        self._sessions.close()

    async def heartbeat(self, connection: Connection) -> None:
        relay = self._relay
        rows = [
            (self._sessions.next_sender_seq(name) + RESERVED_SEQS, position, relay.lines[name].is_level, name)
            for name, position in relay.positions().items()
        ]
        await connection.cursor().executemany(
            "UPDATE orders_line SET reserved_sender_seq = %s, next_target_seq = %s, is_level = %s,"
            " heartbeat_at = now() WHERE name = %s",
            rows,
        )
        owners = await connection.execute("SELECT address, number FROM orders_partition WHERE address <> ''")
        await self._follow_owners(await owners.fetchall())
        relay.challenge_lines()

    async def _follow_owners(self, owners: list[tuple[str, int]]) -> None:
        partitions: defaultdict[str, set[int]] = defaultdict(set)
        for address, partition in owners:
            partitions[address].add(partition)
        for address, link in list(self._links.items()):
            if not link.is_open or partitions.get(address) != link.partitions:
                self._links.pop(address).close()
        for address in partitions.keys() - self._links.keys():
            with contextlib.suppress(OSError):
                link = self._links[address] = await connect(address, OwnerLink(self._relay, partitions[address]))
                self._relay.attach(link, link.partitions)

    def _handle(self, line: str, text: str) -> None:
        if text is LOGGED_ON:
            self._relay.logged_on(line)
        elif text is LOGGED_OUT:
            self._relay.logged_out(line)
        else:
            fields = fix.decode(text)
            self._relay.receive(fields[fix.Tag.TARGET_COMP_ID], fields)
