"""Admission control: how much of a server process each kind of request, and each client, may use."""

from functools import lru_cache
from ipaddress import ip_network

from django.conf import settings
from django.db import Error as DatabaseError

from accounts.authentication import Login, known_login, look_up_login
from accounts.callers import caller_of, parse_address
from common.buckets import TokenBucket
from common.clock import real_time_us
from common.errors import ApiError, UnavailableError
from common.http.budgets import MAX_WAIT_S, TimeBudget
from common.http.gates import AdmissionGate, CallerLimit
from common.http.hot import Request

CONSOLE = "/admin/"
DEMO_CONTROLS = ("/demo/catch-up", "/demo/reset")
PASSWORD_PATHS = {
    "/admin/enrol/",
    "/admin/login/",
    "/admin/password/",
    "/api/login",
    "/api/twofa",
    "/auth/login",
    "/auth/password",
    "/auth/password/reset",
    "/auth/password/reset/confirm",
    "/auth/recovery-codes",
    "/auth/totp",
}
PASSWORD_PAGES = "/connect/"  # an app's login, and the authorisation of a sale
HEALTH = "/health/"  # the only hot routes that need no login
REPORTS = "/reports/"
# The hot routes that wait for one of `common.db.aio`'s reading threads.
READS_FROM_POSTGRES = ("/history/", "/orders/updates", "/portfolio/holdings/auctions")
CHANGES_FROM_POSTGRES = ("/baskets/", "/funds/withdraw")
STOP_TRADING_PATHS = frozenset(("/orders/cancel-all", "/portfolio/positions/exit-all", "/user/kill-switch"))


def _budget(share: float, max_rest_s: float = MAX_WAIT_S) -> TimeBudget | None:
    """A budget counts real time, of which a stepped clock's days take almost none."""
    return None if settings.STEPPED_CLOCK else TimeBudget(share=share, burst_s=2, max_rest_s=max_rest_s)


# Separate gates, so that a client's flood of orders cannot block its cancels, and neither can block its kill switch,
# cancel-all or exit-all.
_ORDERS = AdmissionGate("orders", running=20_000, waiting=0, share=CallerLimit(500, 0))
_CANCELS = AdmissionGate("cancels", running=20_000, waiting=0, share=CallerLimit(500, 0))
_BRAKES = AdmissionGate("requests to stop trading", running=20_000, waiting=0, share=CallerLimit(50, 0))
_BASKETS = AdmissionGate("baskets and withdrawals", running=2000, waiting=500, share=CallerLimit(4, 32))
_READS = AdmissionGate("reads", running=128, waiting=2000, share=CallerLimit(32, 200))
_HISTORY = AdmissionGate("reads of history", running=4, waiting=2000, share=CallerLimit(1, 32), budget=_budget(0.25))
_PROBES = AdmissionGate("health checks", running=2, waiting=200, share=CallerLimit(1, 50))
_LOOK_UPS = AdmissionGate("new tokens", running=20_000, waiting=0, share=CallerLimit(5000, 0))
# Each request in these gates takes a thread and a Postgres connection, and must leave connections for the RMS. Checking
# a password is expensive by design, so logins are also rate limited.
_LOGINS = AdmissionGate("logins", running=1, waiting=40, bucket=TokenBucket(settings.LOGINS_PER_S, burst=20))
_CLIENTS = AdmissionGate("requests", running=8, waiting=500, share=CallerLimit(2, 40), budget=_budget(0.25))
_PUBLIC = AdmissionGate("requests", running=2, waiting=500, share=CallerLimit(1, 100), budget=_budget(0.25))
_STAFF = AdmissionGate("console requests", running=3, waiting=100)
UPLOADS = AdmissionGate("uploads", running=1, waiting=4)
DJANGO_THREADS = sum(gate.running for gate in (_LOGINS, _CLIENTS, _PUBLIC, _STAFF, UPLOADS))
# Each report runs in a low-priority process instead of a thread. Even there it slows orders that share its core's
# caches, so a client that loops on reports gets little.
_REPORTS = AdmissionGate(
    "reports",
    running=2,
    waiting=100,
    share=CallerLimit(1, 6),
    budget=_budget(0.025, max_rest_s=60),
)
REPORT_PROCESSES = _REPORTS.running


async def gate_for(request: Request, is_hot: bool) -> tuple[AdmissionGate, str]:
    """The request's gate, and the key whose share it uses: its client id, or its network if it has no login."""
    method, path = request.scope["method"], request.scope["path"]
    if not is_hot:
        return await _gate_to_django(request, method, path)
    if path.startswith(HEALTH):
        return _PROBES, _site_of(request)
    request.login = login = known_login(request) or await _look_up(request)
    if method == "GET":
        return _HISTORY if path.startswith(READS_FROM_POSTGRES) else _READS, login.client_id
    if path in STOP_TRADING_PATHS:
        return _BRAKES, login.client_id
    if path.startswith(CHANGES_FROM_POSTGRES):
        return _BASKETS, login.client_id
    return _CANCELS if method == "DELETE" else _ORDERS, login.client_id


async def _gate_to_django(request: Request, method: str, path: str) -> tuple[AdmissionGate, str]:
    if method == "POST" and (path in PASSWORD_PATHS or path.startswith(PASSWORD_PAGES)):
        _take_share_of_logins(request)
        return _LOGINS, _site_of(request)
    if path.startswith(CONSOLE) or (settings.SANDBOX and path in DEMO_CONTROLS):
        return _STAFF, _site_of(request)
    try:
        login = known_login(request) or await _look_up(request)
    except (ApiError, DatabaseError):
        if path.startswith(REPORTS):
            raise
        return _PUBLIC, _site_of(request)  # Django knows whether the route needs a login
    return _REPORTS if path.startswith(REPORTS) else _CLIENTS, login.client_id


async def _look_up(request: Request) -> Login:
    """Looks up an uncached token. The caller is not known yet, so the look-up counts against its network's share."""
    await _LOOK_UPS.enter(site := _site_of(request))
    try:
        return await look_up_login(request)
    finally:
        _LOOK_UPS.leave(site)


def _take_share_of_logins(request: Request) -> None:
    """Rate limits logins by network, so that a flood from one address cannot keep everyone from signing in."""
    address = parse_address(caller_of(request).address)
    if address is not None and not address.is_loopback and not _bucket_of(_site_of(request)).allows(real_time_us()):
        raise UnavailableError("RATE_LIMITED", "Too many sign-in attempts from this address.", status=429)


def _site_of(request: Request) -> str:
    return _network_of(caller_of(request).address)


@lru_cache(maxsize=65_536)
def _network_of(text: str) -> str:
    """The network that an address is limited as: the address itself for IPv4, and its /48 (one site) for IPv6."""
    address = parse_address(text)
    return str(ip_network((address, 32 if address.version == 4 else 48), strict=False)) if address else ""


@lru_cache(maxsize=65_536)
def _bucket_of(site: str) -> TokenBucket:
    return TokenBucket(settings.LOGINS_PER_S / 4, burst=8)
