"""Tests that move the market through its days. They share a demo, and each begins with a reset."""

import pytest

from tests.stack.support import Trader, reset_market, started


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    with started(tmp_path_factory.mktemp("demo"), "--still") as stack:
        yield stack


@pytest.fixture
def market(stack):
    return reset_market(stack)


@pytest.fixture
def trader(stack, market):
    return Trader(stack, stack.demo.clients[0])
