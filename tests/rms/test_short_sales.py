"""A sale fills at the market, however low its limit, and its margin is held for that."""

from tests.rms.desk import Desk


def test_a_short_sale_by_a_stop_holds_margin_at_its_trigger_however_low_its_limit():
    desk = Desk()
    order = desk.open("SELL", 100, 1350, "MIS", trigger=1400)
    assert desk.available == 100_000 - 28_000
    desk.modify(order, trigger=1490)
    desk.confirm(order)
    assert desk.available == 100_000 - 29_800


def test_a_short_sale_into_an_empty_book_holds_margin_at_the_last_price():
    desk = Desk()
    desk.open("SELL", 100, 1350, "MIS")
    assert desk.available == 100_000 - 30_000
