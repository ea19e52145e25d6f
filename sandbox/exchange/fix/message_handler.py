"""Handles the members' FIX messages, in the order they arrived."""

from collections.abc import Callable
from copy import copy

from common.buckets import TokenBucket
from common.clock import SECOND_US
from marketdata.venues import VENUES
from orders.gateway import fix
from orders.gateway.fix import CxlRejReason, ExecType, Fields, MsgType, OrdStatus, Tag
from sandbox.exchange.config import Session
from sandbox.exchange.core.engine import CancelReject, Report
from sandbox.exchange.core.inputs import Cancel, FillOrder, NewOrder, Replace
from sandbox.exchange.core.orders import UNKNOWN_ORDER
from sandbox.exchange.core.state import WHOLE_MARKET, Order, OrderTerms, Request, Stage
from sandbox.exchange.delivery import Delivery
from sandbox.exchange.faults import Fault, Faults, Kind, Timers
from sandbox.exchange.fix import incoming, order_tags, outgoing
from sandbox.exchange.fix.acceptor import LOGGED_ON, Acceptor
from sandbox.exchange.sequencer import Sequencer

# BusinessRejectReason
_OTHER, _UNKNOWN_SECURITY, _UNSUPPORTED = 0, 2, 3
# MassStatusReqType
_ONE_SECURITY, _ALL_ORDERS = "1", "7"
_UNDISCLOSED_SIDE = "7"
_ORDER_MESSAGES = (MsgType.NEW_ORDER, MsgType.REPLACE, MsgType.CANCEL)


