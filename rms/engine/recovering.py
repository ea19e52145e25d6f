"""Updates orders from the exchange's records, while the broker is halted after a restore.

Any request may have been lost, so the exchange's quantity and price are believed. The client, instrument and side must
still match. A fill places no next leg or stop, because that may be at the exchange already.
"""

from operator import attrgetter

from msgspec.structs import replace

from orders.model.account import Account
from orders.model.commands import Adoption, Done, Outcome, Recover, Refused, Report, ReportType
from orders.model.numbering import date_of, is_id_of, partition_of
from orders.model.records import LINKED, Order, Source, Validity, Variety
from orders.model.states import CHANGE_PENDING, FINAL, UNSENT, Event, State
from risk.vocabulary import Side, products_on
from rms.engine import reports
from rms.engine.cancelling import cancel
from rms.engine.engine_state import EngineState
from rms.engine.report_checks import is_unknown_order_report, mismatch, was_sent, wrong_contract
from rms.engine.restoring import warn_of_lost_legs, write_off
from rms.engine.routing import Router

# An open order's requests are numbered on from here, above any that were lost.
FIRST_NEW_REQUEST = 1000
LINE = "records"
_terms = attrgetter("quantity", "price", "trigger", "disclosed")


class Recovery:
    def __init__(self, state: EngineState, router: Router) -> None:
        self._state = state
        self._router = router

    def take_report(self, order: Order, report: Report) -> str:
        """Applies a report during recovery. Returns why it does not match the order, or an empty string."""
        state = self._state
        if cause := wrong_contract(order, report):
            return cause
        is_lost = not (is_unknown_order_report(report) or was_sent(order))
        has_new_terms = report.quantity > 0 and (is_lost or report.request > order.exchange_request)
        believed = replace(order, request=max(order.request, report.request))
        if is_lost or has_new_terms:
            believed.line = LINE
        if has_new_terms:
            believed.quantity, believed.asked_quantity = report.quantity, 0
        if cause := mismatch(believed, report, state.accounts[order.client_id].trades, state.trading_date):
            return cause

        if is_lost:
            self._resurrect(order, report)
        if report.request > order.request:
            self._drop_request(order)
            order.request = report.request
        filled = order.filled_quantity
        reports.handle(state, self._router, order, report)
        if order.variety in LINKED and order.filled_quantity > filled:
            warn_of_lost_legs(state, order)
        return ""

    def recover(self, command: Recover) -> Outcome:
        account = self._state.accounts[command.client_id]
        order, report, adoption = account.orders.get(command.order_id), command.report, command.adoption
        if order is None and report and adoption:
            if cause := self._why_not_adoptable(command, report, adoption):
                return Refused("NOT_ADOPTED", cause)
            order = self._adopt(account, command, report, adoption)
        if order is None:
            return Refused("ORDER_NOT_FOUND", f"{command.client_id} has no order {command.order_id}.")
        if report is None:
            if order.state in UNSENT and not order.is_protecting:
                write_off(self._state, order)
        elif cause := wrong_contract(order, report) or self._follow_record(order, report, command):
            return Refused("ORDER_DIFFERS", f"The exchange's record does not fit order {order.order_id}. {cause}")
        if adoption and adoption.is_to_cancel:
            self._state.origin = adoption.origin
            cancel(self._state, self._router, order)
        elif order.state is State.OPEN:
            self._router.recheck(order)
        return Done(order.order_id)

    def _why_not_adoptable(self, command: Recover, report: Report, adoption: Adoption) -> str:
        state, params = self._state, self._state.params.get((adoption.exchange, adoption.symbol))
        if state.day is None or not is_id_of(command.order_id, command.client_id):
            return f"{command.order_id} is not an id that an order of {command.client_id} can have."
        if date_of(command.order_id) > state.day.trading_date:
            return "The broker has not yet heard the trading date from the exchange."
        if params is None or params.contract.token != report.token or report.side is None:
            return f"The order is not for {adoption.exchange}:{adoption.symbol}."
        if adoption.product not in products_on(adoption.exchange):
            return f"{adoption.product} is not a product on {adoption.exchange}."
        return ""

    def _adopt(self, account: Account, command: Recover, report: Report, adoption: Adoption) -> Order:
        """Creates an order that only the exchange has. Its margin is held with no check, since it is live already."""
        state, placed_on = self._state, date_of(command.order_id)
        if state.day is None or report.side is None:
            raise ValueError("An order is adopted on a trading date, and with its side.")
        variety = Variety.AMO if placed_on < state.day.trading_date else Variety.REGULAR
        owner = (command.order_id, command.client_id, 0, False, "", variety)
        contract = (adoption.exchange, adoption.symbol, report.token, report.side, adoption.product)
        quantity_and_prices = (report.quantity, report.price, _worst_price(report, 0), 0)
        order = Order(*owner, *contract, Validity.DAY, "", state.market_us, *quantity_and_prices)
        order.line, order.requested_us, order.placed_by = LINE, state.now_us, adoption.origin.actor
        order.trigger, order.disclosed = report.trigger, report.disclosed
        order.is_waiting, order.source = command.is_waiting, Source.DEALER
        account.add(order)
        partition = partition_of(order.client_id)
        state.last_ids[partition] = max(state.last_ids[partition], order.order_id)
        state.day = state.batch.day = replace(state.day, open_since=min(state.day.open_since, placed_on))
        origin, state.origin = state.origin, adoption.origin
        state.record(order, Event.RECOVERED, State.SENT, "ADOPTED", "Found at the exchange after a restore.")
        state.origin = origin
        return order

    def _follow_record(self, order: Order, record: Report, command: Recover) -> str:
        """Applies the exchange's record. That has no request number or times, so the order keeps its own."""
        state, account = self._state, self._state.accounts[order.client_id]
        said = replace(record, line=LINE, request=order.exchange_request, at_us=state.market_us, is_correction=True)
        said.is_working = not command.is_waiting
        if not was_sent(order):
            self._resurrect(order, said)
        if _terms(order) != _terms(said) and said.quantity >= (order.filled_quantity or 1):
            self._drop_request(order)
            order.quantity, order.price, order.trigger, order.disclosed = _terms(said)
            order.worst_price, order.is_waiting = _worst_price(said, order.worst_price), command.is_waiting
            if order.is_protecting and order.is_waiting:
                order.stop = order.trigger
            state.record(order, Event.CORRECTED, order.state, order.code, order.message)

        fills = [replace(said, news=ReportType.FILL, fill=fill) for fill in command.fills]
        for report in [*fills, said]:
            if cause := self.take_report(order, report):
                return cause
        if order.is_protecting and order.total_quantity != order.quantity:
            order.total_quantity = order.quantity
            state.record(order, Event.STOP_CHANGED, order.state, order.code, order.message)
        if order.state is State.OPEN and order.request < FIRST_NEW_REQUEST:
            order.request = FIRST_NEW_REQUEST
            state.record(order, Event.CORRECTED, order.state, order.code, order.message)
        state.batch.adjusted.add(account.client_id)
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
            self._state.record(order, Event.RECOVERED, State.SENT)

    def _drop_request(self, order: Order) -> None:
        """Abandons a pending modify or cancel that the exchange has moved past. A cancel is asked for again."""
        if order.state in CHANGE_PENDING:
            order.cancel_wanted |= order.state is State.CANCEL_PENDING
            self._router.settle(order)
            self._state.record(order, Event.CORRECTED, State.OPEN)


def _worst_price(record: Report, known: int) -> int:
    """Returns the price to hold margin at. A sale can fill above its limit, so what was `known` of that still holds."""
    return max(record.price, record.trigger, known) if record.side is Side.SELL else record.price
