"""Ways in which a client could spend, withdraw or lose money that it does not have, tried on the real stack."""

import json

import pytest

from sandbox.demo.launcher import is_ready
from tests.stack.support import Trader, exchange_of, kill, started, succeed
from tests.support import eventually

THURSDAY, EX_DATE = "2027-01-21", "2027-01-22"  # the contracts of January expire on Monday
INFY, NEAR, FAR = "NSE:INFY", "NFO:NIFTY27FEBFUT", "NFO:NIFTY27MARFUT"
ENDED = ("COMPLETE", "CANCELLED", "REJECTED")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with started(tmp_path_factory.mktemp("demo"), "--still", "--first-day", THURSDAY) as stack:
        yield stack


class Client(Trader):
    """It begins with ten lakh and 100 INFY."""

    def __init__(self, stack, market, number=0):
        super().__init__(stack, stack.demo.clients[number])
        self.market = market

    def last(self, name):
        return self.get("/quote/ltp", i=name)[name]["last_price"]

    def terms(self, quantity, name, product="NRML", price=None, **more):
        exchange, symbol = name.split(":")
        side = "BUY" if quantity > 0 else "SELL"
        return self.form(side, abs(quantity), price or self.last(name), symbol, product, exchange=exchange, **more)

    def send(self, *terms, variety="regular", **more):
        order_id = self.data("POST", f"/orders/{variety}", data=self.terms(*terms, **more))["order_id"]
        return eventually(
            lambda: "PENDING" not in (o := self.order(order_id))["status"].removeprefix("TRIGGER P") and o
        )

    def verdict(self, *terms, **more):
        return self.send(*terms, **more)["status_code"]

    def trade(self, *terms, **more):
        order = self.send(*terms, **more)
        assert order["status"] == "OPEN", order["status_message"]
        self.market.fill(order["order_id"])

    def withdraw(self, rupees=None):
        reply = self.call("POST", "/funds/withdraw", data={"amount": rupees or self.risk["withdrawable"]})
        return reply.json().get("code")

    def leave(self, rupees):
        assert self.withdraw(round(self.risk["withdrawable"] - rupees, 2)) is None

    def working(self):
        return [each for each in self.get("/orders") if each["status"] not in ENDED]

    def fill_next(self):
        """What is at the exchange, once nothing is on its way there."""
        orders = eventually(lambda: all(o["status"] != "OPEN PENDING" for o in self.working()) and self.at_exchange())
        for order in orders:
            last = self.last(f"{order['exchange']}:{order['tradingsymbol']}")
            self.market.fill(order["order_id"], price=last if "mktp" in order.get("tags", ()) else None)
        return sorted((each["transaction_type"], each["tradingsymbol"]) for each in orders)

    def at_exchange(self):
        return [each for each in self.working() if each["status"] == "OPEN"]

    def positions(self):
        return {
            row["tradingsymbol"]: row["quantity"] for row in self.get("/portfolio/positions")["net"] if row["quantity"]
        }

    def notices(self):
        return [notice["code"] for notice in self.risk["notices"]]

    @property
    def risk(self):
        return self.get("/user/risk")


@pytest.fixture
def client(stack, market):
    return Client(stack, market)


def bank_file(stack, path):
    succeed(stack, "approve_withdrawals", "--by", "Demo Staff 1")
    return stack.command("bank_file", str(path))


def option(client, points, kind):
    return f"NFO:NIFTY27JAN{int(client.last('NSE:NIFTY 50')) // 100 * 100 + points}{kind}"


def test_an_expiring_option_or_future_cannot_be_bought_or_withdrawn_against_without_its_delivery(stack, market, client):
    for _ in range(2):
        market.next_day()
    client.leave(100_000)
    funded = Client(stack, market, 1)
    funded.trade(400, "NFO:INFY27JANFUT")
    market.skip_to("15:05")
    market.move_price(INFY, 1530)
    refused = client.send(8000, "NFO:INFY27JAN1520CE", price=10)
    assert (refused["status_code"], "to be delivered" in refused["status_message"]) == ("INSUFFICIENT_FUNDS", True)

    market.close()
    assert funded.risk["delivery_margin"] > 400_000
    assert funded.withdraw() is None
    succeed(stack, "eod")
    assert 0 <= funded.available < 20_000
    succeed(stack, "verify")


def test_a_spreads_far_leg_can_be_closed_before_the_near_legs_expiry_is_booked(stack, market, client):
    market.next_day()
    client.trade(65, "NFO:NIFTY27JANFUT")
    client.trade(-65, NEAR)
    for _ in range(2):
        market.next_day()
    assert client.risk["close_only"]["code"] == "EXPIRY_NOT_SETTLED"
    client.trade(65, NEAR)


