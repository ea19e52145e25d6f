import base64
import json
from datetime import UTC, date, datetime, time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from common.clock import to_us
from marketdata.feed.packets import Quote
from marketdata.hours import moment_us
from streaming.packets import encode, frame
from tests.marketdata.support import INFY, NIFTY, NOON_US, USDINR, quote, split_frame

NOON = NOON_US // 1_000_000


def fields(quote, mode):
    (packet,) = split_frame(frame([encode(quote, mode)]))
    return packet


def test_a_tradable_packet_has_kites_layout():
    traded = Quote(INFY, NOON_US, 1, 2, 3, 4, 5, NOON_US - 1, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
    traded.bids, traded.asks = ((16, 17, 18),), ((19, 20, 21),)
    full = (INFY, 2, 5, 7, 6, 11, 12, 8, 9, 10, 1, NOON - 1, 13, 14, 15, NOON)
    full += (17, 16, 18 << 16, *[0] * 12, 20, 19, 21 << 16, *[0] * 12)
    assert [fields(traded, mode) for mode in ("ltp", "quote", "full")] == [full[:2], full[:11], full]


def test_an_index_packet_has_its_own_layout():
    index = quote(149_000, NIFTY, open=2, high=3, low=1)
    full = (NIFTY, 149_000, 3, 1, 2, 150_000, -1000, NOON)
    assert [fields(index, mode) for mode in ("ltp", "quote", "full")] == [full[:2], full[:7], full]


def test_currency_prices_suit_the_clients_divisors():
    assert fields(quote(901_225, USDINR), "ltp")[1] / 10**7 == 90.1225
    assert fields(quote(901_225, 256 + 6), "ltp")[1] / 10**4 == 90.1225


@given(st.integers(0, 2**63), st.integers(0, 2**20))
def test_a_value_too_large_for_the_clients_is_clamped(size, orders):
    packet = fields(quote(7, volume=size, bids=((1, size, orders),)), "full")
    clamped = min(size, 2**31 - 1)
    assert (packet[1], packet[4], packet[16], packet[18] >> 16) == (7, clamped, clamped, min(orders, 2**15 - 1))


@pytest.mark.parametrize("mode", ["quote", "full"])
def test_packets_equal_zerodhas_samples(shared, mode):
    tick = json.loads(shared(f"reference/kite-samples/ticker_{mode}.json").read_text())
    prices = {name: round(value * 100) for name, value in tick["ohlc"].items()}
    prices |= {name: round(tick[name] * 100) for name in ("last_price", "average_price")}
    sizes = {name: tick[name] for name in ("last_quantity", "volume", "buy_quantity", "sell_quantity")}
    sample = Quote(tick["instrument_token"], 0, prices.pop("close"), **prices, **sizes)
    if mode == "full":
        sample.updated_us = sample.last_trade_us = to_us(datetime.fromisoformat(tick["timestamp"]))
        sample.bids, sample.asks = (
            tuple((round(level["price"] * 100), level["quantity"], level["orders"]) for level in tick["depth"][side])
            for side in ("buy", "sell")
        )
    assert encode(sample, mode)[2:] == base64.b64decode(
        shared(f"reference/kite-samples/ticker_{mode}.packet").read_text()
    )


def test_a_tick_carries_the_true_epoch_of_an_indian_time():
    traded_us = moment_us(date(2026, 1, 5), time(10, 6, 19))
    (fields,) = split_frame(frame([encode(Quote(INFY, traded_us, 1, 1, last_trade_us=traded_us), "full")]))
    assert fields[11] == fields[15] == datetime(2026, 1, 5, 4, 36, 19, tzinfo=UTC).timestamp()
