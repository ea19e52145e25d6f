"""Situations that users of brokers' APIs have reported. `test_index.py` says where the others are tested."""

import json
import struct
from datetime import UTC, datetime

import pytest
from websockets.exceptions import InvalidStatus

from tests.stack.support import database, succeed
from tests.support import eventually


def test_yesterdays_token_is_refused_by_the_ticker_with_a_reason_and_a_fresh_one_works(stack, trader):
    account = trader.credentials
    with database(stack) as connection:
        query = "UPDATE accounts_accesstoken SET expires_at = now() - interval '1 second' WHERE client_id = %s"
        connection.execute(query, [account.user_id])
    with pytest.raises(InvalidStatus) as refused, trader.socket():
        pass
    reply = refused.value.response
    assert (reply.status_code, json.loads(reply.body)["error_type"]) == (403, "TokenException")
    account.access_token = json.loads(succeed(stack, "mint_token", account.user_id))["access_token"]
    with trader.socket() as socket:
        assert socket.recv(timeout=30)


def test_a_tick_carries_the_true_epoch_on_a_server_that_runs_in_utc(market, trader):
    market.skip_to("10:06:19")
    market.move_price("NSE:INFY", 1501)
    traded_at = trader.get("/quote", i="NSE:INFY")["NSE:INFY"]["last_trade_time"]
    with trader.socket() as socket:
        socket.send('{"a": "subscribe", "v": [408065]}')
        socket.send('{"a": "mode", "v": ["full", [408065]]}')

        def epoch():
            frame = socket.recv(timeout=30)
            return isinstance(frame, bytes) and len(frame) == 188 and struct.unpack_from(">i", frame, 4 + 44)[0]

        in_utc = datetime.fromtimestamp(eventually(epoch), UTC).replace(tzinfo=None)
    # Market time runs on, so the trade may be a moment after 10:06:19.
    late_by = datetime.fromisoformat(traded_at) - datetime.fromisoformat(f"{traded_at[:10]} 10:06:19")
    assert (str(in_utc - late_by), 0 <= late_by.total_seconds() < 120) == (f"{traded_at[:10]} 04:36:19", True)


def test_the_basket_margin_of_two_bought_puts_is_their_premiums(trader):
    chain = trader.get("/option-chain/NFO/NIFTY")
    puts = [
        trader.form(exchange="NFO", symbol=strike["put"]["tradingsymbol"], product="NRML", quantity=65, price=price)
        for strike, price in zip(chain["strikes"], (100, 50.5), strict=False)
    ]
    margins = trader.data("POST", "/margins/basket", json=puts)
    for each in (margins["initial"], margins["final"]):
        assert (each["total"], each["option_premium"], each["span"], each["exposure"]) == (9782.5, 9782.5, 0, 0)


def test_a_rejection_for_funds_names_both_amounts_and_blocks_nothing(market, trader):
    trader.data("POST", "/funds/withdraw", data={"amount": 6_999_000})
    order = trader.wait(trader.place(price=1500), "REJECTED")
    assert ("needs ₹15,000" in order["status_message"], "available ₹1,000" in order["status_message"]) == (True, True)
    assert trader.available == 1000
