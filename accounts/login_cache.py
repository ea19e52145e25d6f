"""Caches logins for one event loop, and invalidates them by polling Postgres for changes.

A single task does both the polls and the look-ups, in turn. So a look-up is never stored after the poll that
would have discarded it.
"""

import asyncio
import contextlib
import logging
import math
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

from accounts import logins
from accounts.logins import Credential, Login
from common.db.aio import in_thread
from common.errors import UnavailableError

logger = logging.getLogger(__name__)

POLL_S = 0.25
TRUST_S = 0.9
PATIENCE_S = 5
MAX_LOGINS = 500_000
BATCH = 1000


class _Question(NamedTuple):
    credential: Credential
    proof: str


class _Watcher(NamedTuple):
    login: Login
    callback: Callable[[], None]


class LoginCache:
    def __init__(self) -> None:
        self._logins: dict[str, Login] = {}  # by proof
        self._proofs: OrderedDict[str, set[str]] = OrderedDict()  # by client, oldest first
        self._questions: OrderedDict[asyncio.Future[Login], _Question] = OrderedDict()
        self._watchers: dict[str, dict[object, _Watcher]] = {}  # by client
        self._to_recheck: set[str] = set()  # clients whose watched logins must be looked up again
        self._asked = asyncio.Event()
        self._snapshot: str | None = None
        self._polled_at = -math.inf
        self._trusted_until = -math.inf
        self._next_expiry_s = math.inf

    def get(self, proof: str) -> Login | None:
        login = self._logins.get(proof)
        if login is not None and time.monotonic() < self._trusted_until and time.time() < login.expires_s:
            return login
        return None

    async def ask(self, proof: str, credential: Credential) -> Login:
        answer: asyncio.Future[Login] = asyncio.get_running_loop().create_future()
        self._questions[answer] = _Question(credential, proof)
        self._asked.set()
        try:
            async with asyncio.timeout(PATIENCE_S):
                return await answer
        except TimeoutError:
            raise UnavailableError("SERVICE_UNAVAILABLE", "Your login could not be checked. Try again.") from None
        finally:
            self._questions.pop(answer, None)

    def watch(self, login: Login, callback: Callable[[], None]) -> Callable[[], None]:
        handle = object()
        self._watchers.setdefault(login.client_id, {})[handle] = _Watcher(login, callback)
        self._next_expiry_s = min(self._next_expiry_s, login.expires_s)
        # It may have been revoked since it was authenticated.
        self._to_recheck.add(login.client_id)
        return lambda: self._unwatch(login.client_id, handle)

    async def run(self) -> None:
        """Polls for changes and serves look-ups, until nothing is cached, requested or watched."""
        while self._logins or self._questions or self._watchers:
            self._asked.clear()
            self._expire()
            try:
                if self._snapshot is None or time.monotonic() >= self._polled_at + POLL_S:
                    await self._poll()
                await self._recheck_watched()
                await self._answer_questions()
            except Exception as error:
                self._fail(error)
            if not self._questions:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(self._polled_at + POLL_S - time.monotonic()):
                        await self._asked.wait()

    async def _poll(self) -> None:
        self._polled_at = time.monotonic()
        snapshot, changed = await in_thread(logins.changes_since, self._snapshot)
        self._invalidate(changed if self._snapshot else [*self._proofs, *self._watchers])
        self._snapshot = snapshot
        self._trusted_until = self._polled_at + TRUST_S

    def _fail(self, error: Exception) -> None:
        if self._snapshot is not None:
            logger.warning("Logins cannot be checked: %s", error)
        # The server that answers next may be another, to which our snapshot means nothing.
        self._snapshot = None
        self._polled_at = time.monotonic()
        while self._questions:
            answer, _ = self._questions.popitem()
            if not answer.done():
                answer.set_exception(error)

    def _invalidate(self, client_ids: Iterable[str]) -> None:
        for client_id in client_ids:
            self._forget(client_id)
            if client_id in self._watchers:
                self._to_recheck.add(client_id)

    async def _recheck_watched(self) -> None:
        while self._to_recheck:
            client_ids = [self._to_recheck.pop() for _ in range(min(BATCH, len(self._to_recheck)))]
            watchers = [item for client_id in client_ids for item in self._watchers.get(client_id, {}).items()]
            found = await in_thread(logins.find, {watcher.login.credential for _, watcher in watchers})
            for handle, watcher in watchers:
                if watcher.login.credential not in found:
                    self._end(watcher.login.client_id, handle)
            if time.monotonic() >= self._polled_at + POLL_S:
                return self._asked.set()
        return None

    async def _answer_questions(self) -> None:
        batch = list(islice(self._questions.items(), BATCH))
        if not batch:
            return
        found = await in_thread(logins.find, {question.credential for _, question in batch})
        for answer, question in batch:
            self._questions.pop(answer, None)
            if answer.done():
                continue
            if login := found.get(question.credential):
                self._remember(question.proof, login)
                answer.set_result(login)
            else:
                answer.set_exception(logins.bad_token())

    def _remember(self, proof: str, login: Login) -> None:
        self._logins[proof] = login
        self._proofs.setdefault(login.client_id, set()).add(proof)
        self._next_expiry_s = min(self._next_expiry_s, login.expires_s)
        if len(self._logins) > MAX_LOGINS:
            self._forget(next(iter(self._proofs)))

    def _forget(self, client_id: str) -> None:
        for proof in self._proofs.pop(client_id, ()):
            del self._logins[proof]

    def _expire(self) -> None:
        """Drops expired logins. Tokens expire together, so the scan runs about once a day."""
        now = time.time()
        if now < self._next_expiry_s:
            return
        watched = [(handle, each.login) for group in self._watchers.values() for handle, each in group.items()]
        known = [*self._logins.values(), *(login for _, login in watched)]
        self._next_expiry_s = min((login.expires_s for login in known if login.expires_s > now), default=math.inf)
        for login in known:
            if login.expires_s <= now:
                self._forget(login.client_id)
        for handle, login in watched:
            if login.expires_s <= now:
                self._end(login.client_id, handle)

    def _end(self, client_id: str, handle: object) -> None:
        if watcher := self._watchers.get(client_id, {}).get(handle):
            self._unwatch(client_id, handle)
            try:
                watcher.callback()
            except Exception:
                logger.exception("A revocation callback failed")

    def _unwatch(self, client_id: str, handle: object) -> None:
        group = self._watchers.get(client_id, {})
        if group.pop(handle, None) and not group:
            del self._watchers[client_id]