def test_the_cut_off_buys_a_short_back_before_it_sells_the_hedge_through_a_restart(stack, market, client):
    short, hedge = option(client, 0, "CE"), option(client, 100, "CE")
    client.trade(130, hedge, "MIS")
    client.trade(-130, short, "MIS")
    client.leave(5000)
    market.skip_to("15:41")
    eventually(client.at_exchange)
    kill(stack, "rms")
    assert [client.fill_next(), client.fill_next()] == [[("BUY", short[4:])], [("SELL", hedge[4:])]]
    assert (client.positions(), client.available > 0) == ({}, True)
    succeed(stack, "verify")


def test_exit_all_closes_a_calendar_spread_and_a_condor_with_no_spare_cash(stack, market, client):
    hedges, shorts = ([option(client, n, "CE"), option(client, -n, "PE")] for n in (300, 200))
    for quantity, name in [(65, NEAR), (-65, FAR), *((65, each) for each in hedges), *((-65, each) for each in shorts)]:
        client.trade(quantity, name)
    client.withdraw()
    exited = client.data("POST", "/portfolio/positions/exit-all")["exited"]
    assert (len(exited["done"]), exited["not_done"]) == (6, [])
    steps = [[("BUY", each[4:]) for each in shorts], [("BUY", FAR[4:])], [("SELL", NEAR[4:])]]
    steps.append([("SELL", each[4:]) for each in hedges])
    assert [client.fill_next() for _ in steps] == [sorted(step) for step in steps]
    assert (client.positions(), client.working()) == ({}, [])
    succeed(stack, "verify")


def test_a_baskets_short_waits_for_its_hedge_to_fill(client):
    short, hedge = option(client, 200, "CE"), option(client, 300, "CE")
    items = json.dumps([client.terms(-65, short), client.terms(65, hedge)])
    path = f"/baskets/{client.data('POST', '/baskets', data={'name': 'Spread', 'items': items})['id']}/orders"
    placed = client.data("POST", path, headers={"Idempotency-Key": "spread"})
    client.wait(placed[0]["order_id"], "VALIDATION PENDING", status_code="WAITING_FOR_LEG")
    assert [client.fill_next(), client.fill_next()] == [[("BUY", hedge[4:])], [("SELL", short[4:])]]
    assert client.data("POST", path, headers={"Idempotency-Key": "spread"}) == placed


def test_an_alerts_short_waits_for_its_hedge_too(market, client):
    short, hedge = option(client, 200, "CE"), option(client, 300, "CE")
    items = []
    for terms in (client.terms(-65, short), client.terms(65, hedge)):
        named = {"type": "insert", "exchange": terms.pop("exchange"), "tradingsymbol": terms.pop("tradingsymbol")}
        items.append(named | {"params": terms | {"variety": "regular"}})
    alert = {"name": "Spread", "type": "ato", "lhs_exchange": "NSE", "lhs_tradingsymbol": "INFY", "operator": ">="}
    alert |= {"lhs_attribute": "LastTradedPrice", "rhs_type": "constant", "rhs_constant": 1505}
    uuid = client.data("POST", "/alerts", data=alert | {"basket": json.dumps({"name": "Legs", "items": items})})["uuid"]
    market.move_price(INFY, 1510)
    assert [client.fill_next(), client.fill_next()] == [[("BUY", hedge[4:])], [("SELL", short[4:])]]
    (fired,) = eventually(lambda: [each for each in client.get(f"/alerts/{uuid}/history") if each["order_meta"]])
    assert json.dumps(fired["order_meta"]).count("success") == 2


def test_a_stop_stays_through_a_halt_and_the_kill_switch_and_gives_way_to_an_exit(market, client):
    client.trade(10, INFY, "MIS")
    stop = client.send(-10, INFY, "MIS", 1440, order_type="SL", trigger_price=1450)["order_id"]
    for halted in (None, INFY):
        market.halt(halted)
        answer = client.data("POST", "/portfolio/positions/exit-all")
        assert [(its["done"], its["not_done"][0]["code"]) for its in answer.values()] == [([], "MARKET_HALTED")] * 2
        market.resume(halted)
    client.data("POST", "/user/kill-switch")
    assert client.order(stop)["status"] == "TRIGGER PENDING"
    assert client.send(-10, INFY, "MIS", order_type="MARKET", replace_exits="true")["status"] == "OPEN"
    assert client.order(stop)["status_code"] == "REPLACED_BY_EXIT"


