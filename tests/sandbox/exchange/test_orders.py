"""Orders over FIX."""

import pytest

from sandbox.exchange.control.views import PAGE
from tests.sandbox.exchange.harness import INFY, pick

BUY, SELL = "1", "2"


def queue(market, side="bids"):
    return [(row["order_id"], row["quantity"]) for row in market.book("NSE:INFY")[side]]


def test_an_order_trades_at_the_resting_prices_best_first(member):
    dear, cheap = member.rest(SELL, 5, "1500.20"), member.rest(SELL, 5, "1500.10")
    taker = member.place(BUY, 12, "1501", client="C2")
    reports = member.drain()
    assert pick(reports, 11, 150, 39, 31, 32, 14, 151) == [
        (taker[11], "0", "0", None, None, "0", "12"),
        (taker[11], "F", "1", "1500.10", "5", "5", "7"),
        (cheap[11], "F", "2", "1500.10", "5", "5", "0"),
        (taker[11], "F", "1", "1500.20", "5", "10", "2"),
        (dear[11], "F", "2", "1500.20", "5", "5", "0"),
    ]
    assert reports[1]["527"] == reports[2]["527"] != reports[3]["527"]
    assert len({report["17"] for report in reports}) == 5
    assert pick(reports[3:4], 1, 55, 48, 207, 54, 38, 44, 6, 75) == [
        ("C2", "INFY", str(INFY), "NSE", BUY, "12", "1501.00", "1500.150000", "20270104")
    ]


@pytest.mark.parametrize(("tags", "cause"), [({"t59": 3}, "immediate-or-cancel"), ({"price": None}, "market order")])
def test_what_an_ioc_or_a_market_order_cannot_trade_is_cancelled(member, market, tags, cause):
    member.rest(SELL, 4, client="C2")
    member.place(BUY, 10, **tags)
    last = member.drain()[-1]
    assert pick([last], 150, 14, 151) == [("4", "4", "0")]
    assert cause in last["58"]
    assert queue(market) == []


def test_a_client_never_trades_with_itself(member, market):
    member.rest(SELL, 3, client="C2")
    own = member.rest(SELL, 5)
    member.place(BUY, 10)
    last = member.drain()[-1]
    assert pick([last], 150, 14) == [("4", "3")]
    assert "your own orders" in last["58"]
    assert (queue(market), queue(market, "asks")) == ([], [(own[11], 5)])


def test_the_same_client_code_at_another_member_is_another_client(exchange, member):
    rival = exchange.member("RIVAL").log_on()
    order = member.rest(SELL)
    rival.cancel(order)
    assert pick(rival.drain(), 35, 102) == [("9", "1")]
    rival.place(BUY)
    assert pick(rival.drain(), 150) == [("0",), ("F",)]
    assert [len(exchange.market.records(code).trades) for code in ("M1", "M2")] == [1, 1]


def test_only_lowering_the_quantity_keeps_priority(member, market):
    first, second = member.rest(), member.rest()
    member.replace(first, {38: 6})
    assert pick(member.drain(), 150, 38, 151, 41) == [("5", "6", "6", first[11])]
    assert queue(market) == [(first[11], 6), (second[11], 10)]
    member.replace(first, {38: 7})
    member.drain()
    assert queue(market) == [(second[11], 10), (first[11], 7)]
    member.replace(second, {44: "1499"})
    member.replace(second, {44: "1500"})
    member.drain()
    assert queue(market) == [(first[11], 7), (second[11], 10)]


def test_a_replace_counts_what_has_traded(member, market):
    order = member.rest()
    market.fill(order[11], 4)
    member.replace(order, {38: 4})
    member.replace(order, {38: 5})
    member.replace(order, {44: "1500.05"})
    member.replace(order, {54: SELL})
    assert pick(member.drain(), 35, 151, 434, 102) == [
        ("8", "6", None, None),
        ("9", None, "2", "0"),
        ("8", "1", None, None),
        ("9", None, "2", "99"),
        ("9", None, "2", "99"),
    ]
    assert queue(market) == [(order[11], 1)]


