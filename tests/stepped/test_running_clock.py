"""The same controls on a steady market whose clock runs."""

import pytest

from sandbox.demo.market import DemoMarket
from tests.stack.support import Trader, kill, started
from tests.stepped.test_stepping import placed, straddle


@pytest.mark.timeout(300)
def test_a_moved_price_fills_its_stop_and_next_day_settles_an_expiry(tmp_path):
    with started(tmp_path, "--steady", "--first-day", "2027-01-05") as stack:
        market, trader = DemoMarket(stack.demo), Trader(stack, stack.demo.clients[0])
        for name in straddle(trader):
            trader.wait(placed(market, trader, "SELL", 65, name, "NRML")["order_id"], "COMPLETE")
        market.skip_to("11:00")
        stop = placed(market, trader, "SELL", 10, "NSE:INFY", "CNC", order_type="SL-M", trigger_price=1495)
        kill(stack, "rms")
        market.move_price("NSE:INFY", 1494)
        assert trader.wait(stop["order_id"], "COMPLETE")["average_price"] == pytest.approx(1494, abs=1)

        market.next_day()
        assert trader.get("/portfolio/positions")["net"] == []
        assert trader.get("/user/margins/equity")["utilised"]["span"] == 0
        assert len(trader.get("/contract-notes")) == 1
