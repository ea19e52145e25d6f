"""The accounts, and the two clients who take all that they can."""

import contextlib
import itertools
import multiprocessing
import resource
import time
from concurrent.futures import Future, ProcessPoolExecutor
from typing import NamedTuple, Self

import msgspec
import requests
import uvloop

from accounts.credentials import Credentials
from sandbox import load
from sandbox.demo import DemoError
from sandbox.demo.background import Stack

SHARE = {"exchange": "NSE", "tradingsymbol": "INFY"}
BELOW_THE_MARKET, AT_THE_MARKET, ABOVE_THE_MARKET = 1450, 1500, 1550
SHARES_HELD = 20_000
REPORT = "/reports/tradebook.xlsx"
REPORTS_PER_S = 9  # just under a new app's limit
TRADES_PER_S = 400
PATIENCE_S = 60


class Cast(NamedTuple):
    """All but the counterparty have a new app's limits."""

    bystander: Credentials
    flooder: Credentials
    reporter: Credentials
    counterparty: Credentials


def order_form(side: str, quantity: int, price: int, product: str = "CNC") -> dict[str, object]:
    terms = {"transaction_type": side, "quantity": quantity, "price": price, "product": product, "order_type": "LIMIT"}
    return {**SHARE, **terms}


def prepare(stack: Stack, trades: int) -> Cast:
    """Opens the accounts, and gives the reporter so many trades."""
    opening = stack.command("shell", "--no-imports", "-c", f"from {__package__}.accounts import open_all; open_all()")
    if opening.returncode:
        raise DemoError(opening.stderr)
    cast, api = Cast(*msgspec.json.decode(opening.stdout, type=list[Credentials])), stack.demo.api
    with stack.demo.session(cast.reporter) as session:
        session.post(f"{api}/orders/regular", order_form("BUY", trades, AT_THE_MARKET)).raise_for_status()
        # On a busy machine the broker refuses some sales, so they are sent again. A spare one must not rest.
        form = order_form("SELL", 1, AT_THE_MARKET, "MIS") | {"validity": "IOC"}
        sale = _request(cast.counterparty, "POST", "/orders/regular", form)
        deadline = time.monotonic() + trades / TRADES_PER_S + PATIENCE_S
        while (made := len(session.get(f"{api}/trades").json()["data"])) < trades:
            if time.monotonic() > deadline:
                raise DemoError(f"Only {made} of the {trades} trades were made.")
            uvloop.run(_at_rate(api, sale, TRADES_PER_S, (trades - made) / TRADES_PER_S))
            time.sleep(0.5)
    return cast


class Hogs:
    """Each has a process of its own, so that making its requests does not delay the client being timed."""

    def __init__(self, url: str, cast: Cast) -> None:
        self._url, self._cast = url, cast
        self._pool = ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), _allow_many_sockets)
        self._running: list[Future[load.Result]] = []

    def __enter__(self) -> Self:
        """Starts both processes, and has the server load the code for reports."""
        list(self._pool.map(time.sleep, (0.5, 0.5)))
        with requests.Session() as session:
            session.trust_env = False
            headers = {"Authorization": self._cast.reporter.authorization}
            session.get(self._url + REPORT, headers=headers).raise_for_status()
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    def start(self, connections: int, seconds: float) -> None:
        self._running = [
            self._pool.submit(_flood_exits, self._url, self._cast.flooder, connections, seconds),
            self._pool.submit(_loop_on_report, self._url, self._cast.reporter, seconds),
        ]

    def results(self) -> list[load.Result]:
        """Of the exits and of the reports, once both have ended."""
        return [each.result() for each in self._running]


def _allow_many_sockets() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _flood_exits(url: str, client: Credentials, connections: int, seconds: float) -> load.Result:
    """Every connection sends a sale at once, and another as soon as it has any answer."""
    sale = _request(client, "POST", "/orders/regular", order_form("SELL", 1, ABOVE_THE_MARKET))

    async def flood() -> load.Result:
        with contextlib.closing(load.LoadGenerator(url, connections)) as generator:
            return await generator.flat_out(itertools.repeat(sale), seconds)

    return uvloop.run(flood())


def _loop_on_report(url: str, client: Credentials, seconds: float) -> load.Result:
    return uvloop.run(_at_rate(url, _request(client, "GET", REPORT), REPORTS_PER_S, seconds))


async def _at_rate(url: str, request: bytes, rate: float, seconds: float) -> load.Result:
    with contextlib.closing(load.LoadGenerator(url)) as generator:
        return await generator.at_rate(itertools.repeat(request), rate, seconds)


def _request(client: Credentials, method: str, path: str, form: dict[str, object] | None = None) -> bytes:
    return load.request(method, path, {"Authorization": client.authorization}, form)