def test_a_disclosed_order_shows_a_slice_and_requeues_each_new_one(member, market):
    hidden, plain = member.rest(BUY, 30, t111=10), member.rest(BUY, 5)
    assert [row["shown"] for row in market.book("NSE:INFY")["bids"]] == [10, 5]
    member.place(SELL, 18, client="C2")
    fills = [report for report in member.drain() if report["150"] == "F" and report["54"] == BUY]
    assert pick(fills, 11, 32) == [(hidden[11], "10"), (plain[11], "5"), (hidden[11], "3")]


def test_one_stop_can_trigger_the_next(member, market):
    for price in ("1495", "1490"):
        member.rest(BUY, 10, price, client="C2")
    stop_market = member.rest(SELL, 10, None, t40=3, t99="1498")
    stop_limit = member.rest(SELL, 10, "1490", t40=4, t99="1495")
    market.move_price("NSE:INFY", 1498.1)
    assert member.drain() == []
    assert len(market.book("NSE:INFY")["stops"]) == 2
    market.fill(member.rest(BUY, 10, "1498", client="C3")[11])
    assert pick([report for report in member.drain() if report["54"] == SELL], 11, 150, 636, 31) == [
        (stop_market[11], "D", "Y", None),
        (stop_market[11], "F", "Y", "1495.00"),
        (stop_limit[11], "D", "Y", None),
        (stop_limit[11], "F", "Y", "1490.00"),
    ]


@pytest.mark.parametrize(
    ("tags", "reason", "words"),
    [
        ({"price": "1500.05"}, "99", "tick size, 0.10"),
        ({"price": "1500.001"}, "99", "tick size"),
        ({"price": "1650.10"}, "99", "band of 1350.00 to 1650.00"),
        ({"price": "1349.90"}, "99", "band"),
        ({"price": "-1500"}, "99", "positive"),
        ({"price": "9" * 40}, "99", "limits"),
        ({"t44": None}, "99", "price"),
        ({"quantity": 0}, "99", "quantity"),
        ({"quantity": "1.5"}, "99", "whole number"),
        ({"quantity": None}, "99", "quantity"),
        ({"quantity": 10**7 + 1}, "3", "freeze"),
        ({"token": 999}, "1", "does not trade"),
        ({"token": "INFY"}, "1", "does not trade"),
        ({"token": 256265}, "1", "does not trade"),
        ({"venue": "BSE"}, "1", "does not trade"),
        ({"venue": None}, "1", "does not trade"),
        ({"client": None}, "99", "no client"),
        ({"side": "5"}, "99", "side"),
        ({"t40": "P"}, "99", "order type"),
        ({"t59": 1}, "99", "validity"),
        ({"quantity": 100, "t111": 9}, "13", "a tenth"),
        ({"t40": 4, "t99": "1501"}, "99", "trigger"),
    ],
)
def test_a_bad_order_is_rejected_with_its_cause(member, market, tags, reason, words):
    order = member.place(**tags)
    member.ask(order | {48: INFY})
    rejection, status = member.drain()
    assert pick([rejection, status], 150, 39, 103) == [("8", "8", reason), ("I", "8", reason)]
    assert words in rejection["58"]
    assert status["58"] == rejection["58"]
    assert queue(market) == []


def test_derivatives_keep_to_their_lots_freeze_limits_and_price_scale(member, market):
    future, currency = market.book("NFO:NIFTY27JANFUT"), market.book("CDS:USDINR27JANFUT")
    for quantity in (64, 1820, 1755):
        member.place(BUY, quantity, future["last_price"], token=future["token"], venue="NFO")
    member.place(BUY, 1, "90.0025", token=currency["token"], venue="CDS")
    reports = member.drain()
    assert pick(reports, 150, 103) == [("8", "13"), ("8", "3"), ("0", None), ("0", None)]
    assert "may hold 1755" in reports[1]["58"]
    assert reports[3]["44"] == "90.0025"


