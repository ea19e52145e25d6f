"""The control API's guards, its reset, and the replay of recordings."""

import gzip
import json
from decimal import Decimal

import pytest
import requests

from sandbox.demo import ports
from sandbox.exchange import recordings
from sandbox.exchange.client import ExchangeError, Market
from tests.sandbox.exchange.harness import pick
from tests.support import eventually

TICKS = (
    "timestamp,ltp,volume\n2021-04-13 09:15:00,1432.0,100\n2021-04-13 09:15:01,1432.0,100\n"
    "2021-04-13 09:15:02,1428.2,130\n2021-04-15 09:15:00,1440.5,20\n"
)
CANDLES = [["2017-12-15T09:15:00+0530", 100, 104, 99, 103, 10], ["2017-12-15T09:16:00+0530", 103, 105, 98, 101.5, 4]]


def call(exchange, method, path, body=None, token="token"):
    with requests.Session() as http:
        http.trust_env = False
        url = f"http://127.0.0.1:{exchange.config.control_port}{path}"
        response = http.request(method, url, data=body, headers={"Authorization": f"Bearer {token}"})
    return response.status_code, response.json().get("error")


def test_the_token_is_required(exchange):
    for token in ("", "wrong", "tökén"):
        assert call(exchange, "POST", "/halt", token=token)[0] == 401
    assert exchange.market.status()["phases"]["NSE"] == "OPEN"
    with pytest.raises(ExchangeError, match="not answering"):
        Market(f"http://127.0.0.1:{ports.pick(1)[0]}", "token").status()


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/nothing", "{}", 404, "no control POST /nothing"),
        ("/status", "{}", 405, "no control POST /status"),
        ("/price", "{", 400, "truncated"),
        ("/price", b'{"instrument": "\xff"}', 400, "UTF-8"),
        ("/instruments", '[{"x":' + "[" * 100_000, 400, "nested"),
        ("/price", '{"instrument": "NSE:INFY"}', 400, "`price`"),
        ("/price", '{"instrument": "INFY", "price": 1}', 400, "like NSE:INFY"),
        ("/price", '{"instrument": "NSE:INFY", "price": "NaN"}', 400, "above zero"),
        ("/price", '{"instrument": "NSE:INFY", "price": "1e999999999"}', 400, "at most"),
        ("/price", '{"instrument": "NSE:INFY", "price": 1500.001}', 400, "decimal places"),
        ("/price", '{"instrument": "NSE:INFY", "price": 1700}', 400, "band of 1350.00 to 1650.00"),
        ("/halt", '{"instrumnet": "NSE:INFY"}', 400, "unknown field `instrumnet`"),
        ("/halt", '{"instrument": "NSE:NIFTY 50"}', 400, "not traded"),
        ("/resume", "{}", 400, "not halted"),
        ("/skip", '{"to": "9:00"}', 400, "cannot go back"),
        ("/skip", '{"to": "noon"}', 400, "such as 15:20"),
        ("/skip", '{"to": "2027-01-09 10:00"}', 400, "not a trading day"),
        ("/skip", '{"to": "9999-01-04 10:00"}', 400, "100 days"),
        ("/speed", '{"speed": 0}', 400, "speed"),
        ("/phase", '{"phase": "PRE_OPEN", "venue": "MCX"}', 400, "one of NSE, BSE, NFO, BFO"),
        ("/fill", '{"order_id": "7"}', 400, "no order 7"),
        ("/faults", '{"kind": "gremlins"}', 400, "gremlins"),
        ("/faults", '{"kind": "frozen_feed", "seconds": 5}', 400, "no option `seconds`"),
        ("/faults", '{"kind": "reject_order", "text": "a\\u000139=2"}', 400, "text"),
        ("/instruments", '[{"token": -1}]', 400, "$[0].token"),
        ("/replay", '{"prints": {}}', 400, "from 1 to"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_request_names_its_cause(exchange, path, body, status, words):
    answered, error = call(exchange, "POST", path, body)
    assert answered == status
    assert words in error


def test_an_order_is_filled_in_chosen_pieces_or_not_at_all(member, market):
    order = member.rest()
    for arguments, words in ((([6, 5],), "only 10 left"), ((1, 1500.1), "beyond the order's limit")):
        with pytest.raises(ExchangeError, match=words):
            market.fill(order[11], *arguments)
    assert market.fill(order[11], [2, 3]) == {"filled": 5, "pending": 5}
    market.fill(order[11], price=1499.9)
    assert pick(member.drain(), 32, 31) == [("2", "1500.00"), ("3", "1500.00"), ("5", "1499.90")]


def test_a_reset_forgets_everything_but_numbers_and_sessions(member, market):
    order = member.rest()
    market.fill(order[11], 1)
    before = member.next()
    market.move_price("NSE:INFY", 1600)
    market.next_day()
    market.halt()
    market.set_speed(60)
    market.fault("lose_report")
    status = market.reset()
    assert (status["market_time"][:15], status["speed"], status["faults"]) == ("2027-01-04 09:1", 1, [])
    book = market.book("NSE:INFY")
    assert (book["phase"], book["last_price"], book["upper_band"], book["volume"]) == ("OPEN", 1500, 1650, 0)
    member.drain()
    assert member.statuses[-1]["341"].startswith("20270104")
    member.send("D", order)
    assert member.next()["150"] == "0"
    market.fill(order[11])
    after = member.next()
    assert all(int(after[tag]) > int(before[tag]) for tag in ("17", "37", "527"))


def read(tmp_path, content, name="recording.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(f"{moment:%d %H:%M:%S}", price, quantity) for moment, price, quantity in recordings.read(tmp_path / name)]


@pytest.mark.parametrize(
    "saved",
    [
        TICKS,
        "\ufeff" + TICKS.replace("\n", "\r\n"),
        "My ticks\n\n" + TICKS.replace(",", "; ").upper() + ";;\n",
        TICKS.replace("1432.0", '"1,432.00"'),
    ],
)
def test_ticks_however_they_were_saved(tmp_path, saved):
    expected = [("13 09:15:00", 1432, 100), ("13 09:15:02", Decimal("1428.2"), 30), ("15 09:15:00", 1440.5, 20)]
    assert read(tmp_path, saved) == read(tmp_path, gzip.compress(saved.encode()), "ticks.csv.gz") == expected


def test_candles_in_each_of_kites_forms(tmp_path):
    names = ["date", "open", "high", "low", "close", "volume"]
    prints = read(tmp_path, json.dumps({"status": "success", "data": {"candles": CANDLES}}))
    assert [price for _, price, _ in prints] == [100, 99, 104, 103, 103, 105, 98, 101.5]
    assert (prints[1][0], sum(quantity for *_, quantity in prints)) == ("15 09:15:15", 14)
    assert read(tmp_path, json.dumps([dict(zip(names, candle, strict=True)) for candle in CANDLES])) == prints
    assert read(tmp_path, "\n".join(",".join(map(str, row)) for row in [names, *CANDLES])) == prints


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("a,b\n1,2\n", "lacks the headings"),
        (TICKS.replace("2021-04-15", "04/05/2021"), "Row 5 has the time"),
        (TICKS.replace("1428.2", '"1428,2"'), "Row 4: `ltp` '1428,2'"),
        (TICKS.replace("1428.2", "1,428.2"), "Row 4 has 4 cells"),
        (TICKS.encode("utf-16"), "not UTF-8"),
        ("[[1, 2]]", "Candle 1"),
        ("timestamp,ltp\n", "no prices"),
    ],
)
def test_an_unreadable_recording_names_its_cause(tmp_path, content, words):
    with pytest.raises(ExchangeError, match=words):
        read(tmp_path, content)


