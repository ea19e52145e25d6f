"""Odd loads, controls, faults and orders at random. Nothing may stop the exchange, or make its journal differ."""

import contextlib
from random import Random

from sandbox.exchange.books import book_as_of
from sandbox.exchange.client import ExchangeError
from sandbox.exchange.faults import LINE_FAULTS, Kind

NAMES = ["NSE:INFY", "BSE:INFY", "NSE:NIFTY 50", "NFO:INFY27JANFUT", "NFO:NIFTY27JAN25000CE", "NSE:ODD", "NFO:ODD"]


def odd_row(chance):
    exchange, _, symbol = chance.choice([*NAMES, "NCO:ODD", "CDS:ODD", "NSE:\x01₹="]).partition(":")
    return {
        "token": chance.choice([408065, 256265, 257, 258, 259, 265, 513, 514, 777]),
        "exchange": exchange,
        "symbol": symbol,
        "name": chance.choice(["", "INFY", "ODD", "NIFTY", "<&\x00"]),
        "instrument_type": chance.choice(["EQ", "FUT", "CE", "PE"]),
        "segment": "ANY",
        "tick": chance.choice([0, 5, 7, 10**10]),
        "lot_size": chance.choice([0, 1, 65, 10**8]),
        "expiry": chance.choice([None, None, "0001-01-01", "2027-01-04", "2027-01-05", "9999-12-31"]),
        "strike": chance.choice([0, 1, 150_000, 10**10]),
        "last_price": chance.choice([0, 0, 1, 150_000, 10**10]),
    }


def storm(exchange, seed, steps):
    chance, market, member = Random(seed), exchange.market, exchange.member().log_on()
    orders = [member.place()]

    def place(name, price):
        extra = chance.choice([{}, {}, {"t40": 4, "t99": price}, {"t59": 3}, {"t111": 65}, {"t40": 1}])
        side, quantity, client = chance.choice("12"), chance.choice([1, 130, 400]), chance.choice("ab")
        orders.append(member.place(side, quantity, price, client, market.book(name)["token"], name[:3], **extra))

    actions = [
        *[place] * 8,
        lambda name, price: member.replace(chance.choice(orders[-5:]), {44: price}),
        lambda name, price: member.cancel(chance.choice(orders[-5:])),
        lambda name, price: member.ask(chance.choice(orders)),
        lambda name, price: market.fill(chance.choice(orders[-5:])[11]),
        lambda name, price: market.move_price(name, round(price * chance.choice([1, 0.97, 1.03]))),
        lambda name, price: market.load_instruments([odd_row(chance) for _ in range(chance.randint(1, 2))]),
        lambda name, price: market.fault(chance.choice([kind for kind in Kind if kind not in LINE_FAULTS]), times=2),
        lambda name, price: chance.choice([market.halt, market.resume, market.resume])(chance.choice([name, None])),
        lambda name, price: chance.choice([market.preopen, market.closing_auction, *[market.open] * 4])(),
        lambda name, price: chance.choice([market.close, market.next_day, market.next_day, market.reset])(),
        lambda name, price: market.skip_to(f"{chance.randint(9, 16)}:{chance.randint(10, 59)}"),
        lambda name, price: market.file(chance.choice(["var", "bands", "span"])),
    ]
    for _ in range(steps):
        name = chance.choice(NAMES)
        try:
            chance.choice(actions)(name, market.book(name)["last_price"])
        except ExchangeError as error:
            assert "The exchange at" not in str(error), exchange.log()  # noqa: PT017
        member.drain()
    for name in NAMES:
        with contextlib.suppress(ExchangeError):
            live = market.book(name)
            assert book_as_of(exchange.folder, name, live["seq"]) == live
    exchange.stop()
    assert "Traceback" not in exchange.log()


def test_a_still_market(new_exchange):
    storm(new_exchange().start(), seed=1, steps=300)


def test_a_lively_market(new_exchange):
    storm(new_exchange(still=False).start(), seed=2, steps=300)
