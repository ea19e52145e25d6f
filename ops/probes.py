"""Health probes of each part of the broker. The async probes time out within a second, and never raise."""

import asyncio
import contextlib
import time
from collections import defaultdict
from typing import NamedTuple

import aiohttp
import msgspec
from redis import RedisError

from common import redis
from common.errors import ApiError
from common.monitoring.port import Sample
from common.outbox import delivery
from marketdata import venue
from marketdata.venue_records import LineSettings
from ops.readings import SLOW_MS, Line, Owner, Scrape
from orders import client, models
from orders.model.commands import Situation
from orders.model.numbering import PARTITIONS
from reconciliation.models import Break
from reconciliation.selectors import level_lines

PATIENCE_S = SLOW_MS / 1000 * 0.95

_decode_samples = msgspec.json.Decoder(list[Sample]).decode


class Stored(NamedTuple):
    owners: list[Owner]
    lines: dict[str, Line]
    clock_offset_us: int
    outbox_lag_s: float
    order_breaks: int


def fix_lines() -> list[LineSettings]:
    return venue.current().order_lines()


def stored() -> Stored:
    """Reads partitions, FIX sessions, outbox lag and breaks from Postgres. Blocks, and raises `django.db.Error`."""
    partitions = {row.number: row for row in models.Partition.objects.all()}
    by_address: defaultdict[str, list[models.Partition]] = defaultdict(list)
    for number in range(PARTITIONS):
        row = partitions.get(number) or models.Partition(number)
        by_address[row.address].append(row)
    level = level_lines()
    return Stored(
        [Owner([row.number for row in rows], max(row.epoch for row in rows), None) for rows in by_address.values()],
        {line.name: Line(line.name in level, 0 if line.is_drop_copy else line.max_in_flight) for line in fix_lines()},
        max((row.clock_offset_us for row in partitions.values()), default=0),
        round(delivery.lag_s(), 1),
        Break.objects.filter(closed_at=None).count(),
    )


async def enquire(owner: Owner) -> tuple[Owner, Situation | None]:
    """Asks an RMS for its status and times the reply, which waits for a commit as an order's does."""
    started_at = time.monotonic()
    with contextlib.suppress(ApiError, TimeoutError):
        async with asyncio.timeout(PATIENCE_S):
            situation = await client.ask(client.enquiry_for(owner.partitions[0]))
        return Owner(owner.partitions, owner.epoch, round((time.monotonic() - started_at) * 1000, 1)), situation
    return owner, None


async def scrape(session: aiohttp.ClientSession, address: str) -> Scrape | None:
    with contextlib.suppress(aiohttp.ClientError, TimeoutError, msgspec.DecodeError):
        async with asyncio.timeout(PATIENCE_S), session.get(f"http://{address}/samples") as reply:
            return Scrape(_decode_samples(await reply.read()))
    return None


async def is_redis_up() -> bool:
    with contextlib.suppress(RedisError, TimeoutError):
        async with asyncio.timeout(PATIENCE_S):
            return bool(await redis.client().ping())
    return False
