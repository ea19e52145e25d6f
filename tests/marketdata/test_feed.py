import asyncio
import socket

import msgspec
import pytest
from django.core.management import CommandError, call_command
from redis import RedisError

from common import redis
from common.wire import link
from common.wire.feed import Packet, RecoveryRequest, Snapshot, Trade
from marketdata import prices, subscription
from marketdata.feed import lease
from marketdata.feed import publisher as publisher_module
from marketdata.feed.handler import FeedHandler, bind
from marketdata.feed.lease import Lease
from marketdata.feed.publisher import Publisher
from marketdata.prices import Batch, PriceBoard, latest_quotes
from marketdata.subscription import subscribed
from tests.marketdata.support import INFY, LEASE, NIFTY, NOON_US, eventually, free_port, publish, quote

pytestmark = pytest.mark.usefixtures("own_redis")


class Engine:
    """An exchange that sends only on the lines it is told to."""

    def __init__(self, lines):
        self.lines = lines
        self.address = f"127.0.0.1:{free_port()}"
        self.run, self.sent, self.quotes, self.requests = 1, [], {}, []

    def send(self, *quotes, lines=(0, 1)):
        self.quotes.update({each.token: each for each in quotes})
        packet = Packet(0, self.run, len(self.sent) + bool(quotes), NOON_US, list(quotes))
        self.sent += [packet] * bool(quotes)
        self.send_bytes(msgspec.msgpack.encode(packet), lines)

    def send_bytes(self, data, lines=(0, 1)):
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for line in lines:
                sender.sendto(data, self.lines[line].getsockname())

    async def listen(self):
        def new_link():
            end = link.Link(tuple[int, RecoveryRequest])
            end.receive = lambda call: end.send((call[0], self.answer(call[1])))
            return end

        return await link.listen(self.address, new_link)

    def answer(self, request):
        self.requests.append(type(request).__name__)
        if isinstance(request, Snapshot):
            return [Packet(0, self.run, len(self.sent), NOON_US, list(self.quotes.values()))]
        return self.sent[request.first - 1 : request.last]


@pytest.fixture
async def background():
    tasks = []
    yield lambda job: tasks.append(asyncio.create_task(job))
    for task in tasks:
        assert task.cancel(), task.exception()
    await asyncio.wait(tasks)


@pytest.fixture
async def board(own_redis, background):
    board = PriceBoard()
    background(board.follow())
    await board.loaded.wait()
    return board


@pytest.fixture
async def engine(own_redis, background):
    engine = Engine([bind("127.0.0.1:0"), bind("127.0.0.1:0")])
    background(FeedHandler([engine.address], LEASE).run(engine.lines))
    return engine


async def stored(expected):
    return await prices.latest_quotes([expected.token]) == {expected.token: expected}


async def test_the_handler_joins_late_repairs_gaps_and_follows_a_restart(engine, board, caplog):
    engine.send(quote(1), lines=())
    await eventually(lambda: "Waiting for the exchange" in caplog.text)
    async with await engine.listen():
        await eventually(lambda: board.get(INFY) == quote(1))

        engine.send_bytes(b"junk")
        for line in (0, 1):
            engine.send(quote(2 + line), lines=[line])
            await eventually(lambda line=line: board.get(INFY) == quote(2 + line))
        assert engine.requests == ["Snapshot"]

        engine.send(quote(4, NIFTY), lines=())
        engine.send()
        await eventually(lambda: board.get(NIFTY) == quote(4, NIFTY))
        assert engine.requests == ["Snapshot", "Retransmit"]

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


async def test_a_batch_carries_the_range_of_trades_since_the_last_one_published(own_redis):
    publisher = Publisher(LEASE)
    with own_redis.outage(), pytest.raises(RedisError):
        await publish(publisher, Trade(INFY, 9, 1, 0), quote(9))
    async with subscribed(prices.batches_channel()) as batches:
        await publish(publisher, Trade(INFY, 3, 1, 0), Trade(INFY, 5, 1, 0), quote(5))
        await publish(publisher, quote(5, NIFTY))
        first, second = [msgspec.msgpack.decode(await anext(batches), type=Batch) for _ in range(2)]
    assert (first.market_time_us, list(first.quotes), first.ranges) == (NOON_US, [INFY], {INFY: (9, 3)})
    assert (list(second.quotes), second.ranges) == ([NIFTY], {})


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