def test_recordings_trade_with_clients_and_options_follow(member, market, tmp_path):
    (tmp_path / "infy.csv").write_text(TICKS)
    (tmp_path / "nifty.csv").write_text("timestamp,ltp\n2021-04-13 09:15:00,14363.7\n2021-04-13 09:15:03,14400\n")
    member.rest(price="1430")
    market.set_speed(20)
    market.replay({"NSE:INFY": tmp_path / "infy.csv", "NSE:NIFTY 50": tmp_path / "nifty.csv"})
    eventually(lambda: market.status()["prints_to_replay"] == 1)
    assert pick(member.drain(), 150, 31) == [("F", "1430.00")]
    assert (market.book("NSE:INFY")["volume"], market.book("NSE:NIFTY 50")["last_price"]) == (140, 14_400)
    assert 180 < market.book("NFO:NIFTY27JAN14400CE")["last_price"] < 260
    market.next_day()
    infy = market.book("NSE:INFY")
    assert (infy["last_price"], infy["volume"]) == (1440.5, 20)
    assert 1440 < market.book("NFO:INFY27JANFUT")["last_price"] < 1450


def test_a_recorded_day(market, shared):
    names = {"NSE:INFY": "INFY", "NSE:RELIANCE": "RELIANCE", "NSE:SBIN": "SBIN", "NSE:NIFTY 50": "NIFTY50"}
    paths = {name: shared(f"market-data/ticks/{stem}_20210413.csv.gz") for name, stem in names.items()}
    market.replay(paths)
    market.skip_to("18:00")
    eventually(lambda: not market.status()["prints_to_replay"])
    for name, path in paths.items():
        assert market.book(name)["last_price"] == pytest.approx(float(recordings.read(path)[-1][1]), abs=0.051)


def test_holdings_and_positions_are_brought_forward_together_or_not_at_all(exchange, market):
    with pytest.raises(ExchangeError, match="must not be negative"):
        market.bring_forward([("C2", "NSE:INFY", 1), ("C3", "NSE:INFY", -1)])
    market.bring_forward([("C1", "NSE:INFY", 7), ("C1", "NFO:INFY27JANFUT", -400)])
    market.close()
    assert [(row["ClntId"], row["SttldQty"]) for row in exchange.clearing("Holdings_M1_*")[:-1]] == [("C1", "7")]
    assert exchange.clearing("Position_NSE_FO_M1_*")[0]["ClsgPos"] == "-400"