class MessageHandler:
    def __init__(
        self,
        sessions: list[Session],
        acceptor: Acceptor,
        sequencer: Sequencer,
        delivery: Delivery,
        faults: Faults,
        want_liquidity: Callable[[int], None],
        timers: Timers,
    ) -> None:
        self._timers = timers
        self._members = {session.comp_id: session.member for session in sessions}
        self._acceptor = acceptor
        self._sequencer = sequencer
        self._state = sequencer.state
        self._delivery = delivery
        self._faults = faults
        self._want_liquidity = want_liquidity
        self._throttles = {each.comp_id: TokenBucket(each.throttle_per_s, each.throttle_per_s) for each in sessions}
        self._denials: dict[int, float] = {}  # order id: how long after being denied it fills
        self._late_fills: dict[int, float] = {}  # order id: when

    def handle(self, session: Session, text: str) -> None:
        if text == LOGGED_ON:
            self._on_logon(session)
            return
        fields = fix.decode(text)
        msg_type = fields[Tag.MSG_TYPE]
        if problem := incoming.unreadable(text, fields):
            self._reject(session, incoming.header(text), _OTHER, problem)
        elif msg_type in _ORDER_MESSAGES:
            self._order_request(session, fields)
        elif msg_type == MsgType.ORDER_STATUS_REQUEST:
            self._order_status(session, fields)
        elif msg_type == MsgType.MASS_STATUS_REQUEST:
            self._mass_status(session, fields)
        elif msg_type == MsgType.TRADING_SESSION_STATUS_REQUEST:
            self._session_status(session, fields)
        elif msg_type == MsgType.SECURITY_STATUS_REQUEST:
            self._security_status(session, fields)
        elif msg_type == MsgType.USER_REQUEST and fields[Tag.USER_REQUEST_TYPE] == fix.USER_STATUS_WANTED:
            self._user_status(session, fields)
        elif msg_type != MsgType.BUSINESS_REJECT:
            self._reject(session, fields, _UNSUPPORTED, "The exchange does not take this type of message.")

    def _on_logon(self, session: Session) -> None:
        halted = [self._state.instruments[token] for token in self._state.halts if token != WHOLE_MARKET]
        halts = [outgoing.status(self._sequencer.engine.instrument_status(instrument)) for instrument in halted]
        self._answer(session, self._venue_statuses(VENUES) + halts)

    def _order_request(self, session: Session, fields: Fields) -> None:
        refusal = ""
        if session.drop_copy:
            refusal = "A drop-copy session cannot trade."
        elif not self._throttles[session.comp_id].allows(int(self._timers.time() * SECOND_US)):
            refusal = f"The exchange takes at most {session.throttle_per_s} requests a second on this line."
        given = incoming.order_input(session, fields, refusal or order_tags.problem(session, fields))
        self._want_liquidity(given.request.token)
        if not (self._faults.active or self._delivery.unacknowledged) or given.refusal:
            self._sequencer.submit(given)
        elif isinstance(given, NewOrder):
            self._place_faultily(given)
        else:
            self._change_faultily(given)

    def _strikes(self, kind: Kind, request: Request) -> Fault | None:
        return self._faults.strikes(kind, client=request.client, session=request.session)

    def _place_faultily(self, new: NewOrder) -> None:
        if fault := self._strikes(Kind.REJECT_ORDER, new.request):
            new = NewOrder(new.request, new.terms, fault.text)
        self._sequencer.submit(new)
        order = self._state.find_order(new.request.member, new.request.cl_ord_id)
        if order and order.leaves and (fault := self._strikes(Kind.UNKNOWN_THEN_FILL, new.request)):
            self._delivery.unacknowledged.add(order.id)
            self._denials[order.id] = fault.seconds

    def _change_faultily(self, change: Replace | Cancel) -> None:
        order = self._state.find_order(change.request.member, change.original)
        if order is not None and self._denies(order):
            replacing, reason = isinstance(change, Replace), CxlRejReason.UNKNOWN_ORDER
            reject = CancelReject(
                self._state.seq, change.request, change.original, None, replacing, reason, UNKNOWN_ORDER
            )
            self._sequencer.engine.outputs.append(reject)
            return
        cancelling = isinstance(change, Cancel)
        if order and cancelling and self._can_fill(order) and self._strikes(Kind.FILL_BEATS_CANCEL, change.request):
            self._fill(order)
        self._sequencer.submit(change)

    def _denies(self, order: Order) -> bool:
        if order.id in self._denials:
            self._late_fills[order.id] = self._timers.time() + self._denials.pop(order.id)
        return order.id in self._delivery.unacknowledged

    def fill_denied_orders(self) -> None:
        for order_id, due in list(self._late_fills.items()):
            if due <= self._timers.time():
                del self._late_fills[order_id]
                self._delivery.unacknowledged.discard(order_id)
                order = self._state.today.by_id.get(order_id)
                if order is not None and self._can_fill(order):
                    self._fill(order)

    def _can_fill(self, order: Order) -> bool:
        state = self._state
        is_in_book = order.leaves > 0 and not (order.waiting or order.terms.auction)
        return is_in_book and state.stage(state.instruments[order.request.token]) is Stage.OPEN

    def _fill(self, order: Order) -> None:
        self._sequencer.submit(FillOrder(order.id, order.leaves, order.terms.price))

    def _order_status(self, session: Session, fields: Fields) -> None:
        request = incoming.request(session, fields)
        order = self._state.find_order(session.member, request.cl_ord_id)
        if order is None or self._denies(order):
            order = _no_order(request, fix.UNKNOWN_ORDER, UNKNOWN_ORDER)
        self._report_status(session, order, {Tag.ORD_STATUS_REQ_ID: fields.get(Tag.ORD_STATUS_REQ_ID, "")})

    def _mass_status(self, session: Session, fields: Fields) -> None:
        scope, asked = (
            fields[Tag.MASS_STATUS_REQ_TYPE],
            incoming.request(session, {Tag.SIDE: _UNDISCLOSED_SIDE} | fields),
        )
        if scope not in (_ONE_SECURITY, _ALL_ORDERS):
            self._reject(session, fields, _OTHER, "MassStatusReqType must be 1 (one security) or 7 (all orders).")
            return
        orders = [
            order
            for order in self._state.today.by_id.values()
            if order.request.member == session.member
            and asked.client in ("", order.request.client)
            and (scope == _ALL_ORDERS or order.request.token == asked.token)
            and not self._denies(order)
        ]
        echo = {Tag.MASS_STATUS_REQ_ID: fields[Tag.MASS_STATUS_REQ_ID], Tag.TOT_NUM_REPORTS: str(len(orders))}
        orders = orders or [_no_order(asked, fix.UNKNOWN_ORDER, "No order matches the request.")]
        for order in orders:
            self._report_status(session, order, echo | {Tag.LAST_RPT_REQUESTED: "Y" if order is orders[-1] else "N"})

    def _report_status(self, session: Session, order: Order, extra: Fields) -> None:
        """Queues an order status report behind earlier outputs, so that it is sent only once those are durable."""
        state = self._state
        day = state.day if order.id not in state.yesterday.by_id else state.previous_day
        report = Report(state.seq, state.time_us, day, session.comp_id, 0, ExecType.ORDER_STATUS, copy(order))
        report.extra = extra
        self._sequencer.engine.outputs.append(report)

    def _session_status(self, session: Session, fields: Fields) -> None:
        venue = fields.get(Tag.TRADING_SESSION_ID)
        if venue is None or venue in VENUES:
            venues = VENUES if venue is None else (venue,)
            self._answer(session, self._venue_statuses(venues, fields[Tag.TRAD_SES_REQ_ID]))
        else:
            self._reject(session, fields, _OTHER, f"TradingSessionID must be one of {', '.join(VENUES)}.")

    def _venue_statuses(self, venues: tuple[str, ...], request_id: str = "") -> list[str]:
        return [outgoing.status(self._sequencer.engine.venue_status(venue), request_id) for venue in venues]

    def _security_status(self, session: Session, fields: Fields) -> None:
        instrument = self._state.instruments.get(incoming.token(fields))
        if instrument is None or instrument.venue not in VENUES:
            self._reject(session, fields, _UNKNOWN_SECURITY, "The exchange does not trade this instrument.")
        else:
            notice = self._sequencer.engine.instrument_status(instrument)
            self._answer(session, [outgoing.status(notice, fields[Tag.SECURITY_STATUS_REQ_ID])])

    def _user_status(self, session: Session, fields: Fields) -> None:
        other, status = fields[Tag.USERNAME], fix.USER_NOT_RECOGNISED
        if self._members.get(other) == session.member:
            status = fix.NOT_LOGGED_IN if self._acceptor.is_quiet(other) else fix.LOGGED_IN
        answer = {Tag.USER_REQUEST_ID: fields[Tag.USER_REQUEST_ID], Tag.USERNAME: other, Tag.USER_STATUS: status}
        self._answer(session, [fix.encode(MsgType.USER_RESPONSE, answer)])

    def _reject(self, session: Session, fields: Fields, reason: int, text: str) -> None:
        self._answer(session, [outgoing.business_reject(fields, reason, text)])

    def _answer(self, session: Session, messages: list[str]) -> None:
        self._sequencer.commit()
        for message in messages:
            self._acceptor.send(session.comp_id, message)


def in_placing_order(messages: list[tuple[Session, str]]) -> list[tuple[Session, str]] | None:
    """Sorts requests by client and order, whichever line was quicker. Returns None if any is not an order's."""
    decoded = [fix.decode(text) if text else {} for _, text in messages]
    if not all(fields.get(Tag.MSG_TYPE) in _ORDER_MESSAGES for fields in decoded):
        return None
    keys = [(fields.get(Tag.ACCOUNT, ""), fields.get(Tag.CL_ORD_ID, "").partition("-")[0]) for fields in decoded]
    return [messages[place] for place in sorted(range(len(messages)), key=keys.__getitem__)]


def _no_order(request: Request, reason: str, text: str) -> Order:
    terms = OrderTerms(order_type="", quantity=0)
    return Order(
        0, request, terms, request.session, request.cl_ord_id, 0, OrdStatus.REJECTED, text=text, reject_reason=reason
    )
