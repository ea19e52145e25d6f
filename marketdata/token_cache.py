"""Resolves instrument names to tokens, asking Postgres only about names that are not cached."""

import contextlib
import secrets
import time
from collections.abc import Collection

from redis import RedisError

from common import redis
from common.db.aio import in_thread
from marketdata.prices import edition_key
from marketdata.selectors import contracts_named, contracts_with_tokens

MAX_NAMES = 300_000
MAX_NAME_LENGTH = 80
# Limits how long names stay stale if a load could not announce itself through Redis.
MAX_AGE_S = 60


def invalidate_everywhere() -> None:
    """Invalidates every process's cache of names."""
    with contextlib.suppress(RedisError):
        redis.blocking_client().set(edition_key(), secrets.token_hex(8))


class TokenCache:
    """A cache of tokens by name, valid for one edition of the instruments."""

    def __init__(self, edition: bytes | None) -> None:
        self._tokens: dict[str, int | None] = {}
        self.edition = edition
        self.expires_at = time.monotonic() + MAX_AGE_S

    @property
    def needs_refresh(self) -> bool:
        return time.monotonic() > self.expires_at or len(self._tokens) > MAX_NAMES

    async def tokens(self, names: Collection[str]) -> dict[str, int]:
        """Resolves names, each `EXCHANGE:SYMBOL` or a bare token. Unlisted ones are left out."""
        known = self._tokens
        if unmet := [name for name in names if name not in known and len(name) <= MAX_NAME_LENGTH]:
            known.update(await in_thread(_look_up, unmet))
        return {name: token for name in names if (token := known.get(name))}


def _look_up(names: list[str]) -> dict[str, int | None]:
    bare = {name: int(name) for name in names if name.isdecimal() and len(name) <= 10}
    pairs = [(exchange, symbol) for exchange, _, symbol in (name.partition(":") for name in names) if symbol]
    listed = contracts_with_tokens(bare.values())
    found: dict[str, int | None] = dict.fromkeys(names)
    found.update((name, token) for name, token in bare.items() if token in listed)
    found.update((":".join(pair), contract.token) for pair, contract in contracts_named(pairs).items())
    return found