def test_cancel_all_and_exit_all_keep_to_their_filters_and_refuse_any_other(stack, client):
    for tag, quantity in (("one", 10), ("two", 7)):
        client.trade(quantity, INFY, "MIS", tag=tag)
        client.send(1, INFY, "CNC", 1400, tag=tag)
    for path in ("/orders/cancel-all", "/portfolio/positions/exit-all"):
        for wrong in ({"symbol": "TCS"}, {"tag": ""}, {"product": "mis"}):
            assert client.call("POST", path, data=wrong).json()["code"] == "INVALID_FIELD"
        assert "order_id" not in client.call("POST", path, params={"product": "NRML"}).text
    kill(stack, "rms")
    eventually(lambda: is_ready(stack.demo))
    client.data("POST", "/portfolio/positions/exit-all", data={"tag": "one"})
    left = [(each["tag"], each["transaction_type"], each["quantity"]) for each in client.working()]
    assert left == [("two", "BUY", 1), ("one", "SELL", 10)]


@pytest.mark.parametrize(
    ("quantity", "name", "product", "more"),
    [
        (66, INFY, "CNC", {"order_type": "MARKET"}),
        (-300, INFY, "MIS", {"price": 1450}),
        (300, INFY, "MIS", {"order_type": "SL-M", "trigger_price": 1550}),
        (100, INFY, "MTF", {"order_type": "MARKET", "market_protection": 1}),
        (400, "NFO:INFY27JAN1520CE", "NRML", {"order_type": "MARKET"}),
    ],
)
def test_what_the_calculator_says_is_what_the_rms_blocks(client, quantity, name, product, more):
    terms = client.terms(quantity, name, product, **more)
    (row,) = client.data("POST", "/margins/orders", params={"funds": "true"}, json=[terms])
    client.send(quantity, name, product, **more)
    assert (row["available"], round(row["available"] - client.available, 2)) == (1_000_000, row["required"])
    assert product != "CNC" or row["total"] == 101_970


def test_the_basket_calculator_approves_what_the_planner_takes(client):
    def tried(*orders):
        found = client.data("POST", "/margins/basket", params={"funds": "true"}, json=orders)
        return found["required"], found["available"]

    client.trade(65, NEAR)
    client.trade(-65, FAR)
    client.data("POST", "/portfolio/pledges", data={"exchange": "NSE", "tradingsymbol": "INFY", "quantity": 100})
    client.leave(100_000)
    assert tried(client.terms(-65, NEAR), client.terms(65, FAR)) == (0, 100_000)
    required, available = tried(*[client.terms(40, INFY, "CNC", 1400)] * 2)
    assert (required > 112_000, available) == (True, 100_000)


def test_a_payout_is_held_back_by_a_loss_since_it_was_asked_for(stack, market, client, tmp_path):
    other = Client(stack, market, 1)
    client.trade(130, NEAR)
    assert [client.withdraw(), other.withdraw(100)] == [None, None]
    market.move_price(NEAR, client.last(NEAR) - 600)
    made = json.loads(bank_file(stack, tmp_path / "file.csv").stdout)
    assert (made["total"], [(each["client"], each["code"]) for each in made["held_back"]]) == (
        100,
        [("DM0001", "INSUFFICIENT_FUNDS")],
    )
    (withdrawal,) = client.get("/funds/withdrawals")
    assert (withdrawal["status"], withdrawal["status_message"][:10]) == ("BLOCKED", "Held back.")


def test_with_the_feed_away_a_loss_is_remembered_and_no_risk_is_added(stack, market, client, tmp_path):
    client.trade(130, NEAR)
    market.move_price(NEAR, price := client.last(NEAR) - 1500)
    assert client.withdraw(100) is None
    available = client.available
    exchange_of(stack).fault("frozen_feed")
    try:
        assert eventually(lambda: client.risk["close_only"])["code"] == "PRICES_STALE"
        for name in ("redis", "feed", "rms"):
            kill(stack, name)
        eventually(lambda: client.call("GET", "/market/status").ok)
        assert (client.available, client.risk["withdrawable"]) == (available, 0)
        assert [client.withdraw(1), client.verdict(65, NEAR, price=price)] == ["PRICES_STALE"] * 2
        assert "PRICES_STALE" in bank_file(stack, tmp_path / "file.csv").stderr
        assert client.send(-65, NEAR, price=price)["status"] == "OPEN"
    finally:
        exchange_of(stack).clear_faults()
    eventually(lambda: client.withdraw(1) is None)


def test_a_small_dividend_changes_nothing_when_the_end_of_day_is_late(stack, market, client):
    succeed(stack, "corporate_action", "dividend", INFY, "1", EX_DATE)
    client.trade(800, future := "NFO:INFY27FEBFUT")
    market.next_day()
    market.move_price(future, price := round(client.last(future) - 140))
    loss = 800 * (client.get("/portfolio/positions")["net"][0]["average_price"] - price)
    assert (loss > 100_000, client.risk["close_only"]) == (True, None)
    assert client.get("/user/margins/equity")["utilised"]["m2m_unrealised"] == pytest.approx(-loss)


