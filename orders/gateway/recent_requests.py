"""Remembers the gateway's latest requests and fills, to supply what FIX lets a report leave out."""

import contextlib
from collections import OrderedDict

from marketdata.venues import price_scale
from orders.gateway import fix, messages
from orders.gateway.fix import Fields, OrdType, Tag
from orders.gateway.messages import Supplied
from orders.model.commands import Fill, Report, ReportType, VenueOrderStatus, VenueRequest

KEPT = 20_000  # of each


class RecentRequests:
    def __init__(self) -> None:
        # By order id, and after an order's first request also by its id and the request's number.
        self._requests: OrderedDict[int | tuple[int, int], VenueRequest] = OrderedDict()
        self._fills: OrderedDict[tuple[int, str | None], Fill] = OrderedDict()  # by order id and ExecID

    def note_request(self, instruction: VenueRequest) -> None:
        requests = self._requests
        requests.setdefault(instruction.order_id, instruction)
        if instruction.request:
            requests.move_to_end(instruction.order_id)
            requests[instruction.order_id, instruction.request] = instruction
        while len(requests) > KEPT:
            requests.popitem(last=False)

    def note_fill(self, order_id: int, fields: Fields, fill: Fill) -> None:
        self._fills[order_id, fields.get(Tag.EXEC_ID)] = fill
        if len(self._fills) > KEPT:
            self._fills.popitem(last=False)

    def amended_fill(self, fields: Fields) -> Fill | None:
        """Returns the fill that a bust or a correction refers to."""
        try:
            return self._fills.get((messages.request_named(fields)[0], fields[Tag.EXEC_REF_ID]))
        except (KeyError, ValueError):
            return None

    def completed(self, fields: Fields, clock_offset_us: int) -> Fields:
        """Returns the message with the missing fields that we know appended. Never raises."""
        if (
            Tag.ACCOUNT in fields
            and Tag.TRANSACT_TIME in fields
            and Tag.PRICE in fields
            and Tag.ORDER_QTY in fields
            and Tag.SECURITY_ID in fields
            and fields.get(Tag.SECURITY_ID_SOURCE) == fix.EXCHANGE_SYMBOL
        ):
            return fields
        supplied: Fields = {}
        with contextlib.suppress(KeyError, ValueError):
            if Tag.TRANSACT_TIME not in fields:
                supplied[Supplied.TIME] = fix.timestamp(messages.sent_us(fields) + clock_offset_us)
        with contextlib.suppress(KeyError, ValueError):
            order_id, request = messages.request_named(fields)
            sent = self._requests.get((order_id, request)) or self._requests[order_id]
            if Tag.ACCOUNT not in fields:
                supplied[Supplied.ACCOUNT] = sent.client_id
            if not messages.token_named(fields) and fields.get(Tag.SYMBOL, sent.symbol) in (sent.symbol, fix.NO_SYMBOL):
                supplied[Supplied.TOKEN] = str(sent.token)
            if sent.request == request and Tag.ORDER_QTY not in fields:
                supplied[Supplied.QUANTITY] = str(sent.quantity)
            if sent.request == request and Tag.PRICE not in fields:
                supplied[Supplied.PRICE] = fix.price_text(sent.price, price_scale(sent.token))
        return fix.extended(fields, supplied)

    def complete_terms(self, fields: Fields, report: Report) -> None:
        """Fills in an accepted modify's trigger and disclosed quantity, if the exchange does not echo them."""
        sent = self._requests.get((report.order_id, report.request))
        if sent is None or report.news is ReportType.REQUEST_REFUSED or report.standing is not VenueOrderStatus.LIVE:
            return
        if sent.trigger and Tag.STOP_PX not in fields and fields.get(Tag.ORD_TYPE) != OrdType.LIMIT:
            report.trigger, report.is_working = sent.trigger, messages.is_working(fields, report)
        if Tag.MAX_FLOOR not in fields:
            report.disclosed = sent.disclosed
