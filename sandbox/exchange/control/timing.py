"""The controls that move market time."""

from datetime import date, time, timedelta
from pathlib import Path

from common.clock import SECOND_US, ist_date, timestamp_text
from marketdata.hours import moment_us
from sandbox.exchange.clearing import files
from sandbox.exchange.control import arguments
from sandbox.exchange.control.actions import Status
from sandbox.exchange.control.views import status
from sandbox.exchange.core import inputs
from sandbox.exchange.errors import ExchangeError
from sandbox.exchange.service import Exchange
from sandbox.exchange.timetable import LAST_SECOND

MAX_SKIP = timedelta(days=100)


async def advance(exchange: Exchange, asked: arguments.Advance) -> Status:
    _require_simulated_clock(exchange)
    if (span_us := arguments.span_us(asked.by)) > MAX_SKIP.total_seconds() * SECOND_US:
        raise ExchangeError(f"One skip may cover {MAX_SKIP.days} days.")
    async with exchange.time_driver.moving, exchange.time_driver.holding():
        _require_session_day(exchange, time_us := exchange.state.time_us + span_us)
        await exchange.time_driver.run_until(time_us)
    return status(exchange)


async def run_until(exchange: Exchange, asked: arguments.Skip) -> Status:
    async with exchange.time_driver.moving:
        time_us = moment_us(*_later_moment(exchange, asked.to, ist_date(exchange.state.time_us)))
        _require_session_day(exchange, time_us)
        async with exchange.time_driver.holding():
            await exchange.time_driver.run_until(time_us)
    return status(exchange)


async def catch_up(exchange: Exchange, _: object) -> Status:
    await exchange.time_driver.barrier.settle(sends_ticks=not exchange.time_driver.moving.locked(), is_thorough=True)
    return status(exchange)


async def skip(exchange: Exchange, skipping: arguments.Skip) -> Status:
    async with exchange.time_driver.moving:
        day, at = _later_moment(exchange, skipping.to, exchange.state.day)
        if not exchange.state.calendar.venues_trading(day):
            raise ExchangeError(f"{day} is not a trading day.")
        await _go_to(exchange, day, at)
    return status(exchange)


async def next_day(exchange: Exchange, asked: arguments.NextDay) -> Status:
    _require_simulated_clock(exchange)
    at = None if asked.at is None else min(arguments.time_of_day(asked.at), LAST_SECOND)
    async with exchange.time_driver.moving:
        day = exchange.state.calendar.next_trading_day(exchange.state.day)
        await _go_to(exchange, day, exchange.timetable.opening_bell(day) if at is None else at)
    return status(exchange)


def set_speed(exchange: Exchange, change: arguments.Speed) -> Status:
    _require_simulated_clock(exchange)
    if exchange.clock.is_stepped:
        raise ExchangeError("A stepped clock has no speed. Move it with `advance` or `run_until`.")
    exchange.clock.set_speed(change.speed)
    exchange.sequencer.submit(inputs.SetSpeed(change.speed))
    exchange.timetable.announce()
    return status(exchange)


def reset(exchange: Exchange, _: object) -> Status:
    _require_simulated_clock(exchange)
    if exchange.time_driver.moving.locked():
        raise ExchangeError("Another control is still moving market time. Reset when it has returned.")
    exchange.market.forget()
    exchange.delivery.forget()
    exchange.clear_faults(None)
    exchange.timetable.reset()
    if not exchange.clock.is_stepped:
        exchange.time_driver.quote_running(is_due=True)
    files.remove_all(Path(exchange.config.folder))
    return status(exchange)


def _require_simulated_clock(exchange: Exchange) -> None:
    if exchange.clock.real:
        raise ExchangeError("This market follows the real clock, so its time cannot be changed.")


def _require_session_day(exchange: Exchange, time_us: int) -> None:
    """Refuses to take a running clock to a day without a session, which it would leave at once."""
    state, day = exchange.state, ist_date(time_us)
    if not (exchange.clock.is_stepped or day == state.day or state.calendar.venues_trading(day)):
        raise ExchangeError(f"{day} is not a trading day, and only a stepped clock can stop on one that is not.")


def _later_moment(exchange: Exchange, text: str, today: date) -> tuple[date, time]:
    _require_simulated_clock(exchange)
    state = exchange.state
    day_text, _, time_text = text.strip().removesuffix("+05:30").replace("T", " ").rpartition(" ")
    at = min(arguments.time_of_day(time_text), LAST_SECOND)
    try:
        day = date.fromisoformat(day_text.strip()) if day_text else today
    except ValueError:
        raise ExchangeError(f"{day_text!r} is not a date such as {today}.") from None
    if day < state.day or moment_us(day, at) < state.time_us:
        raise ExchangeError(f"Market time cannot go back: it is already {timestamp_text(state.time_us)}.")
    if day - state.day > MAX_SKIP:
        raise ExchangeError(f"One skip may cover {MAX_SKIP.days} days.")
    return day, at


async def _go_to(exchange: Exchange, day: date, at: time) -> None:
    """Lives through the time between, unless the market is still and its clock runs, when nothing happens in it."""
    state, timetable = exchange.state, exchange.timetable
    if exchange.clock.is_stepped or not exchange.config.still:
        async with exchange.time_driver.holding():
            await exchange.time_driver.go_to(day, at)
        return
    timetable.go_to(day, at)
    timetable.skip_to(max(moment_us(day, at), state.time_us))
    timetable.announce()
