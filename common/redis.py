"""Redis clients and key names. Redis holds only what can be rebuilt, so every caller must handle `RedisError`."""

import asyncio
from functools import cache
from weakref import WeakKeyDictionary

import redis.asyncio
from django.conf import settings
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

TIMEOUT_S = 0.5
MAX_CONNECTIONS = 64

_clients: WeakKeyDictionary[asyncio.AbstractEventLoop, redis.asyncio.Redis] = WeakKeyDictionary()


def key(name: str) -> str:
    """Prefixes a key or channel with the deployment's name, because a server's channels span all its databases."""
    return f"{settings.NAMESPACE}:{name}"


def client() -> redis.asyncio.Redis:
    """Returns the running event loop's client."""
    loop = asyncio.get_running_loop()
    if loop not in _clients:
        pool = redis.asyncio.BlockingConnectionPool.from_url(
            settings.REDIS_URL,
            max_connections=MAX_CONNECTIONS,
            timeout=TIMEOUT_S,
            socket_timeout=TIMEOUT_S,
            socket_connect_timeout=TIMEOUT_S,
            # One immediate retry replaces a connection that a restart of Redis left dead in the pool.
            retry=Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,)),
        )
        _clients[loop] = redis.asyncio.Redis(connection_pool=pool)
    return _clients[loop]


@cache
def blocking_client() -> redis.Redis:
    """Returns the synchronous client, for commands, tasks and DRF views."""
    return redis.Redis.from_url(settings.REDIS_URL, socket_timeout=5, socket_connect_timeout=TIMEOUT_S)
