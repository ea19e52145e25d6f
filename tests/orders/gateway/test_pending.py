"""An exchange that acknowledges a request before it acts on it, through the relay and into the RMS."""

import pytest
from msgspec.structs import replace

from orders.model.states import State
from tests.orders.gateway.venue import ACK, FILL, Edge, body
from tests.rms.desk import Desk


@pytest.mark.parametrize(
    ("pending", "state", "answer", "ending"),
    [
        ("6", State.CANCEL_PENDING, "150=4 39=4", (State.CANCELLED, 10)),
        ("E", State.MODIFY_PENDING, "150=5 39=1 38=20 151=16", (State.OPEN, 20)),
    ],
)
def test_a_request_stays_pending_through_its_acknowledgement_a_fill_and_a_status(pending, state, answer, ending):
    desk, edge = Desk(), Edge()
    order_id = desk.open(price=1500.10)

    def hear(base, changes):
        desk.apply(replace(edge.one(body(base, f"11={order_id}-1 41={order_id} {changes}")), line="A"))
        return desk.order(order_id)

    if state is State.CANCEL_PENDING:
        desk.cancel(order_id)
    else:
        desk.modify(order_id, quantity=20)
    assert hear(ACK, f"150={pending} 39={pending}").state is state
    for _ in range(2):
        order = hear(FILL, f"39={pending}")
        assert (order.state, order.quantity, order.filled_quantity, len(desk.trades)) == (state, 10, 4, 1)
    assert hear(ACK, f"150=I 39={pending} 790=1 14=4 151=6").state is state
    assert len(desk.sent) == 2

    order = hear(ACK, f"14=4 {answer}")
    assert (order.state, order.quantity, order.filled_quantity) == (*ending, 4)


@pytest.mark.parametrize("exec_type", ["8", "I", "0"])
def test_a_rejection_that_names_a_modify_gives_the_order_no_terms(exec_type):
    desk, edge = Desk(), Edge()
    desk.modify(order_id := desk.open(price=1500.10), quantity=20)
    desk.apply(replace(edge.one(body(ACK, f"11={order_id}-1 41={order_id} 150={exec_type} 39=8")), line="A"))
    order = desk.order(order_id)
    assert (order.quantity, order.price) == (10, 150_010)
    # An exchange may mean only that the modify is rejected, so the margin stays until it says that of the order.
    assert order.state is (State.MODIFY_PENDING if exec_type == "8" else State.REJECTED)
