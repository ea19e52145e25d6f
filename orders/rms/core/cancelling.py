from orders.records import Order
from orders.rms.core.books import Books
from orders.rms.core.routing import Router
from orders.states import FINAL, Event, State


def cancel(books: Books, router: Router, order: Order) -> None:
    """Asking again, or for an order that is over, does nothing."""
    if order.state in (State.VALIDATED, State.AMO_QUEUED):
        books.record(order, Event.CANCEL_ASKED, State.CANCELLED)
    elif order.state is State.OPEN or (order.state is State.MODIFY_PENDING and not order.line):
        router.cancel(order)
    elif order.state not in FINAL and order.state is not State.CANCEL_PENDING and not order.cancel_wanted:
        order.cancel_wanted = True
        message = "It will be cancelled as soon as the exchange answers. Until then it can still fill."
        books.record(order, Event.CANCEL_ASKED, order.state, "CANCEL_WAITING", message)
