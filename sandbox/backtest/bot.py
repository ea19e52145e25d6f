"""Runs a program against the running demo, on the market's time."""

import asyncio
import signal
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from cachetools import TTLCache, cached

from accounts.credentials import Credentials
from sandbox.backtest import RunError, program
from sandbox.backtest.relay import Relay
from sandbox.backtest.shim.clock import SECOND_NS, SharedClock
from sandbox.demo.identity import Demo
from sandbox.exchange.client import ExchangeError, Market

FOLLOW_EVERY_S = 0.05


async def run(folder: Path, command: Sequence[str], users: Mapping[str, str], user_id: str, redirect_url: str) -> int:
    """Returns the program's exit status. `users` is the user's environment, and a blank `user_id` the first client."""
    program.check(command, users)
    try:
        demo = Demo.read(folder)
    except FileNotFoundError:
        raise RunError(f"No demo is running in {folder}. Start one with `./run demo`.") from None
    latest = {client.user_id: client for client in demo.clients}
    if (user_id := user_id.upper() or demo.clients[0].user_id) not in latest:
        raise RunError(f"The demo has no client {user_id}. It has {', '.join(latest)}.")

    @cached(TTLCache(maxsize=1, ttl=1))
    def account() -> Credentials:
        """The demo renews its tokens each morning."""
        with suppress(FileNotFoundError):
            latest.update({client.user_id: client for client in Demo.read(folder).clients})
        return latest[user_id]

    with tempfile.TemporaryDirectory(prefix="kite-bot-") as private:
        relay, market = Relay(demo, account, Path(private), redirect_url), Market(demo.market.url, demo.market.token)
        try:
            await _set_clock(relay.clock, market)
        except ExchangeError as error:
            raise RunError(str(error)) from None
        async with relay.serving() as addresses:
            environment = program.environment_for(users, account(), addresses)
            async with program.running(command, environment) as process:
                for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                    asyncio.get_running_loop().add_signal_handler(number, program.send_signal, process, number)
                while process.returncode is None:
                    await asyncio.sleep(FOLLOW_EVERY_S)
                    with suppress(ExchangeError):  # the clock runs on while the exchange restarts
                        await _set_clock(relay.clock, market)
                return program.exit_status(process.returncode)


async def _set_clock(clock: SharedClock, market: Market) -> None:
    status = await asyncio.to_thread(market.status)
    market_ns, speed = status["market_time_us"] * 1000, 0 if status["clock"] == "stepped" else status["speed"]
    # The reply took a moment to come, and that must not turn the program's clock back.
    is_late = 0 < clock.now_ns() - market_ns < speed * SECOND_NS
    clock.set(clock.now_ns() if is_late else market_ns, speed / 2 if is_late else speed)
