"""The feed's health. The handler reports it, but each reader judges the delay, so that a dead handler is noticed."""

from datetime import time

import msgspec

from common.clock import SECOND_US, ist_date
from marketdata.hours import hours, is_trading_day, moment_us, next_trading_day

SILENCE_US = 3 * SECOND_US


class FeedHealth(msgspec.Struct, array_like=True, frozen=True):
    written_us: int = 0  # real time
    heard_us: int = 0  # the real time at which prices were last known to be current
    market_time_us: int = 0  # the exchange's time then; 0 if it has never been heard
    is_open: bool = True  # as the exchange last said
    silent: dict[int, int] = {}  # normally busy instruments, and the market time of each one's last quote

    def is_delayed(self, now_us: int) -> bool:
        silence_us = now_us - self.heard_us
        if silence_us < SILENCE_US:
            return False
        return self.is_open or self.market_time_us + silence_us >= _next_open_us(self.market_time_us)


def _next_open_us(after_us: int) -> int:
    """Returns the next open by the calendar, since an exchange that fell silent overnight cannot announce it."""
    day = ist_date(after_us)
    if not is_trading_day(day) or after_us >= moment_us(day, _session_start(after_us)):
        day = next_trading_day(day)
    return moment_us(day, _session_start(after_us))


def _session_start(time_us: int) -> time:
    usual = hours("NSE", ist_date(time_us))
    return usual.pre_open.start if usual.pre_open else usual.open
