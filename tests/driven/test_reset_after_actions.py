import csv
import io

import pytest

from marketdata.instruments_file import HEADINGS
from tests.stack.support import succeed

OURS = "INFY35JAN1505CE"
ROW = f"{777_001 * 256 + 2},777001,{OURS},INFY,0,2035-01-30,1505,0.05,400,CE,NFO-OPT,NFO"


def listed(trader):
    rows = csv.DictReader(io.StringIO(trader.call("GET", "/instruments").text))
    return {(row["exchange"], row["tradingsymbol"]): (row["strike"], row["lot_size"]) for row in rows}


@pytest.mark.parametrize("steps", [("eod",), ("next-day",), ("eod", "next-day")], ids=" and ".join)
def test_a_reset_lists_the_first_mornings_contracts_and_no_others(stack, market, trader, tmp_path, steps):
    (tmp_path / "ours.csv").write_text(f"{','.join(HEADINGS)}\n{ROW}\n")
    succeed(stack, "load", "instruments", str(tmp_path / "ours.csv"))
    before, ex_date = listed(trader), market.next_day()["trading_date"]
    market.reset()
    succeed(stack, "corporate_action", "split", "NSE:INFY", "1:5", ex_date)
    market.close()
    for step in steps:
        succeed(stack, "eod") if step == "eod" else market.next_day()
    assert "2000" in {lot for (_, symbol), (_, lot) in listed(trader).items() if symbol.startswith("INFY")}

    market.reset()
    assert listed(trader) == before
    market.fill(order_id := trader.rest("BUY", 400, ltp(trader), OURS, "NRML", exchange="NFO"))
    trader.wait(order_id, "COMPLETE")


def ltp(trader):
    return trader.get("/quote/ltp", i=f"NFO:{OURS}")[f"NFO:{OURS}"]["last_price"]
