"""Authenticates requests and checks permissions. Hot routes and the ticker use a cache; DRF views ask Postgres."""

import asyncio
import contextvars
from collections.abc import Callable
from typing import cast
from urllib.parse import parse_qsl, urlsplit

from django.conf import settings
from django.http import HttpRequest, parse_cookie
from django.utils.crypto import constant_time_compare
from rest_framework.authentication import BaseAuthentication
from rest_framework.permissions import BasePermission
from rest_framework.request import Request as DrfRequest

from accounts import logins
from accounts.callers import as_hot_request, caller_of, is_within
from accounts.login_cache import LoginCache
from accounts.logins import Login
from accounts.read_limits import ReadLimiter
from common.errors import ApiError
from common.http.hot import Request, Scope

__all__ = [
    "AccessTokenAuthentication",
    "Login",
    "TerminalOnly",
    "caller_of",
    "client_of",
    "known_login",
    "login_in",
    "login_of",
    "login_of_socket",
    "look_up_login",
    "on_revoked",
    "require_own_origin",
]

READS = frozenset(("GET", "HEAD", "OPTIONS"))
# The only routes that take a POST and change nothing.
CALCULATORS = frozenset(("/margins/orders", "/margins/basket", "/charges/orders"))
WEBSITE_API_KEY = "kitefront"  # Kite's own

# The task is here because a loop holds its tasks only weakly.
_caches: dict[asyncio.AbstractEventLoop, tuple[LoginCache, asyncio.Task[None]]] = {}
_limiter = ReadLimiter()


class ForbiddenError(ApiError):
    status = 403
    error_type = "PermissionException"


async def login_of(request: Request) -> Login:
    """Authenticates and authorises a hot route's request, and rate-limits reads. The RMS limits the writes.

    Raises an ApiError, or `django.db.Error` if Postgres is down.
    """
    login: Login = request.login or known_login(request) or await look_up_login(request)
    scope = request.scope
    if scope["method"] in READS or scope["path"] in CALCULATORS:
        await _limiter.count(login, scope["path"])
    else:
        _permit_change(login, request)
    return login


def known_login(request: Request) -> Login | None:
    """Returns the caller's login if it is cached. Checks no permission and counts against no limit."""
    return _remembered(_proof(request))


async def look_up_login(request: Request) -> Login:
    """Fetches the caller's login from Postgres. Raises as `login_of` does."""
    return await _look_up(_proof(request))


async def login_of_socket(scope: Scope) -> Login:
    query = dict(parse_qsl(scope["query_string"].decode("latin-1")))
    request = Request(scope, dict(scope["headers"]), b"")
    # Some programs give their enctoken to the official ticker as its access token.
    if is_enctoken := settings.SANDBOX and (logins.ENCTOKEN in query or query.get("api_key") == WEBSITE_API_KEY):
        proof = logins.cookie(query.get(logins.ENCTOKEN) or query.get("access_token", ""))
    elif "api_key" in query or "access_token" in query:
        proof = logins.header(query.get("api_key", ""), query.get("access_token", ""))
    else:
        proof = _cookie_proof(request)
    login = _remembered(proof) or await _look_up(proof)
    # Any page may open a socket to us, and the browser may send the cookie with it.
    if login.is_terminal and not is_enctoken and not _is_own_origin(request):
        raise logins.bad_token()
    return login


def on_revoked(login: Login, callback: Callable[[], None]) -> Callable[[], None]:
    """Call back once, on this loop, when the login is revoked or expires. Returns the function that unregisters."""
    return _cache().watch(login, callback)


class AccessTokenAuthentication(BaseAuthentication):
    """Sets `request.auth` to the Login, or refuses. A public view sets `authentication_classes = ()`."""

    def authenticate(self, request: DrfRequest) -> tuple[None, Login]:
        seen = as_hot_request(request)
        login = logins.require(_proof(seen))
        if request.method not in READS and request.path not in CALCULATORS:
            _permit_change(login, seen)
        _limiter.count_blocking(login, request.path)
        return None, login


class TerminalOnly(BasePermission):
    def has_permission(self, request: DrfRequest, view: object) -> bool:
        if not login_in(request).is_terminal:
            raise ForbiddenError("TERMINAL_ONLY", "An API token cannot do this. Sign in to the terminal.")
        return True


def login_in(request: DrfRequest) -> Login:
    return cast(Login, request.auth)


def client_of(request: DrfRequest) -> str:
    """Returns the id of the client that a DRF request is logged in as."""
    return login_in(request).client_id


def require_own_origin(request: HttpRequest) -> None:
    """Rejects a cross-origin POST, for forms that come before login and have no CSRF token. Browsers send Origin."""
    if "Origin" in request.headers and not _is_own_origin(as_hot_request(request)):
        raise ForbiddenError("WRONG_ORIGIN", "This request came from another site.")


def cookie_name() -> str:
    """Names the terminal's cookie; Django's own is the staff's. `__Host-` keeps a sibling site from planting one."""
    return f"{'__Host-' if settings.SESSION_COOKIE_SECURE else ''}{settings.NAMESPACE}_terminal"


def _proof(request: Request) -> str:
    return request.header(b"authorization") or _cookie_proof(request)


def _cookie_proof(request: Request) -> str:
    return logins.cookie(parse_cookie(request.header(b"cookie")).get(cookie_name(), ""))


def _permit_change(login: Login, request: Request) -> None:
    if login.read_only:
        raise ForbiddenError("READ_ONLY_KEY", "This API key is read-only.")
    if login.static_ips and not is_within(address := caller_of(request).address, login.static_ips):
        raise ForbiddenError("ADDRESS_NOT_ALLOWED", f"Your address ({address}) is not one of this app's static IPs.")
    # No other site can make a browser send an enctoken, and a request that has one is not logged in by its cookie.
    is_by_cookie = login.is_terminal and not request.header(b"authorization").startswith(f"{logins.ENCTOKEN} ")
    if is_by_cookie and not constant_time_compare(request.header(b"x-csrf-token"), login.csrf_token):
        raise ForbiddenError("CSRF_FAILED", "`X-CSRF-Token` is missing or belongs to another login. Reload the page.")


def _is_own_origin(request: Request) -> bool:
    web = urlsplit(settings.WEB_URL)
    return request.header(b"origin") in (f"{web.scheme}://{web.netloc}", f"{web.scheme}://{request.header(b'host')}")


def _remembered(proof: str) -> Login | None:
    running = _caches.get(asyncio.get_running_loop())
    return None if running is None else running[0].get(proof)


async def _look_up(proof: str) -> Login:
    credential = logins.parse(proof)
    return await _cache().ask(proof, credential)


def _cache() -> LoginCache:
    """Returns this loop's login cache, starting it on first use because Daphne has no start-up event."""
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
