"""A split whose ex-date begins, and is traded on, before the end of day that applies it."""

from tests.driven.test_end_of_day import Client
from tests.stack.support import succeed
from tests.support import eventually
from tests.triggers.support import gtt_form


def test_old_gtts_are_held_new_ones_work_and_both_days_close(stack, market):
    client, ex_date = Client(stack, market, 0), market.next_day()["trading_date"]
    market.reset()
    succeed(stack, "corporate_action", "split", "NSE:INFY", "1:5", ex_date)
    future = [row for row in client.get("/instruments/search", q="infy fut") if row["exchange"] == "NFO"][-1]
    name = f"NFO:{future['tradingsymbol']}"
    client.trade(400, name, "NRML")
    client.trade(10, "NSE:INFY", "CNC")

    def stop_loss(trigger, last_price):
        form = gtt_form(trigger, last_price=last_price, transaction_type="SELL", quantity=100, price=292)
        return f"/gtt/triggers/{client.data('POST', '/gtt/triggers', data=form)['trigger_id']}"

    stale = stop_loss(1300, 1500)
    market.next_day()
    market.move_price("NSE:INFY", 301)
    eventually(lambda: "GTT_HELD" in [each["code"] for each in client.get("/notifications")])
    assert (client.get(stale)["status"], client.get("/orders")) == ("active", [])
    fresh = stop_loss(290, 301)
    client.trade(-50, "NSE:INFY", "CNC")
    client.trade(-2000, name, "NRML")

    assert succeed(stack, "eod").endswith("All holds.\n")
    assert [client.get(each)["status"] for each in (stale, fresh)] == ["cancelled", "active"]
    market.move_price("NSE:INFY", 289)
    (sale,) = eventually(lambda: [order for order in client.get("/orders") if order["status"] == "OPEN"])
    market.fill(sale["order_id"])
    market.close()
    assert succeed(stack, "eod").endswith("All holds.\n")
    market.next_day()
    assert (client.holdings(), client.positions()) == ({"INFY": (400, 0)}, {})
    succeed(stack, "verify")
