"""The auction of a short delivery."""

import pytest


@pytest.fixture
def short_of_six(member, market):
    market.set_holding("C1", "NSE:INFY", 4)
    market.fill(member.rest(side="2", quantity=10)[11])
    market.next_day()
    member.drain()


def offer(member, quantity, price, client="C2", number=1, side="2"):
    member.place(side, quantity, price, client, t23=number)
    return member.next()


def test_the_cheapest_offers_are_taken_at_the_close_and_the_defaulter_pays(exchange, member, market, short_of_six):
    assert [(each.number, each.token, each.quantity) for each in market.auctions()] == [(1, 408065, 6)]
    dear, cheap, too_dear = (offer(member, 4, price)["11"] for price in ("1700", "1550", "1750"))
    assert market.book("NSE:INFY")["asks"] == []
    market.close()
    reports = [each for each in member.drain() if each["35"] == "8"]
    assert [(each["11"], each["150"], each.get("32"), each.get("31")) for each in reports] == [
        (cheap, "F", "4", "1550.00"),
        (dear, "F", "2", "1700.00"),
        (dear, "C", None, None),
        (too_dear, "C", None, None),
    ]
    short = exchange.clearing("Shortage_M1_*")[0]
    assert (short["Pric"], short["SttlmTp"], market.auctions()) == ("1600.00", "AUCTION", [])


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"number": 2}, "No auction numbered 2"),
        ({"side": "1"}, "to sell"),
        ({"client": "C1"}, "failed to deliver"),
        ({"quantity": 7}, "for 6 shares"),
        ({"price": "1800.10"}, "within 20%"),
    ],
)
def test_a_bad_offer_is_rejected(member, short_of_six, terms, cause):
    report = offer(member, **{"quantity": 1, "price": "1500"} | terms)
    assert (report["150"], cause in report["58"]) == ("8", True)
