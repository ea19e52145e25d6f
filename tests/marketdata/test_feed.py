import asyncio
import socket

import msgspec
import pytest
from django.core.management import CommandError, call_command
from redis import RedisError

from common import redis
from common.clock import SECOND_US, real_time_us
from marketdata import health, prices, subscription
from marketdata.feed import lease, silence
from marketdata.feed import publisher as publisher_module
from marketdata.feed.lease import Lease
from marketdata.feed.publisher import Publisher
from marketdata.prices import PriceBoard, latest_quotes
from marketdata.subscription import subscribed
from tests.marketdata.engine import Engine
from tests.marketdata.support import INFY, LEASE, NIFTY, NOON_US, eventually, publish, quote

pytestmark = pytest.mark.usefixtures("own_redis")


@pytest.fixture
async def board(own_redis, background):
    board = PriceBoard()
    background(board.follow())
    await board.loaded.wait()
    return board


@pytest.fixture
async def engine(own_redis, transactional_db, background):
    engine = Engine()
    background(engine.handler())
    return engine


async def test_the_handler_joins_late_repairs_gaps_and_follows_a_restart(engine, board, caplog):
    engine.send(quote(1), lines=())
    await eventually(lambda: "Waiting for the exchange" in caplog.text)
    async with await engine.listen():
        await eventually(lambda: board.get(INFY) == quote(1))

        engine.send_bytes(b"junk")
        for line in (0, 1):
            engine.send(quote(2 + line), lines=[line])
            await eventually(lambda line=line: board.get(INFY) == quote(2 + line))

        engine.send(quote(4, NIFTY), lines=())
        engine.send()
        await eventually(lambda: board.get(NIFTY) == quote(4, NIFTY))
        assert engine.requests.count("Snapshot") == 1

        stale = msgspec.msgpack.encode(engine.sent[-2])
        engine.run, engine.sent = 2, []
        engine.send(quote(5))
        await eventually(lambda: board.get(INFY) == quote(5))
        engine.send_bytes(stale)
        engine.send(quote(6, NIFTY))
        await eventually(lambda: board.get(NIFTY) == quote(6, NIFTY))
    assert prices.latest_quotes_blocking([INFY, NIFTY, 1]) == {INFY: quote(5), NIFTY: quote(6, NIFTY)}


async def test_prices_outlive_a_wipe_and_an_outage_of_redis(engine, board, own_redis, caplog, monkeypatch):
    monkeypatch.setattr(publisher_module, "REWRITE_STEP", 2)
    market = [quote(1, token) for token in range(1, 8)]
    engine.send(*market)

    async def is_whole():
        return await prices.is_complete() and len(await prices.latest_quotes(range(1, 8))) == 7

    async with await engine.listen():
        await eventually(is_whole)
        own_redis.wipe()
        await eventually(is_whole)
        await eventually(lambda: board.get(1))
        with own_redis.outage():
            engine.send(quote(2, 1))
            await eventually(lambda: "cannot be published" in caplog.text and "frozen" in caplog.text)
            assert board.get(1) == quote(1, 1)
        await eventually(is_whole)
        await eventually(lambda: board.get(1) == quote(2, 1))


async def test_a_batch_that_was_lost_is_made_up_for(own_redis):
    publisher = Publisher(LEASE)
    with own_redis.outage(), pytest.raises(RedisError):
        await publish(publisher, quote(9))
    for _ in range(2):
        await publish(publisher)
    assert await latest_quotes([INFY]) == {INFY: quote(9)}


async def test_prices_that_redis_restores_from_disk_are_never_served_again(board, monkeypatch):
    monkeypatch.setattr(publisher_module, "REWRITE_STEP", 1)
    await publish(former := Publisher(LEASE), quote(1))
    await publish(former, quote(1, NIFTY))
    on_disk = await redis.client().dump(prices.quotes_key())
    await publish(publisher := Publisher(LEASE), quote(2))
    await publish(publisher, quote(2, NIFTY))
    await eventually(lambda: board.get(NIFTY) == quote(2, NIFTY))

    await redis.client().restore(prices.quotes_key(), 0, on_disk, replace=True)
    await board._load()
    assert board.get(INFY) == quote(2)
    await publish(publisher)
    assert (await latest_quotes([INFY, NIFTY]), await prices.is_complete()) == ({}, False)


