"""Candles and delay notices, from the simulated exchange to a client."""

import json
import os
import signal

import pytest

from sandbox.demo.market import DemoMarket
from tests.stack.support import exchange_of
from tests.support import eventually

SHARE = "NSE:WIPRO"


def notice(socket, code):
    def is_it():
        message = socket.recv(timeout=30)
        return isinstance(message, str) and (found := json.loads(message)).get("code") == code and found

    return eventually(is_it)


def candles(trader, name, interval, first, last):
    return trader.get(f"/instruments/historical/{name}/{interval}", **{"from": first, "to": last})


@pytest.fixture
def market(stack):
    market = DemoMarket(stack.demo)
    yield market
    market.clear_faults()


def test_history_leads_up_to_todays_trades_and_a_killed_feed_handler_loses_none(stack, market, trader):
    today = trader.get("/market/status")["trading_date"]
    close = trader.get("/quote/ohlc", i=SHARE)[SHARE]["ohlc"]["close"]
    history = candles(trader, SHARE, "day", f"{int(today[:4]) - 2}-01-01", today)["candles"]
    assert (len(history) > 400, history[-1][4]) == (True, close)

    market.move_price(SHARE, close + 1)
    assert candles(trader, SHARE, "minute", today, today)["candles"][-1][4] == close + 1
    os.kill(stack.pid("feed"), signal.SIGKILL)
    exchange = exchange_of(stack)
    for move in 3, -2, 2:
        exchange.move_price(SHARE, close + move)
    eventually(lambda: candles(trader, SHARE, "minute", today, today)["candles"][-1][4] == close + 2)

    quote, minutes = trader.get("/quote", i=SHARE)[SHARE], candles(trader, SHARE, "minute", today, today)
    _, _, highs, lows, _, volumes = zip(*minutes["candles"], strict=True)
    assert (max(highs), min(lows), sum(volumes), "gaps" in minutes) == (close + 3, close - 2, quote["volume"], False)
    *before, day = candles(trader, SHARE, "day", history[0][0][:10], today)["candles"]
    assert (before, day[1:]) == (history, [close + 1, close + 3, close - 2, close + 2, quote["volume"]])


@pytest.mark.parametrize("frozen", ["the exchange's feed", "the feed handler"])
def test_a_silent_feed_is_announced_and_so_is_its_return(stack, market, trader, frozen):
    eventually(lambda: not trader.get("/market/feed")["delayed"])
    with trader.socket() as socket:
        if frozen == "the feed handler":
            os.kill(stack.pid("feed"), signal.SIGSTOP)
        else:
            market.fault("frozen_feed")
        try:
            since = notice(socket, "PRICES_DELAYED")["since"]
            assert eventually(lambda: trader.get("/market/feed")["since"]) >= since
            assert since[:10] == trader.get("/market/status")["trading_date"]
        finally:
            os.kill(stack.pid("feed"), signal.SIGCONT)
        market.clear_faults()
        notice(socket, "PRICES_LIVE")
    assert eventually(lambda: not (feed := trader.get("/market/feed"))["delayed"] and feed)["instruments"] == []
