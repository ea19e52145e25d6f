from marketdata.venue_records import OrderRecord
from reconciliation import compare
from tests.rms.desk import CLIENT, INFY, Desk


def test_an_order_that_reached_the_exchange_twice_is_found():
    desk = Desk()
    order = desk.order(desk.open())
    record = OrderRecord(str(order.order_id), "77", CLIENT, INFY.token, "BUY", 10, 150_000, 0, "OPEN", received=1)
    assert list(compare.order_differences([order], [record])) == []
    record.received = 2
    assert list(compare.order_differences([order], [record])) == [
        f"Order {order.order_id} reached the exchange 2 times."
    ]
