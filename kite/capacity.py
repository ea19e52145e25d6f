"""How much of one server process each kind of request may take."""

from django.conf import settings

from common.buckets import Bucket
from common.web.gates import Gate

DJANGO_THREADS = 9

_ORDERS = Gate("orders", running=20_000, waiting=0)
_READS = Gate("reads", running=32, waiting=2000)
# Checking a password is made to be expensive, so logins are limited in rate too.
_LOGINS = Gate("logins", running=1, waiting=40, bucket=Bucket(settings.LOGINS_PER_S, burst=20))
# Each has a thread and its connection to Postgres, and the RMS must never find those used up. One is left for logins.
_OTHERS = Gate("requests", running=DJANGO_THREADS - 1, waiting=500)
_LOGIN_PATHS = {
    "/connect/login",
    "/auth/login",
    "/auth/password/reset",
    "/auth/password/reset/confirm",
    "/admin/login/",
}


def gate_for(method: str, path: str, is_hot: bool) -> Gate:
    if is_hot:
        return _READS if method == "GET" else _ORDERS
    return _LOGINS if method == "POST" and path in _LOGIN_PATHS else _OTHERS
