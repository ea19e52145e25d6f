"""Who is calling. Hot routes and the ticker are answered from memory; DRF views ask Postgres."""

import asyncio
import contextvars
from collections.abc import Callable

from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from accounts import logins
from accounts.login_cache import LoginCache
from accounts.logins import Login

__all__ = ["AccessTokenAuthentication", "Login", "authenticate", "authenticate_token", "on_revoked"]

# The task is here because a loop holds its tasks only weakly.
_caches: dict[asyncio.AbstractEventLoop, tuple[LoginCache, asyncio.Task[None]]] = {}


async def authenticate(authorization: str) -> Login:
    """The login behind an Authorization header. Raises TokenError, or `django.db.Error` if Postgres is away."""
    running = _caches.get(asyncio.get_running_loop())
    if running is not None and (login := running[0].get(authorization)) is not None:
        return login
    credential = logins.parse(authorization)
    return await _cache().ask(authorization, credential)


async def authenticate_token(api_key: str, access_token: str) -> Login:
    return await authenticate(logins.header(api_key, access_token))


def on_revoked(login: Login, callback: Callable[[], None]) -> Callable[[], None]:
    """Call back once, on this loop, when the login is revoked or expires. Returns the function that unregisters."""
    return _cache().watch(login, callback)


def _cache() -> LoginCache:
    """Started on first use, because Daphne has no start-up event."""
    loop = asyncio.get_running_loop()
    if loop not in _caches:
        cache = LoginCache()

        async def run() -> None:
            try:
                await cache.run()
            finally:
                del _caches[loop]

        _caches[loop] = cache, loop.create_task(run(), context=contextvars.Context())
    return _caches[loop][0]


class AccessTokenAuthentication(BaseAuthentication):
    """Sets `request.auth` to the Login, or refuses. A public view sets `authentication_classes = ()`."""

    def authenticate(self, request: Request) -> tuple[None, Login]:
        return None, logins.require(request.headers.get("Authorization", ""))
