"""Paper trading: an exchange of the test's own follows the shared demo's ticker."""

import base64
import json
import signal
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from threading import Event

import pytest

from sandbox.live_prices import Source, SourceError, follow, ticks_in
from tests.sandbox.exchange.harness import Running
from tests.stack.support import kill, running
from tests.support import eventually

NAMES = {408065: "NSE:INFY", 256265: "NSE:NIFTY 50", 2953217: "NSE:WIPRO"}  # the last is TCS's token


@pytest.fixture
def source(stack):
    client = stack.demo.clients[0]
    return Source(stack.demo.ticker, client.api_key, client.access_token)


@pytest.fixture
def paper(tmp_path):
    exchange = Running(tmp_path, still=False)
    try:
        yield exchange.start()
    finally:
        exchange.close()


def test_orders_fill_at_the_sources_prices_which_are_found_again_after_a_drop(stack, market, trader, source, paper):
    def price(name):
        return paper.market.book(name)["last_price"]

    told, stop = [], Event()
    with ThreadPoolExecutor() as threads:
        following = threads.submit(follow, paper.market, source, NAMES, told.append, stop)
        try:
            eventually(lambda: following.done() or [price(name) for name in NAMES.values()] == [1500, 25_000, 3000])
            assert paper.market.book("NSE:WIPRO")["previous_close"] == 3000
            member = paper.member().log_on()
            member.rest(price="1490")
            market.move_price("NSE:INFY", 1489)
            assert member.next()["31"] == "1490.00"

            kill(stack, "ticker")
            market.move_price("NSE:NIFTY 50", 25_600)
            eventually(lambda: price("NSE:NIFTY 50") == 25_600, 60)
            assert paper.market.book("NSE:NIFTY 50")["previous_close"] == 25_000
            assert 25_600 < price("NFO:NIFTY27JANFUT") < 25_750
        finally:
            stop.set()
        following.result()
    assert any("stand still" in line for line in told)
    assert source.access_token not in "".join(told)
    assert trader.get("/orders") == []


def test_a_wrong_token_or_url_is_refused(source):
    with pytest.raises(SourceError, match="answered 403"):
        follow(None, source._replace(access_token="wrong"), NAMES, print, Event())
    stopped = Event()
    stopped.set()
    for url in "ws://ticker.invalid", "http://127.0.0.1", "wss://", "ws://127.0.0.1:x", f"{source.url}?access_token=1":
        with pytest.raises(SourceError, match="wss://HOST"):
            follow(None, source._replace(url=url), NAMES, print, stopped)


def test_the_command_follows_until_it_is_interrupted(stack, market, source):
    result = stack.command("follow", stack.demo.ticker, "NSE:INFY")
    assert (result.returncode, "SOURCE_ACCESS_TOKEN" in result.stderr) == (1, True)

    credentials = {"SOURCE_API_KEY": source.api_key, "SOURCE_ACCESS_TOKEN": source.access_token}
    with running(stack, "follow", source.url, "NSE:WIPRO=408065", **credentials) as process:
        eventually(lambda: market.book("NSE:WIPRO")["last_price"] == 1500, 60)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0


@pytest.mark.parametrize("name", ["ticker_quote", "ticker_full"])
def test_kites_own_packets_are_read(shared, name):
    packet = base64.b64decode(shared(f"reference/kite-samples/{name}.packet").read_bytes())
    sample = json.loads(shared(f"reference/kite-samples/{name}.json").read_text(), parse_float=Decimal)
    frame = b"\x00\x01" + len(packet).to_bytes(2) + packet
    expected = sample["instrument_token"], sample["last_price"], sample["ohlc"]["close"], sample["volume"]
    assert list(ticks_in(frame)) == [expected]
    with pytest.raises(SourceError, match="not in Kite's format"):
        list(ticks_in(frame[:-4]))
