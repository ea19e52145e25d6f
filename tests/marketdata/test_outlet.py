import asyncio

import pytest

from marketdata.ticker import outlet as outlet_module
from marketdata.ticker import packets
from marketdata.ticker.outlet import Outlet
from marketdata.ticker.watches import Watches
from tests.marketdata.support import INFY, quote, split_frame


class Reader:
    def __init__(self):
        self.outlet, self.events, self.is_reading = Outlet(), [], asyncio.Event()
        self.task = asyncio.create_task(self.outlet.drain_into(self.take))

    async def take(self, event):
        await self.is_reading.wait()
        self.events.append(event.get("bytes") or event.get("text") or event["code"])

    async def flush(self, now, price=None):
        if price:
            self.outlet.ticks[INFY] = packets.encode(quote(price), "ltp")
        await asyncio.sleep(0)
        self.outlet.flush(now)
        await asyncio.sleep(0)


@pytest.fixture
async def reader():
    reader = Reader()
    yield reader
    reader.task.cancel()


async def test_a_slow_reader_skips_ticks_but_never_messages(reader):
    for second in range(1, 10):
        await reader.flush(second, price=second)
        reader.outlet.send_text(str(second))
    reader.is_reading.set()
    await reader.flush(10)
    first, *texts, last = reader.events
    assert (split_frame(first), texts, split_frame(last)) == ([(INFY, 1)], list("123456789"), [(INFY, 9)])


@pytest.mark.parametrize(("now", "is_closing"), [(11.9, False), (12, True)])
async def test_ten_seconds_behind_closes_the_socket(reader, now, is_closing):
    for moment in (1, 2, now):
        await reader.flush(moment)
    assert reader.outlet.is_closing == is_closing


async def test_a_backlog_of_messages_is_bounded(reader):
    for _ in range(outlet_module.MAX_QUEUED_MESSAGES + 5):
        reader.outlet.send_text("{}")
    reader.is_reading.set()
    await reader.task
    assert reader.events[1:] == [4008]


async def test_a_message_queued_just_before_a_flush_does_not_cost_the_ticks(reader):
    reader.is_reading.set()
    await asyncio.sleep(0)
    reader.outlet.ticks[INFY] = b"packet"
    reader.outlet.send_text("{}")
    reader.outlet.flush(1)
    await asyncio.sleep(0)
    assert reader.events == ["{}", b"\0\1packet"]


async def test_a_heartbeat_fills_each_idle_second(reader):
    reader.is_reading.set()
    for quarter in range(4, 13):
        await reader.flush(quarter / 4)
    assert reader.events == [b"\0"] * 3


def test_sockets_share_one_encoding_and_one_that_left_gets_nothing():
    market = {}
    watches, outlets = Watches(market.get), [Outlet() for _ in range(3)]
    for outlet in outlets:
        watches.subscribe(outlet, [INFY])
    watches.forget(outlets[2])
    market[INFY] = quote(1)
    watches.distribute([INFY])
    assert outlets[0].ticks[INFY] is outlets[1].ticks[INFY]
    assert outlets[2].ticks == {}
