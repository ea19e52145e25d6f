"""Tests of a demo whose clock is stepped through a crash. None of them waits: each control is its own barrier."""

import pytest

from tests.stack.support import Trader, reset_market, started

OPTIONS = ("--clock", "stepped", "--scenario", "crash", "--seed", "1")


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    with started(tmp_path_factory.mktemp("demo"), *OPTIONS) as stack:
        yield stack


@pytest.fixture
def market(stack):
    return reset_market(stack)


@pytest.fixture
def trader(stack, market):
    return Trader(stack, stack.demo.clients[0])
