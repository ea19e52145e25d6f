import asyncio
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest

from common import redis
from common.errors import UnavailableError
from common.process import until_one_ends
from streaming import admission
from streaming.admission import HandshakeLimiter, SocketQuota
from tests.marketdata.support import eventually


def login(client_id="AB0001", app_id=1):
    return SimpleNamespace(client_id=client_id, app_id=app_id, is_terminal=not app_id)


async def has_room(seats, who):
    try:
        async with seats.taken(who):
            return True
    except UnavailableError:
        return False


async def is_full(seats):
    return not await has_room(seats, login())


async def has_presences(count):
    return len(await redis.client().keys(redis.key("ticker:*"))) == count


async def test_seats_are_counted_across_processes_and_outlive_a_wipe_but_not_their_process(
    own_redis, background, monkeypatch
):
    monkeypatch.setattr(admission, "CLOSING_S", 0)
    monkeypatch.setattr(admission, "RENEW_S", 0.05)
    here, there = SocketQuota(), SocketQuota()
    background(here.keep())
    keeping = asyncio.create_task(until_one_ends(there.keep()))
    await eventually(lambda: has_presences(2))
    async with AsyncExitStack() as sockets:
        for seats in (here, there, there):
            await sockets.enter_async_context(seats.taken(login()))
        assert await is_full(here)
        assert await has_room(here, login(app_id=2))
        own_redis.wipe()
        await eventually(lambda: is_full(here))
        keeping.cancel()
        await asyncio.wait([keeping])
        await redis.client().pexpire(there._presence, 1)
        await eventually(lambda: has_room(here, login()))


@pytest.mark.parametrize(("app_id", "limit"), [(1, 3), (0, 10)])
async def test_without_redis_a_process_counts_its_own(own_redis, app_id, limit):
    seats = SocketQuota()
    with own_redis.outage():
        async with AsyncExitStack() as sockets:
            for _ in range(limit):
                await sockets.enter_async_context(seats.taken(login(app_id=app_id)))
            assert not await has_room(seats, login(app_id=app_id))


async def outcomes(pace, logins):
    """Once each has been refused or is waiting its turn."""
    tasks = [asyncio.create_task(pace.wait(each)) for each in logins]
    await asyncio.sleep(0)
    statuses = [task.exception().status if task.done() and task.exception() else 101 for task in tasks]
    for task in tasks:
        task.cancel()
    return statuses


async def test_a_crowd_queues_as_far_as_a_handshake_can_wait(monkeypatch):
    monkeypatch.setattr(admission, "MAX_WAIT_S", 250)
    assert await outcomes(HandshakeLimiter(per_s=0.01), [login(f"AB{n}") for n in range(5)]) == [
        101,
        101,
        101,
        503,
        503,
    ]


async def test_one_client_that_dials_in_a_loop_takes_no_ones_turn(monkeypatch):
    monkeypatch.setattr(admission, "DIALS_PER_S", 0.01)
    statuses = await outcomes(HandshakeLimiter(per_s=20), [login()] * 100 + [login("AB0002")])
    assert statuses == [101] * admission.DIAL_BURST + [429] * (100 - admission.DIAL_BURST) + [101]
