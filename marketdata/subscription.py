"""A Redis subscription that raises on disconnection. The shared client would reconnect and hide what it missed."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import redis.asyncio
from django.conf import settings
from redis.asyncio.client import PubSub
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

PATIENCE_S = 3.0
RETRY_S = 0.25


def dedicated_client() -> redis.asyncio.Redis:
    """Returns a dedicated client, which never retries and can wait for a large reply."""
    return redis.asyncio.Redis.from_url(
        settings.REDIS_URL, socket_timeout=PATIENCE_S, socket_connect_timeout=PATIENCE_S, retry=Retry(NoBackoff(), 0)
    )


@asynccontextmanager
async def subscribed(channel: str) -> AsyncIterator[AsyncIterator[bytes]]:
    """Yields everything published from the moment of entry, with no gap, until it raises `RedisError`."""
    async with dedicated_client() as client, client.pubsub() as pubsub:
        await pubsub.subscribe(channel)
        if await pubsub.get_message(timeout=PATIENCE_S) is None:
            raise redis.TimeoutError("Redis did not confirm a subscription.")
        yield _publications(pubsub)


async def _publications(pubsub: PubSub) -> AsyncIterator[bytes]:
    pinged = False
    while True:
        message = await pubsub.get_message(timeout=PATIENCE_S)
        if message is None:
            if pinged:
                raise redis.TimeoutError("Redis has gone silent.")
            await pubsub.ping()
        elif message["type"] == "message":
            yield message["data"]
        pinged = message is None
