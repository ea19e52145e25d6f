"""Which open profits may be set against which open losses."""

from tests.rms.desk import CALL, FAR_CALL, FUTURE, INFY, PUT, STOCK_FUTURE, Desk
from tests.rms.test_shortfalls import carrying, opened


def test_a_puts_open_profit_does_not_pay_the_loss_that_a_future_settles_tonight():
    desk = opened(Desk(cash=10**7))
    desk.trade("BUY", 650, 100, "NRML", PUT)
    desk.trade("BUY", 650, 25_000, "NRML", FUTURE)
    desk.leave_free(900_000)
    desk.move(23_800, FUTURE)
    desk.move(1100, PUT)
    assert (desk.valued.open_profit, desk.valued.cash) == (-130_000_00, 120_000_00)


def test_nor_does_an_open_profit_on_mtf():
    desk = opened(Desk(cash=10**7))
    desk.trade("BUY", 1000, 1500, "MTF")
    desk.trade("SELL", 65, 25_000, "NRML", FUTURE)
    desk.leave_free(100_000)
    desk.move(1600, INFY)
    desk.move(26_000, FUTURE)
    assert desk.valued.cash == 35_000_00


def test_a_spread_that_is_paid_for_has_no_loss_when_its_legs_rise_together():
    """The short was sold in a dip, and the bought call has only come back to its cost."""
    desk = opened(Desk(cash=10**7))
    desk.trade("BUY", 650, 400, "NRML", CALL)
    desk.trade("SELL", 650, 50, "NRML", FAR_CALL)
    desk.leave_free(0)
    desk.move(400, CALL)
    desk.move(380, FAR_CALL)
    assert (desk.valued.cash, desk.notices()) == (0, [])
    desk.move(410, FAR_CALL)
    assert desk.valued.cash == -650 * 10_00


def test_an_expiring_future_that_trades_above_its_share_is_paid_for_at_its_own_price():
    desk = carrying(STOCK_FUTURE, 400, cash=10**6, mark=1600)
    desk.move(1600, STOCK_FUTURE)
    desk.move(1540)
    assert desk.valued.cash_at_close == (10**6 - 643_200) * 100
