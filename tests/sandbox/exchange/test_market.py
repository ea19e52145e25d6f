"""The made-up market: its instruments, loaded ones, the simulated traders and several engines."""

import csv
import gzip
import math
from decimal import Decimal

import pytest

from marketdata.feed.packets import Snapshot
from marketdata.venues import SEGMENT_CODES, price_scale
from sandbox.exchange.books import book_as_of
from tests.sandbox.exchange.harness import INFY, pick
from tests.support import eventually


def row(token, symbol, **more):
    names = {"token": token, "exchange": "NSE", "symbol": symbol, "name": symbol, "segment": "NSE"}
    return names | {"instrument_type": "EQ", "tick": 5, "lot_size": 1} | more


def option(token, kind, strike):
    contract = {"exchange": "NFO", "name": "ACME", "instrument_type": kind, "expiry": "2027-01-25", "lot_size": 100}
    return row(token * 256 + 2, f"ACME27JAN{strike}{kind}", strike=strike * 100, **contract)


def own(market):
    return list(csv.DictReader(market.instruments_csv().splitlines()))


def test_the_demo_market(market):
    rows = own(market)
    assert {each["exchange"] for each in rows} == {"NSE", "BSE", "NFO", "BFO", "CDS", "MCX"}
    assert sum(each["segment"] == "NSE" for each in rows) == 59
    for each in rows:
        code = SEGMENT_CODES["INDICES" if each["segment"] == "INDICES" else each["exchange"]]
        assert int(each["instrument_token"]) == int(each["exchange_token"]) * 256 + code < 2**31
    (infy,) = [each for each in rows if each["instrument_token"] == str(INFY)]
    assert (infy["tradingsymbol"], infy["tick_size"], infy["last_price"]) == ("INFY", "0.10", "1500.00")


def test_shares_have_their_public_tokens_and_ticks(market, shared):
    with gzip.open(shared("market-data/kite_instruments_NSE_20260312.csv.gz"), "rt") as file:
        real = {each["tradingsymbol"]: each for each in csv.DictReader(file)}
    for each in own(market):
        if each["exchange"] == "NSE":
            public = real[each["tradingsymbol"]]
            assert each["instrument_token"] == public["instrument_token"]
            assert Decimal(each["tick_size"]) == Decimal(public["tick_size"])


def test_indices_follow_their_members_and_contracts_their_underlying(market):
    def last(name):
        return market.book(name)["last_price"]

    market.move_price("NSE:INFY", 1600)
    assert last("NSE:NIFTY IT") > 36_000
    assert last("NSE:NIFTY 50") > 25_000
    assert (last("NSE:NIFTY BANK"), last("BSE:INFY")) == (57_000, 1600)
    market.move_price("NSE:NIFTY 50", 24_500)
    assert last("NSE:NIFTY 50") == 24_500
    assert last("NSE:TCS") < 3000
    for name, strike, spot in (("INFY", 1540, last("NSE:INFY")), ("NIFTY", 24800, 24_500)):
        future, call, put = (last(f"NFO:{name}27JAN{suffix}") for suffix in ("FUT", f"{strike}CE", f"{strike}PE"))
        assert spot < future < spot * 1.01
        assert call - put == pytest.approx((future - strike) * math.exp(-0.065 * 21 / 365), abs=0.3)


def test_loaded_instruments_trade_at_once_and_win_over_made_up_ones(new_exchange):
    exchange = new_exchange().start()
    market, member = exchange.market, exchange.member().log_on()
    order = member.rest()
    taken = market.book("BSE:TCS")["token"]
    rows = [
        row(INFY, "INFY", last_price=999_00),
        row(501 * 256 + 1, "ACME"),
        row(502 * 256 + 1, "PRICED", last_price=100_00),
        row(500209 * 256 + 4, "INFY", exchange="BSE"),
        row(taken, "OTHER", exchange="BSE"),
    ]
    for _ in range(2):
        market.load_instruments(rows)
    market.load_instruments([option(600, "CE", 2400), option(601, "CE", 2500), option(602, "PE", 2600)])
    infy, acme, priced = (market.book(f"NSE:{symbol}") for symbol in ("INFY", "ACME", "PRICED"))
    assert (infy["previous_close"], infy["upper_band"], infy["bids"][0]["order_id"]) == (1500, 1650, order[11])
    assert (acme["previous_close"], acme["lower_band"], acme["upper_band"]) == (2500, 0.05, 10_000_000)
    assert (priced["lower_band"], priced["upper_band"]) == (80, 120)
    assert 100 < market.book("NFO:ACME27JAN2400CE")["last_price"] < 150
    assert (market.book("BSE:INFY")["token"], market.book("BSE:INFY")["last_price"]) == (500209 * 256 + 4, 1500)
    assert market.book("BSE:OTHER")["token"] == taken != market.book("BSE:TCS")["token"]
    assert "ACME" not in market.instruments_csv()
    member.rest(price="1500.05")
    member.rest(price="7.35", token=acme["token"])
    member.rest("1", 100, "3", token=600 * 256 + 2, venue="NFO")


