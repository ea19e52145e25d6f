"""Fixtures for testing a trading program against a whole broker. `docs/trading/simulator.md` shows how."""

from collections.abc import Iterator
from dataclasses import dataclass

import pytest

from accounts.credentials import Credentials
from sandbox.demo.background import Stack, started
from sandbox.demo.market import DemoMarket


@dataclass(frozen=True)
class Broker:
    api: str
    ticker: str
    web: str
    clients: list[Credentials]
    market: DemoMarket

    @property
    def client(self) -> Credentials:
        return self.clients[0]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("kite_demo_options", "options for `kite demo`", type="args", default=["--still", "--seed", "1"])


@pytest.fixture(scope="session")
def kite_stack(pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Stack]:
    """A demo of this session's own, started when a test first needs it."""
    with started(tmp_path_factory.mktemp("kite"), *pytestconfig.getini("kite_demo_options")) as stack:
        yield stack


@pytest.fixture
def kite_broker(kite_stack: Stack) -> Broker:
    """Funded clients and the market's controls, with no order or trade left from an earlier test."""
    demo = kite_stack.demo
    market = DemoMarket(demo)
    market.reset()
    return Broker(demo.api, demo.ticker, demo.web, demo.clients, market)
