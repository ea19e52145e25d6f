"""The market status endpoint. Every open terminal polls it every two seconds, so its RMS queries are shared."""

import asyncio
from datetime import date
from functools import cache
from typing import Annotated

from django.conf import settings
from msgspec import Struct

from accounts.authentication import login_of
from common import degradation
from common.buckets import TokenBucket
from common.clock import SECOND_US, real_time_us, timestamp_text
from common.errors import UnavailableError
from common.http import envelope
from common.http.fields import Time, stated
from common.http.hot import Request, Route
from common.http.operations import operation
from orders import client
from orders.model.numbering import partition_of

# For each partition, in each process. Beyond this, callers share the latest answer.
ENQUIRIES_PER_S, ENQUIRY_BURST = 5, 50
# Callers that waited for a silent RMS would use up the capacity of the reads that do not need it.
PATIENCE_US = SECOND_US


class VenueStatus(Struct):
    phase: str
    reachable: bool


class MarketStatus(Struct):
    market_time: Time
    trading_date: date | None
    degradation: Annotated[str, stated(enum=[*degradation.Level.__members__])]
    venues: dict[str, VenueStatus]


class _Status:
    def __init__(self, partition: int) -> None:
        self._enquiry = client.status_query_for(partition)
        self._allowance = TokenBucket(ENQUIRIES_PER_S, ENQUIRY_BURST)
        self._latest: asyncio.Task[bytes] | None = None
        self._unanswered_since_us = 0

    async def reply(self) -> bytes:
        now_us = real_time_us()
        if self._latest is None or (self._latest.done() and (settings.STEPPED_CLOCK or self._allowance.allows(now_us))):
            self._unanswered_since_us = self._unanswered_since_us or now_us
            self._latest = asyncio.create_task(self._ask())
        elif 0 < self._unanswered_since_us < now_us - PATIENCE_US:
            raise UnavailableError("RMS_UNAVAILABLE", "The order system cannot be reached.")
        return await asyncio.shield(self._latest)

    async def _ask(self) -> bytes:
        situation = await client.ask(self._enquiry)
        self._unanswered_since_us = 0
        venues = {venue: VenueStatus(phase, venue in situation.reachable) for venue, phase in situation.phases.items()}
        level = (await degradation.current()).name
        return envelope.success(
            MarketStatus(timestamp_text(situation.market_us), situation.trading_date, level, venues)
        )


_status_of = cache(_Status)


@operation(reply=MarketStatus)
async def market_status(request: Request) -> bytes:
    """Market time, and each venue's phase."""
    return await _status_of(partition_of((await login_of(request)).client_id)).reply()


ROUTES = [Route("GET", "/market/status", market_status)]
