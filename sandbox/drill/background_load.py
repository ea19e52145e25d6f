"""Background reads and failed logins, sent from a separate process so as not to slow the clients being timed."""

import asyncio
import itertools
from collections.abc import Sequence

import uvloop
from django.conf import settings

from accounts.credentials import Credentials
from sandbox import load
from sandbox.demo.identity import Demo

READS = ("/orders", "/portfolio/positions", "/user/margins", "/quote/ltp?i=NSE:INFY", "/portfolio/holdings")
LOGINS_PER_S = 100
_CSRF = "a" * 32


def storm(demo: Demo, clients: Sequence[Credentials], reads_per_s: float, seconds: float) -> tuple[int, int]:
    """Sends the load. Returns how many reads were sent, and how many were answered."""
    return uvloop.run(_storm(demo, clients, reads_per_s, seconds))


async def _storm(demo: Demo, clients: Sequence[Credentials], reads_per_s: float, seconds: float) -> tuple[int, int]:
    reads = [load.request("GET", path, {"Authorization": each.authorization}) for each in clients for path in READS]
    logins = [
        load.request(
            "POST",
            f"/connect/login?v=3&api_key={each.api_key}",
            {"Cookie": f"{settings.CSRF_COOKIE_NAME}={_CSRF}"},
            {"csrfmiddlewaretoken": _CSRF, "user_id": each.user_id, "password": "forgotten", "totp": "123456"},
        )
        for each in clients
    ]
    reading, _ = await asyncio.gather(
        load.LoadGenerator(demo.api).at_rate(itertools.cycle(reads), reads_per_s, seconds),
        load.LoadGenerator(demo.web).at_rate(itertools.cycle(logins), LOGINS_PER_S, seconds),
    )
    return reading.sent, reading.sent - reading.failed
