from datetime import date, time

import pytest

from common.clock import SECOND_US
from marketdata.feed.packets import Packet, Quote
from marketdata.feed.silence import SilenceDetector
from marketdata.health import FeedHealth
from marketdata.hours import moment_us

FRIDAY = date(2026, 1, 2)


@pytest.mark.parametrize(
    ("heard_at", "is_open", "silence_s", "is_delayed"),
    [
        (time(12), True, 2.9, False),
        (time(12), True, 3, True),
        (time(8), False, 3599, False),
        (time(8), False, 3600, True),
        (time(23, 59), False, 2 * 86_400 + 9 * 3600, False),
        (time(23, 59), False, 2 * 86_400 + 9 * 3600 + 60, True),
    ],
)
def test_silence_is_a_delay_only_while_the_market_is_open(heard_at, is_open, silence_s, is_delayed):
    health = FeedHealth(heard_us=5, market_time_us=moment_us(FRIDAY, heard_at), is_open=is_open)
    assert health.is_delayed(5 + round(silence_s * SECOND_US)) == is_delayed


def test_a_feed_that_has_never_been_heard_is_delayed():
    assert FeedHealth().is_delayed(moment_us(FRIDAY, time(3)))


def hear(watch, second, token, is_flowing=True):
    watch.hear([Packet(0, 1, 1, 0, [Quote(token, second * SECOND_US, 1, 1, is_flowing=is_flowing)])], second)


def test_only_an_instrument_that_was_busy_and_should_be_trading_is_missed():
    watch, (busy, sparse, brief, halted, still) = SilenceDetector(), range(5)
    for second in range(31):
        hear(watch, second, busy)
        hear(watch, second, halted, is_flowing=second < 30)
        hear(watch, second, still, is_flowing=False)
        if second % 2 == 0:
            hear(watch, second, sparse)
        if second > 20:
            hear(watch, second, brief)
    watch.check(33)
    assert watch.silent == {}
    watch.check(34)
    assert watch.silent == {busy: 30 * SECOND_US}
    hear(watch, 40, busy)
    watch.check(50)
    assert watch.silent == {}
