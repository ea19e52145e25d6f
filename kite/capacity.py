"""How much of one server process each kind of request may take."""

from functools import lru_cache
from ipaddress import ip_network

from django.conf import settings

from accounts.callers import caller_of, parse_address
from common.buckets import Bucket
from common.clock import real_time_us
from common.errors import UnavailableError
from common.web.gates import Gate
from common.web.hot import Request

CONSOLE = "/admin/"
PASSWORD_PATHS = {
    "/admin/enrol/",
    "/admin/login/",
    "/admin/password/",
    "/auth/login",
    "/auth/password",
    "/auth/password/reset",
    "/auth/password/reset/confirm",
    "/auth/recovery-codes",
    "/auth/totp",
}
PASSWORD_PAGES = "/connect/"  # an app's login, and the authorisation of a sale

_ORDERS = Gate("orders", running=20_000, waiting=0)
_READS = Gate("reads", running=128, waiting=2000)
# Each of these has a thread and its connection to Postgres, and the RMS must never find those used up.
# Checking a password is made to be expensive, so logins are limited in rate too.
_LOGINS = Gate("logins", running=1, waiting=40, bucket=Bucket(settings.LOGINS_PER_S, burst=20))
_OTHERS = Gate("requests", running=8, waiting=500)
_STAFF = Gate("console requests", running=3, waiting=100)
UPLOADS = Gate("uploads", running=1, waiting=4)
DJANGO_THREADS = sum(gate.running for gate in (_LOGINS, _OTHERS, _STAFF, UPLOADS))


def gate_for(request: Request, is_hot: bool) -> Gate:
    method = request.scope["method"]
    if is_hot:
        return _READS if method == "GET" else _ORDERS
    if method == "POST" and ((path := request.scope["path"]) in PASSWORD_PATHS or path.startswith(PASSWORD_PAGES)):
        _take_share_of_logins(caller_of(request).address)
        return _LOGINS
    return _STAFF if request.scope["path"].startswith(CONSOLE) else _OTHERS


def _take_share_of_logins(text: str) -> None:
    """Otherwise a flood from one address could keep everyone from signing in. One IPv6 site holds a whole /48."""
    address = parse_address(text)
    if address is not None and not address.is_loopback:
        site = ip_network((address, 32 if address.version == 4 else 48), strict=False)
        if not _bucket_of(str(site)).allows(real_time_us()):
            raise UnavailableError("RATE_LIMITED", "Too many sign-in attempts from this address.", status=429)


@lru_cache(maxsize=65_536)
def _bucket_of(site: str) -> Bucket:
    return Bucket(settings.LOGINS_PER_S / 4, burst=8)
