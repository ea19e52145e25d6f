"""The relay of a backtest. It owns the clock, and brings the broker up to it whenever the program asks something.

Requests are served one at a time, and each waits until the broker is quiet, so that every run sees the same answers.
"""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from datetime import datetime
from http import HTTPStatus
from pathlib import Path
from typing import Any, cast

import msgspec
from aiohttp import web

from accounts.authentication import CALCULATORS
from accounts.credentials import Credentials
from common.clock import IST, SECOND_US, ist_date, timestamp_text, to_us
from common.errors import ApiError, InputError, UnavailableError
from marketdata.hours import moment_us
from sandbox.backtest.idleness import IdleSelector
from sandbox.backtest.login import success
from sandbox.backtest.recorder import Recorder
from sandbox.backtest.records import Run
from sandbox.backtest.relay import Relay, is_socket
from sandbox.backtest.shim.scheduler import WAIT
from sandbox.backtest.ticker import SteppedTicker
from sandbox.backtest.timeline import Timeline, end_us
from sandbox.demo.identity import Demo
from sandbox.exchange.client import ExchangeError, Market
from sandbox.exchange.control.arguments import span_us, time_of_day

# How soon a program that waits for something other than time looks at it again.
LOOK_AGAIN_S = 0.02
_TOO_SLOW = "The machine was so busy that the broker timed out on a request, so this run may not repeat."