@pytest.mark.parametrize(("ratio", "held"), [("10:1", 10), ("1:5", 500)])
def test_quantities_are_right_on_an_ex_date_whether_or_not_the_end_of_day_has_run(stack, market, client, ratio, held):
    succeed(stack, "corporate_action", "split", INFY, ratio, EX_DATE)
    writer = Client(stack, market, 1)
    writer.trade(400, "NFO:INFY27FEBFUT")
    writer.trade(-400, "NFO:INFY27JAN1500CE")
    market.close()
    waiting = client.send(-100, INFY, "CNC", variety="amo", order_type="MARKET")["order_id"]
    before = writer.available
    market.next_day()
    client.wait(waiting, "CANCELLED", status_code="CORPORATE_ACTION")
    assert client.get("/portfolio/holdings")[0]["quantity"] == held
    assert [client.verdict(-held - 1, INFY, "CNC"), client.verdict(1, "NSE:TCS", "CNC"), client.withdraw(1)] == [
        "INSUFFICIENT_HOLDINGS",
        *["CORPORATE_ACTION_PENDING"] * 2,
    ]
    client.trade(-held, INFY, "CNC")
    positions = {"INFY27FEBFUT": 4 * held, f"INFY27JAN{150_000 // held}CE": -4 * held}
    assert (writer.positions(), writer.notices()) == (positions, [])
    assert writer.available == pytest.approx(before, abs=30_000)
    succeed(stack, "verify")

    succeed(stack, "eod")
    eventually(lambda: client.risk["close_only"] is None)
    assert (client.get("/portfolio/holdings")[0]["quantity"], writer.positions()) == (0, positions)
    succeed(stack, "verify")


def test_on_the_eve_of_a_split_a_funded_positions_loss_cannot_be_withdrawn(stack, market, client):
    succeed(stack, "corporate_action", "split", INFY, "1:5", EX_DATE)
    client.trade(1000, INFY, "MTF")
    market.skip_to("15:10")
    market.move_price(INFY, 1360)
    market.close()
    succeed(stack, "eod")
    assert client.risk["withdrawable"] == pytest.approx(1_000_000 - 397_500 - 140_000, abs=4000)
    assert client.withdraw() is None
    market.next_day()
    assert client.available == pytest.approx(0, abs=1)


@pytest.mark.parametrize(
    ("action", "held", "price", "pnl"),
    [(("split", INFY, "1:5"), 500, 300, 10_000), (("dividend", INFY, "100"), 100, 1400, 0)],
    ids=["split", "large dividend"],
)
def test_the_eves_end_of_day_reprices_holdings_and_says_why_it_cancels(stack, market, client, action, held, price, pnl):
    def shown():
        (row,) = client.get("/portfolio/holdings")
        return row["quantity"], row["last_price"], row["close_price"], row["pnl"], row.get("unadjusted_price")

    succeed(stack, "corporate_action", *action, EX_DATE)
    market.close()
    waiting = client.send(-100, INFY, "CNC", variety="amo")["order_id"]
    assert shown() == (100, 1500, 1500, 10_000, None)
    succeed(stack, "eod")
    eventually(lambda: shown() == (held, price, price, pnl, 1500))
    assert client.get("/portfolio/holdings/summary")["total_pnl"] == pnl
    client.wait(waiting, "CANCELLED", status_code="CORPORATE_ACTION")
    assert "corporate action" in client.order(waiting)["status_message"]
    market.next_day()
    eventually(lambda: shown() == (held, price, price, pnl, None))


def test_no_after_market_order_is_taken_between_booking_a_split_and_its_ex_date(stack, market, client):
    """The holding is in the new shares, and the last price is still the old one's."""
    succeed(stack, "corporate_action", "split", INFY, "10:1", EX_DATE)
    market.close()
    succeed(stack, "eod")
    for quantity, name, product in [(-10, INFY, "CNC"), (40, "NFO:INFY27FEBFUT", "NRML")]:
        order_id = client.send(quantity, name, product, variety="amo", order_type="MARKET")["order_id"]
        client.wait(order_id, "REJECTED", status_code="CORPORATE_ACTION")
    client.wait(client.send(1, "NSE:TCS", "CNC", variety="amo", order_type="MARKET")["order_id"], "AMO REQ RECEIVED")
    market.next_day()
    client.trade(-10, INFY, "CNC")


def test_a_client_is_told_when_the_whole_broker_is_close_only(stack, client):
    client.trade(65, NEAR)
    succeed(stack, "limit", "broker_collateral_rupees", "1000")
    try:
        assert eventually(lambda: client.risk["close_only"])["code"] == "BROKER_CLOSE_ONLY"
    finally:
        succeed(stack, "limit", "broker_collateral_rupees", "0")
    eventually(lambda: client.risk["close_only"] is None)