def test_a_large_listing_is_published_whole_and_survives_a_crash(new_exchange):
    exchange = new_exchange().start()
    tokens = {number * 256 + 1 for number in range(100_000, 105_000)}
    exchange.market.load_instruments([row(token, f"S{token}") for token in tokens])
    (snapshot,) = exchange.recover(Snapshot())
    assert tokens < {quote.token for quote in snapshot.messages}
    price = exchange.market.book(f"NSE:S{min(tokens)}")["last_price"]
    exchange.kill()
    assert exchange.start().market.book(f"NSE:S{min(tokens)}")["last_price"] == price


def test_real_dumps_load(new_exchange, shared):
    market = new_exchange().start().market
    for name in ("kite_instruments_NSE_20260312.csv.gz", "kite_instruments_NFO_20250924.csv.gz"):
        with gzip.open(shared(f"market-data/{name}"), "rt") as file:
            rows = [
                row(
                    token := int(each["instrument_token"]),
                    each["tradingsymbol"],
                    **{column: each[column] for column in ("exchange", "name", "segment", "instrument_type")},
                    tick=int(Decimal(each["tick_size"]) * price_scale(token)),
                    strike=int(Decimal(each["strike"]) * price_scale(token)),
                    lot_size=int(each["lot_size"]),
                    expiry=each["expiry"] or None,
                )
                for each in csv.DictReader(file)
            ]
        assert market.load_instruments(rows)["listed"] == len(rows)
    market.next_day()
    assert market.book("NSE:INFY")["previous_close"] == 1500
    assert 2000 < market.book("NSE:MANKIND")["last_price"] < 3000
    assert market.book("NFO:MANKIND25SEP2550PE")["phase"] == "OPEN"


def test_traders_keep_books_deep_and_prices_moving_and_come_on_demand(new_exchange):
    exchange = new_exchange(still=False).start()
    market, member = exchange.market, exchange.member().log_on()
    for name in ("NSE:INFY", "BSE:TCS", "NFO:NIFTY27JAN25000CE", "BFO:SENSEX27JANFUT", "CDS:USDINR27JANFUT"):
        book = market.book(name)
        assert (len(book["bids"]), len(book["asks"])) == (5, 5)
    first = {name: market.book(name)["last_price"] for name in ("NSE:INFY", "NSE:NIFTY 50", "MCX:GOLD27FEBFUT")}
    for name, price in first.items():
        eventually(lambda name=name, price=price: market.book(name)["last_price"] != price)
    market.load_instruments([row(501 * 256 + 1, "ACME")])
    assert market.book("NSE:ACME")["asks"] == []
    member.place(quantity=1, price=None, token=501 * 256 + 1)
    assert pick(member.drain(), 39) == [("0",), ("2",)]


def test_the_same_seed_gives_the_same_traders(new_exchange):
    def books(exchange):
        seen = []
        for _ in range(3):
            exchange.market.advance("1m")
            seen.append(exchange.market.book("NSE:INFY"))
        assert book_as_of(exchange.folder, "NSE:INFY", seen[1]["seq"]) == seen[1]
        return [(book["bids"], book["asks"], book["volume"]) for book in seen]

    one, again, other = (books(new_exchange(still=False, clock="stepped", seed=seed).start()) for seed in (5, 5, 6))
    assert one == again != other
    assert one[0] != one[-1]


def test_engines_share_out_the_instruments_and_never_share_a_number(new_exchange, market):
    engines = [new_exchange(engine=number, engines=2).start() for number in range(2)]
    listed = [{each["tradingsymbol"]: each for each in own(exchange.market)} for exchange in engines]
    assert not listed[0].keys() & listed[1].keys()
    assert listed[0].keys() | listed[1].keys() == {each["tradingsymbol"] for each in own(market)}
    fills = []
    for number, (exchange, rows) in enumerate(zip(engines, listed, strict=True)):
        assert ("INFY" in rows) == ("INFY27JANFUT" in rows)
        share, member = next(iter(rows.values())), exchange.member().log_on()
        order = member.rest(price=share["last_price"], token=share["instrument_token"], venue=share["exchange"])
        exchange.market.fill(order[11])
        fills.append(member.next())
        assert exchange.recover(Snapshot())[0].engine == number
    assert all(fills[0][tag] != fills[1][tag] for tag in ("17", "37", "527"))
