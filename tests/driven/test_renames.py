"""Renames on the real stack: a running RMS, the triggers process, and the simulated exchange and depository."""

import pytest

from marketdata.instruments_file import HEADINGS
from tests.stack.support import started, succeed
from tests.support import eventually
from tests.triggers.support import gtt_form

INFY = "408065,1594,INFY,INFOSYS,0,,0,0.1,1,EQ,NSE,NSE"
RENAMED = "408065,1594,INFYNEW,INFOSYS,0,,0,0.1,1,EQ,NSE,NSE"
IN_BE = "2304257,9001,INFY-BE,INFOSYS,0,,0,0.1,1,EQ,NSE,NSE"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """A demo of its own, because a reset undoes no rename."""
    with started(tmp_path_factory.mktemp("demo"), "--still") as stack:
        yield stack


@pytest.fixture
def load(stack, market, tmp_path):
    def load(row, kind="instruments"):
        (path := tmp_path / "file.csv").write_text(f"{','.join(HEADINGS)}\n{row}\n" if kind == "instruments" else row)
        return succeed(stack, "load", kind, str(path))

    yield load
    load(INFY)


def holding(trader, symbol):
    return eventually(
        lambda: next((each for each in trader.get("/portfolio/holdings") if each["tradingsymbol"] == symbol), None)
    )


def trade(market, trader, *terms, **more):
    market.fill(order_id := trader.rest(*terms, **more))
    trader.wait(order_id, "COMPLETE")


def close_the_day(stack, market):
    market.close()
    assert succeed(stack, "eod").endswith("All holds.\n")
    succeed(stack, "verify")
    market.next_day()


@pytest.mark.parametrize(("row", "symbol"), [(RENAMED, "INFYNEW"), (IN_BE, "INFY-BE")], ids=["rename", "series"])
def test_a_change_during_market_hours(stack, market, trader, load, row, symbol):
    assert holding(trader, "INFY")["quantity"] == 100
    form = gtt_form(1450, transaction_type="SELL", price=1440)
    gtt = f"/gtt/triggers/{trader.data('POST', '/gtt/triggers', data=form)['trigger_id']}"
    trade(market, trader, "SELL", 10, 1600)
    trade(market, trader, "BUY", 400, 1450, "INFY27JANFUT", "NRML", exchange="NFO")
    trader.data("POST", "/portfolio/pledges", data={"exchange": "NSE", "tradingsymbol": "INFY", "quantity": 20})
    resting = trader.rest("SELL", 5, 1600)

    assert f"NSE:INFY to {symbol}" in load(row)
    eventually(lambda: holding(trader, symbol)["collateral_quantity"] == 20)
    assert trader.try_place("SELL", 1, 1600).json()["code"] == "UNKNOWN_INSTRUMENT"
    if row == RENAMED:
        market.fill(resting)
        trader.wait(resting, "COMPLETE")
    else:
        trader.wait(resting, "CANCELLED")
        trade(market, trader, "SELL", 5, 1600, symbol)
    future = "INFYNEW27JANFUT" if row == RENAMED else "INFY27JANFUT"
    net = {each["tradingsymbol"]: each["quantity"] for each in trader.get("/portfolio/positions")["net"]}
    assert net == {symbol: -15, future: 400}
    assert "available 65" in trader.rejection("SELL", 66, 1600, symbol)

    market.move_price(f"NSE:{symbol}", 1445)
    fired = eventually(
        lambda: (result := trader.get(gtt)["orders"][0]["result"]) and result["order_result"]["order_id"]
    )
    market.fill(trader.wait(fired, "OPEN")["order_id"])
    assert trader.wait(fired, "COMPLETE")["tradingsymbol"] == symbol
    close_the_day(stack, market)

    assert holding(trader, symbol)["quantity"] == 64
    trade(market, trader, "SELL", 64, 1600, symbol)
    trade(market, trader, "SELL", 400, 1550, future, "NRML", exchange="NFO")
    close_the_day(stack, market)
    close_the_day(stack, market)
    market.reset()
    assert holding(trader, symbol)["quantity"] == 100


def test_nses_list_loaded_in_the_evening_before_the_end_of_day(stack, market, trader, load):
    trade(market, trader, "SELL", 10, 1600)
    trade(market, trader, "BUY", 400, 1450, "INFY27JANFUT", "NRML", exchange="NFO")
    market.close()
    waiting = trader.data("POST", "/orders/amo", data=trader.form("SELL", 90, 1600))["order_id"]
    load("Infosys Limited,INFY,INFYLTD,01-JAN-2027", "symbols")
    assert "INFY is now INFYLTD" in trader.wait(waiting, "CANCELLED")["status_message"]
    close_the_day(stack, market)
    trade(market, trader, "SELL", 90, 1600, "INFYLTD")
    close_the_day(stack, market)
