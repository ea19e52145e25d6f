"""Gives each socket its account's messages once and in order, whatever Redis or a crash loses on the way."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import dataclass

import django.db
import msgspec
from redis import RedisError

from marketdata.subscription import RETRY_S, subscribed
from orders.cache import account_messages
from orders.cache.account_messages import CATCH_UP, UNSEQUENCED, AccountMessages
from streaming.order_update_log import OrderUpdateLog
from streaming.socket_writer import SocketWriter

logger = logging.getLogger(__name__)

GATHER_S = 0.02


@dataclass(slots=True)
class Follower:
    sent: int | None = None  # the last sequence number sent; None while joining
    latest: int = 0  # the highest that is known to exist
    catching_up: asyncio.Task[None] | None = None


class Relay:
    def __init__(self, journal: OrderUpdateLog) -> None:
        self.followers: dict[str, dict[SocketWriter, Follower]] = {}
        self._journal = journal
        self._may_have_missed = asyncio.Event()
        self._joining: set[str] = set()
        self._asking: asyncio.Task[dict[str, int]]

    async def join(self, client_id: str, outlet: SocketWriter, since: int | None) -> None:
        """Subscribes a socket. Once this returns, it gets every message after `since`, or else after now."""
        follower = self.followers.setdefault(client_id, {})[outlet] = Follower()
        if not self._joining:
            self._asking = asyncio.create_task(self._ask_for_those_joining())
        self._joining.add(client_id)
        latest = (await asyncio.shield(self._asking)).get(client_id, 0)
        follower.sent = latest if since is None else min(since, latest)
        self._note(client_id, outlet, follower, latest)

    def leave(self, client_id: str, outlet: SocketWriter) -> None:
        followers = self.followers.get(client_id, {})
        follower = followers.pop(outlet, None)
        if follower is not None and follower.catching_up is not None:
            follower.catching_up.cancel()
        if not followers:
            self.followers.pop(client_id, None)

    def has_sent(self, sequences: Mapping[str, int]) -> bool:
        """Whether these clients' sockets have been given their messages up to these numbers."""
        return all(
            follower.sent is None or follower.sent >= seq or outlet.is_closing
            for client_id, seq in sequences.items()
            for outlet, follower in self.followers.get(client_id, {}).items()
        )

    async def follow_redis(self) -> None:
        was_following = True
        while True:
            try:
                async with subscribed(account_messages.channel()) as publications:
                    was_following = True
                    self._may_have_missed.set()
                    async for publication in publications:
                        self._deliver(publication)
            except RedisError as error:
                if was_following:
                    logger.warning("Order updates come from Postgres until Redis is back: %s", error)
                was_following = False
                self._may_have_missed.set()
            await asyncio.sleep(RETRY_S)

    async def follow_journal(self) -> None:
        while True:
            await self._may_have_missed.wait()
            self._may_have_missed.clear()
            try:
                sequences = await self._journal.sequences(list(self.followers)) if self.followers else {}
            except django.db.Error:
                self._may_have_missed.set()
                await asyncio.sleep(RETRY_S)
                continue
            for client_id, latest in sequences.items():
                for outlet, follower in self.followers.get(client_id, {}).items():
                    self._note(client_id, outlet, follower, latest)

    async def _ask_for_those_joining(self) -> dict[str, int]:
        """Fetches the latest sequence numbers of all joining clients in one query."""
        await asyncio.sleep(GATHER_S)
        joining, self._joining = self._joining, set()
        return await self._journal.sequences(joining)

    def _deliver(self, publication: bytes) -> None:
        for run in account_messages.decode(publication):
            if followers := self.followers.get(run.client_id):
                for outlet, follower in followers.items():
                    self._pass_on(run, outlet, follower)
            elif run.client_id == CATCH_UP.client_id:
                self._may_have_missed.set()

    def _pass_on(self, run: AccountMessages, outlet: SocketWriter, follower: Follower) -> None:
        for seq, message in enumerate(run.messages, run.seq + 1 - len(run.messages)):
            if run.seq == UNSEQUENCED:
                outlet.send_text(msgspec.msgpack.decode(message, type=str))
            elif follower.sent == seq - 1:
                follower.sent = seq
                outlet.send_text(self._journal.as_text(bytes(message)))
        self._note(run.client_id, outlet, follower, run.seq)

    def _note(self, client_id: str, outlet: SocketWriter, follower: Follower, latest: int) -> None:
        follower.latest = max(follower.latest, latest)
        if follower.sent is not None and follower.sent < follower.latest and follower.catching_up is None:
            follower.catching_up = asyncio.create_task(self._catch_up(client_id, outlet, follower))

    async def _catch_up(self, client_id: str, outlet: SocketWriter, follower: Follower) -> None:
        while (sent := follower.sent or 0) < (wanted := follower.latest) and not outlet.is_closing:
            try:
                page = await self._journal.messages_since(client_id, sent)
            except django.db.Error:
                await asyncio.sleep(RETRY_S)
                continue
            for seq, message in page:
                if seq > (follower.sent or 0):
                    follower.sent = seq
                    outlet.send_text(self._journal.as_text(message))
            if not page:  # the rest are too old to be kept
                follower.sent = max(follower.sent or 0, wanted)
        follower.catching_up = None
