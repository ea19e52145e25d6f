"""Updates orders from the exchange's records, while the broker is halted after a restore.

Any request may have been lost, so the exchange's quantity and price are believed. The client, instrument and side must
still match. A fill places no next leg or stop, because that may be at the exchange already.
"""

from msgspec.structs import replace

from orders.model.account import Account
from orders.model.commands import Adoption, Done, News, Outcome, Recover, Refused, Report
from orders.model.numbering import date_of, is_id_of, partition_of
from orders.model.records import LINKED, Order, Validity, Variety
from orders.model.states import CHANGE_PENDING, FINAL, UNSENT, Event, State
from risk.terms import products_on
from rms.engine import reports
from rms.engine.books import Books
from rms.engine.cancelling import cancel
from rms.engine.report_checks import denies_the_order, mismatch, was_sent, wrong_contract
from rms.engine.restoring import warn_of_lost_legs, write_off
from rms.engine.routing import Router

# An open order's requests are numbered on from here, above any that were lost.
FIRST_NEW_REQUEST = 1000
LINE = "records"


class Recovery:
    def __init__(self, books: Books, router: Router) -> None:
        self._books = books
        self._router = router

    def take_report(self, order: Order, report: Report) -> str:
        """Applies a report during recovery. Returns why it does not match the order, or an empty string."""
        books = self._books
        if cause := wrong_contract(order, report):
            return cause
        is_lost = not (denies_the_order(report) or was_sent(order))
        has_new_terms = report.quantity > 0 and (is_lost or report.request > order.exchange_request)
        believed = replace(order, request=max(order.request, report.request))
        if is_lost or has_new_terms:
            believed.line = LINE
        if has_new_terms:
            believed.quantity, believed.asked_quantity = report.quantity, 0
        if cause := mismatch(believed, report, books.accounts[order.client_id].trades, books.trading_date):
            return cause

        if is_lost:
            self._resurrect(order, report)
        if report.request > order.request:
            self._drop_request(order)
            order.request = report.request
        filled = order.filled_quantity
        reports.handle(books, self._router, order, report)
        if report.trigger and not order.trigger:  # the exchange's records do not give it
            order.trigger, order.is_waiting = report.trigger, not report.is_working
            books.record(order, Event.CORRECTED, order.state, order.code, order.message)
        if order.variety in LINKED and order.filled_quantity > filled:
            warn_of_lost_legs(books, order)
        return ""

    def recover(self, command: Recover) -> Outcome:
        account = self._books.accounts[command.client_id]
        order, report, adoption = account.orders.get(command.order_id), command.report, command.adoption
        if order is None and report and adoption:
            if cause := self._why_not_adoptable(command, report, adoption):
                return Refused("NOT_ADOPTED", cause)
            order = self._adopt(account, command, report, adoption)
        if order is None:
            return Refused("ORDER_NOT_FOUND", f"{command.client_id} has no order {command.order_id}.")
        if report is None:
            if order.state in UNSENT and not order.is_protecting:
                write_off(self._books, order)
        elif cause := wrong_contract(order, report) or self._follow_record(order, report, command):
            return Refused("ORDER_DIFFERS", f"The exchange's record does not fit order {order.order_id}. {cause}")
        if adoption and adoption.is_to_cancel:
            self._books.origin = adoption.origin
            cancel(self._books, self._router, order)
        elif order.state is State.OPEN:
            self._router.recheck(order)
        return Done(order.order_id)

    def _why_not_adoptable(self, command: Recover, report: Report, adoption: Adoption) -> str:
        books, terms = self._books, self._books.terms.get((adoption.exchange, adoption.symbol))
        if books.day is None or not is_id_of(command.order_id, command.client_id):
            return f"{command.order_id} is not an id that an order of {command.client_id} can have."
        if date_of(command.order_id) > books.day.trading_date:
            return "The broker has not yet heard the trading date from the exchange."
        if terms is None or terms.contract.token != report.token or report.side is None:
            return f"The order is not for {adoption.exchange}:{adoption.symbol}."
        if adoption.product not in products_on(adoption.exchange):
            return f"{adoption.product} is not a product on {adoption.exchange}."
        return ""

    def _adopt(self, account: Account, command: Recover, report: Report, adoption: Adoption) -> Order:
        """Creates an order that only the exchange has. Its margin is held with no check, since it is live already."""
        books, placed_on = self._books, date_of(command.order_id)
        if books.day is None or report.side is None:
            raise ValueError("An order is adopted on a trading date, and with its side.")
        variety = Variety.AMO if placed_on < books.day.trading_date else Variety.REGULAR
        owner = (command.order_id, command.client_id, 0, False, "", variety)
        contract = (adoption.exchange, adoption.symbol, report.token, report.side, adoption.product)
        quantity_and_prices = (report.quantity, report.price, report.price, 0)
        order = Order(*owner, *contract, Validity.DAY, "", books.market_us, *quantity_and_prices)
        order.line, order.requested_us, order.placed_by = LINE, books.now_us, adoption.origin.actor
        order.is_waiting = command.is_waiting
        account.add(order)
        partition = partition_of(order.client_id)
        books.last_ids[partition] = max(books.last_ids[partition], order.order_id)
        books.day = books.batch.day = replace(books.day, open_since=min(books.day.open_since, placed_on))
        origin, books.origin = books.origin, adoption.origin
        books.record(order, Event.RECOVERED, State.SENT, "ADOPTED", "Found at the exchange after a restore.")
        books.origin = origin
        return order

    def _follow_record(self, order: Order, record: Report, command: Recover) -> str:
        """Applies the exchange's record. That has no request number, trigger or times, so the order keeps its own."""
        books, account = self._books, self._books.accounts[order.client_id]
        said = replace(record, line=LINE, request=order.exchange_request, at_us=books.market_us, is_correction=True)
        said.trigger, said.disclosed, said.is_working = order.trigger, order.disclosed, not command.is_waiting
        if not was_sent(order):
            self._resurrect(order, said)
        elif (order.quantity, order.price) != (said.quantity, said.price) and said.quantity >= (
            order.filled_quantity or 1
        ):
            self._drop_request(order)
            order.quantity, order.price, order.worst_price = said.quantity, said.price, said.price
            books.record(order, Event.CORRECTED, order.state, order.code, order.message)

        fills = [replace(said, news=News.FILL, fill=fill) for fill in command.fills]
        for report in [*fills, said]:
            if cause := self.take_report(order, report):
                return cause
        if order.is_protecting and order.total_quantity != order.quantity:
            order.total_quantity = order.quantity
            books.record(order, Event.STOP_CHANGED, order.state, order.code, order.message)
        if order.state is State.OPEN and order.request < FIRST_NEW_REQUEST:
            order.request = FIRST_NEW_REQUEST
            books.record(order, Event.CORRECTED, order.state, order.code, order.message)
        books.batch.adjusted.add(account.client_id)
        return ""

    def _resurrect(self, order: Order, report: Report) -> None:
        """Marks an order as sent, because it went after the backup, perhaps with another quantity or price."""
        order.line = report.line or LINE
        if report.quantity:
            order.quantity, order.price = report.quantity, report.price or order.price
            order.worst_price = max(order.worst_price, order.price)
        if order.state in FINAL:
            # Its client has been told that it is over. `reports` cancels such an order if it is still live.
            order.state = State.NOT_PLACED
        else:
            self._books.record(order, Event.RECOVERED, State.SENT)

    def _drop_request(self, order: Order) -> None:
        """Abandons a pending modify or cancel that the exchange has moved past. A cancel is asked for again."""
        if order.state in CHANGE_PENDING:
            order.cancel_wanted |= order.state is State.CANCEL_PENDING
            self._router.settle(order)
            self._books.record(order, Event.CORRECTED, State.OPEN)