class SteppedRelay(Relay):
    def __init__(
        self,
        demo: Demo,
        account: Credentials,
        folder: Path,
        redirect_url: str,
        timeline: Timeline,
        run: Run,
        selector: IdleSelector,
    ) -> None:
        super().__init__(demo, lambda: account, folder, redirect_url)
        self.market = Market(demo.market.url, demo.market.token)
        self.timeline = timeline
        self.recorder = Recorder(account.user_id, run, self.observe)
        self.ticker = SteppedTicker(account.user_id)
        self.turn = asyncio.Lock()
        # Each of the program's Python processes, with its deadline in microseconds (0 for none) while it waits.
        self.processes: dict[object, int | None] = {}
        self.stop_us = 0  # the program may run until then
        self.stopped: asyncio.Future[None]
        self._selector = selector
        self._brokers_us = timeline.open_us(timeline.days[0])
        self._is_flush_owed = False
        self.clock.set(self._brokers_us * 1000)

    def allow_until(self, stop_us: int) -> None:
        self.stop_us, self.stopped = stop_us, asyncio.get_running_loop().create_future()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/clock", self._tell_time),
            web.post("/clock/advance", self._advance),
            web.post("/clock/run-until", self._run_until),
            *super().routes(),
        ]

    async def answer(self, request: web.Request, handler: Any) -> Any:
        if is_socket(request):
            return await handler(request)
        await request.read()
        async with self.turn:
            with self._ending_on_failure():
                return await handler(request)

    async def forward(self, request: web.Request) -> web.Response:
        if self.now_us() >= self.stop_us:
            raise UnavailableError("BACKTEST_OVER", "The backtest has ended.")
        await self._bring_broker_up()
        response = await super().forward(request)
        if response.status >= 400:
            route = f"{request.method} {request.path}"
            self.recorder.note_refusal(self.now_us(), route, await request.read(), cast(bytes, response.body))
        if response.status == HTTPStatus.GATEWAY_TIMEOUT and _TOO_SLOW not in self.recorder.run.notes:
            self.recorder.run.notes.append(_TOO_SLOW)
        may_have_acted = response.status < 400 or response.status == HTTPStatus.GATEWAY_TIMEOUT
        if may_have_acted and request.method != "GET" and not request.path.endswith(tuple(CALCULATORS)):
            await asyncio.to_thread(self.market.catch_up)
            await self.recorder.sample_margin()
            await self.ticker.send_order_updates()
        return response

    async def stream(self, request: web.Request) -> web.StreamResponse:
        async with self.turn:
            await self._bring_broker_up()
            socket = await self.ticker.accept(request)
        try:
            async for message in socket:
                if isinstance(message.data, str | bytes):
                    async with self.turn:
                        await self.ticker.receive(socket, message.data)
                        self._is_flush_owed = True
        finally:
            self.ticker.remove(socket)
        return socket

    async def serve_process(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Answers one process's scheduler. Each answer is the moment before which it may move the clock itself."""
        self.processes[writer] = None
        try:
            # Python 3.11 logs a connection's task that ends cancelled, as this does when the run is interrupted.
            with contextlib.suppress(ConnectionError, ApiError, asyncio.CancelledError), self._ending_on_failure():
                async for line in reader:
                    verb, _, deadline_ns = line.decode().partition(" ")
                    if verb == WAIT:
                        await self._wait(writer, -(-int(deadline_ns) // 1000))
                    await self._settle()
                    is_alone = len(self.processes) == 1 and self.now_us() < self.stop_us
                    writer.write(b"%d\n" % (self._next_event_us() * 1000 if is_alone else 0))
        finally:
            del self.processes[writer]
            writer.close()

    async def run_until(self, time_us: int) -> None:
        """Moves the clock through every tick and mark on the way. The caller holds `turn`."""
        while self.now_us() < min(time_us, self.stop_us):
            await self._step(time_us)

    async def _wait(self, process: object, deadline_us: int) -> None:
        self.processes[process] = deadline_us
        try:
            async with self.turn:
                deadlines = list(self.processes.values())
                has_cause = any(deadlines) or self.ticker.sockets
                if has_cause and None not in deadlines and self.now_us() < self.stop_us:
                    await self._step(min(filter(None, deadlines), default=self.stop_us))
                    self.processes.update(dict.fromkeys(self.processes))  # each must look at what has changed
                    return
            await asyncio.sleep(LOOK_AGAIN_S if not deadline_us or self.now_us() >= self.stop_us else 0.001)
        finally:
            self.processes[process] = None

    async def _settle(self) -> None:
        """Returns when all that the program has sent is answered."""
        while True:
            await self._selector.idle()
            if not self.turn.locked() and not self._is_flush_owed:
                return
            async with self.turn:
                if self._is_flush_owed:
                    await self._tick()

    def _next_event_us(self) -> int:
        return min(self.timeline.next_mark_us(self.now_us()), self._next_tick_us())

    def _next_tick_us(self) -> int:
        return self.timeline.next_tick_us(self.now_us(), self.ticker.venues()) if self.ticker.sockets else self.stop_us

    async def _step(self, limit_us: int) -> None:
        """Moves the clock to the next tick or mark, or to the limit if that is sooner."""
        mark_us, tick_us = self.timeline.next_mark_us(self.now_us()), self._next_tick_us()
        now_us = max(min(limit_us, mark_us, tick_us), self.now_us())
        if now_us in (mark_us, tick_us):
            await self._bring_broker_up(now_us)
        if now_us == end_us(day := ist_date(now_us)) == mark_us:
            await self.recorder.close_day(day, await asyncio.to_thread(self.market.recorded))
        elif now_us == mark_us:
            await self.recorder.sample_margin()
        self.clock.set(now_us * 1000)
        if now_us >= self.stop_us:
            _resolve(self.stopped)
        elif now_us == tick_us:
            await self._tick()

    async def _tick(self) -> None:
        self._is_flush_owed = False
        if self.ticker.sockets:
            await self._bring_broker_up()
            await self.ticker.send_order_updates()
            await self.ticker.flush()

    async def keep_sockets_alive(self) -> None:
        """Serves a program with no shim, which never says that it waits, and whose timeouts count real seconds."""
        if not self.processes:
            async with self.turn:
                await (self._tick() if self._is_flush_owed else self.ticker.send_heartbeats())

    async def _bring_broker_up(self, time_us: int = 0) -> None:
        whole_us = (time_us or self.now_us()) // SECOND_US * SECOND_US
        if whole_us > self._brokers_us:
            await asyncio.to_thread(self.market.run_until, timestamp_text(whole_us))
            self._brokers_us = whole_us

    @contextlib.contextmanager
    def _ending_on_failure(self) -> Iterator[None]:
        """A program that carried on past a fault of the broker's or of ours would give a false report."""
        try:
            yield
        except (ApiError, web.HTTPException, ConnectionError):
            raise
        except Exception as error:
            _resolve(self.stopped, error)
            raise UnavailableError("BACKTEST_OVER", "The backtest has failed.") from None

    async def _tell_time(self, request: web.Request) -> web.Response:
        return success({"market_time": timestamp_text(self.now_us()), "is_over": self.now_us() >= self.stop_us})

    async def _advance(self, request: web.Request) -> web.Response:
        return await self._move(request, "by", lambda by: self.now_us() + span_us(by))

    async def _run_until(self, request: web.Request) -> web.Response:
        def moment(text: str) -> int:
            if "-" in text:
                return to_us(datetime.fromisoformat(text).replace(tzinfo=IST))
            return moment_us(ist_date(self.now_us()), time_of_day(text))

        return await self._move(request, "to", moment)

    async def _move(self, request: web.Request, field: str, moment: Callable[[str], int]) -> web.Response:
        try:
            time_us = moment(str(msgspec.json.decode(await request.read(), type=dict[str, str | float])[field]))
        except (KeyError, ValueError, ExchangeError) as error:
            cause = "It is missing." if isinstance(error, KeyError) else error
            raise InputError("INVALID_FIELD", f"Send a JSON object with `{field}`. {cause}") from None
        if time_us < self.now_us():
            raise InputError("INVALID_FIELD", f"Market time cannot go back from {timestamp_text(self.now_us())}.")
        await self.run_until(time_us)
        return await self._tell_time(request)


def _resolve(future: asyncio.Future[None], error: Exception | None = None) -> None:
    if future.done():
        return
    if error is None:
        future.set_result(None)
    else:
        future.set_exception(error)