def test_a_duplicate_id_changes_nothing_but_is_counted(member, market):
    order = member.rest()
    member.send("D", order | {38: 99})
    assert pick(member.drain(), 150, 39, 103, 38) == [("8", "0", "6", "10")]
    assert [(each.quantity, each.status, each.received) for each in market.records().orders] == [(10, "OPEN", 2)]


def test_any_session_of_the_member_may_use_any_id_of_the_chain(exchange, member):
    other, copy = exchange.member("TWO").log_on(), exchange.member("COPY").log_on()
    order = member.rest()
    other.replace(order, {11: "second", 38: 8})
    other.ask(order)
    other.cancel(order | {11: "second"})
    other.cancel(order)
    answers = other.drain()
    assert pick(answers, 35, 150, 39) == [("8", "5", "0"), ("8", "I", "0"), ("8", "4", "4"), ("9", None, "4")]
    assert pick(answers[1:2], 11, 790) == [("second", "Q")]
    assert member.drain() == []
    assert pick(copy.drain(), 150, 797) == [("0", "Y"), ("5", "Y"), ("4", "Y")]
    copy.place()
    assert "drop-copy session cannot trade" in copy.next()["58"]


def test_status_of_an_unknown_order_and_of_yesterdays(member, market):
    order = member.rest()
    market.next_day()
    member.drain()
    member.ask(order)
    member.ask(order | {11: "never"})
    known, unknown = member.drain()
    assert pick([known], 39, 75) == [("C", "20270104")]
    assert pick([unknown], 150, 39, 103, 37, 11, 1, 790) == [("I", "8", "5", "NONE", "never", "C1", "Q")]
    assert market.records().orders == []


def test_mass_status(member):
    member.send("AF", {584: "none", 585: 7})
    assert pick(member.drain(), 584, 911, 912, 37) == [("none", "0", "Y", "NONE")]
    orders = member.rest(), member.rest(client="C2")
    member.send("AF", {584: "all", 585: 7})
    assert pick(member.drain(), 11, 911, 912) == [(orders[0][11], "2", "N"), (orders[1][11], "2", "Y")]
    member.send("AF", {584: "one", 585: 1, 1: "C2", 55: "INFY", 48: INFY, 22: 8})
    assert pick(member.drain(), 11) == [(orders[1][11],)]


def test_a_throttled_session_is_refused_but_can_still_ask(exchange, member):
    slow = exchange.member("SLOW").log_on()
    orders = [slow.place() for _ in range(100)]
    for order in orders:
        slow.ask(order)
    reports = slow.drain()
    refused = [report for report in reports[:100] if report["150"] == "8"]
    assert reports[0]["150"] == "0"
    assert "2 requests a second" in refused[0]["58"]
    assert pick(reports[100:], 39) == pick(reports[:100], 39)
    member.rest()


def test_the_days_changes_are_read_a_page_at_a_time_from_a_bookmark(member, market):
    resting = member.rest(SELL, 5)
    for _ in range(PAGE):
        member.place(BUY, 1, "1400", client="C2")
    member.drain()
    first = market.changes()
    second = market.changes(first.bookmark)
    assert [(len(page.orders), page.is_last) for page in (first, second)] == [(PAGE, False), (1, True)]

    market.fill(resting[11], 2)
    news = market.changes(second.bookmark)
    assert ([each.filled for each in news.orders], [each.quantity for each in news.trades]) == ([2], [2])
    assert market.orders([resting[11], "never sent"]) == news.orders

    market.next_day()
    member.drain()
    again = member.rest(SELL, 5)
    assert [each.cl_ord_id for each in market.changes(news.bookmark).orders] == [again[11]]