async def test_health_follows_heartbeats_and_not_a_gap_that_cannot_be_repaired(engine, monkeypatch):
    monkeypatch.setattr(health, "SILENCE_US", SECOND_US // 2)

    async def beat_until(is_delayed):
        async def is_so():
            engine.send()
            return (await prices.health()).is_delayed(real_time_us()) == is_delayed

        await eventually(is_so)

    async with await engine.listen():
        await beat_until(is_delayed=False)
    engine.send(quote(1), lines=())
    await beat_until(is_delayed=True)
    assert (await prices.health()).market_time_us == NOON_US
    async with await engine.listen():
        await beat_until(is_delayed=False)


async def test_the_handler_reports_a_busy_instrument_that_falls_silent_until_it_speaks(engine, monkeypatch):
    monkeypatch.setattr(silence, "BUSY_S", 0)
    monkeypatch.setattr(silence, "SILENT_S", 0.1)

    async def are_silent(expected):
        engine.send()
        return (await prices.health()).silent == expected

    async with await engine.listen():
        await eventually(prices.is_complete)
        engine.send(quote(1, is_flowing=True), quote(1, NIFTY))
        await eventually(lambda: are_silent({INFY: NOON_US}))
        engine.send(quote(2))
        await eventually(lambda: are_silent({}))


async def test_a_board_loads_the_market_and_ignores_an_older_batch(background):
    publisher, changes = Publisher(LEASE), []
    async with subscribed(prices.batches_channel()) as batches:
        await publish(publisher, quote(1))
        older = await anext(batches)
    await publish(publisher, quote(2))
    board = PriceBoard(changes.append)
    background(board.follow())
    await board.loaded.wait()
    await redis.client().publish(prices.batches_channel(), older)
    await publish(publisher, quote(2), quote(3, NIFTY))
    await eventually(lambda: board.get(NIFTY))
    assert changes == [[INFY], [NIFTY]]


async def test_a_board_does_not_hold_up_its_process_while_redis_is_away(own_redis, background):
    board = PriceBoard()
    with own_redis.outage():
        background(board.follow())
        await eventually(board.loaded.is_set)
    assert board.get(INFY) is None


async def test_a_quiet_subscription_stays_open_and_a_cut_one_fails_aloud(monkeypatch):
    async with subscribed("quiet") as publications:
        monkeypatch.setattr(subscription, "PATIENCE_S", 0.5)
        await redis.client().config_resetstat()
        waiting = asyncio.ensure_future(anext(publications))

        async def has_pinged_twice():
            return (await redis.client().info("commandstats")).get("cmdstat_ping", {}).get("calls", 0) >= 2

        await eventually(has_pinged_twice)
        await redis.client().publish("quiet", b"still here")
        assert await waiting == b"still here"
        await redis.client().client_kill_filter(_type="pubsub")
        with pytest.raises(RedisError):
            await anext(publications)


async def test_a_handler_that_has_been_replaced_can_publish_nothing(own_redis):
    old, new = Publisher(Lease()), Publisher(Lease())
    await publish(old, quote(100))
    await redis.client().delete(lease.key())
    await publish(new, quote(200))
    with pytest.raises(lease.ReplacedError):
        await publish(old, quote(100))
    assert (await latest_quotes([INFY]))[INFY].last_price == 200


def test_a_line_in_use_is_named(settings):
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        settings.FEED_LINES = settings.FEED_RECOVERY = [address]
        with pytest.raises(CommandError, match=f"{address}: .* in use"):
            call_command("feed")
