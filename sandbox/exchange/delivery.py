"""Sends the engine's durable outputs to their FIX sessions, applying any active faults."""

from functools import partial
from typing import NamedTuple

from orders.gateway.fix import ExecType, Tag
from sandbox.exchange.config import Session
from sandbox.exchange.core.engine import CancelReject, InstrumentStatus, Output, Report, VenueStatus
from sandbox.exchange.faults import Fault, Faults, Kind, Timer, Timers
from sandbox.exchange.fix import outgoing
from sandbox.exchange.fix.acceptor import Acceptor

Answer = Report | CancelReject


class _Hold(NamedTuple):
    """A delayed report, and the later reports about the same order that wait behind it."""

    fault: Fault
    timer: Timer
    answers: list[Answer]


class Delivery:
    def __init__(self, acceptor: Acceptor, sessions: list[Session], faults: Faults, timers: Timers) -> None:
        self._timers = timers
        self._acceptor = acceptor
        self._faults = faults
        self._holds: dict[int, _Hold] = {}
        self._drop_copies: dict[str, list[Session]] = {}
        for session in sessions:
            if session.drop_copy:
                self._drop_copies.setdefault(session.member, []).append(session)
        self.unacknowledged: set[int] = set()  # orders that the exchange pretends never to have received
        self.is_paused = False
        self.waiting: list[Output] = []  # while it is paused

    def deliver(self, outputs: list[Output]) -> None:
        if self.is_paused:
            self.waiting += outputs
        else:
            self._deliver(outputs)

    def send_waiting(self) -> None:
        outputs, self.waiting = self.waiting, []
        self._deliver(outputs)

    def _deliver(self, outputs: list[Output]) -> None:
        for output in outputs:
            if isinstance(output, VenueStatus | InstrumentStatus):
                self._acceptor.broadcast(outgoing.status(output))
            elif self._faults.active or self._holds or self.unacknowledged:
                self._deliver_faultily(output)
            else:
                self._send(output)

    def resend(self, answers: list[Answer]) -> None:
        """Resends, marked PossResend, the reports that a crash may have kept from being sent."""
        for answer in answers:
            self._send(answer, header={Tag.POSS_RESEND: "Y"})

    def held(self) -> list[Answer]:
        waiting = [output for output in self.waiting if isinstance(output, Answer)]
        return [*(answer for hold in self._holds.values() for answer in hold.answers), *waiting]

    def release_all(self, kind: Kind | None = None) -> None:
        for order_id, hold in list(self._holds.items()):
            if kind in (None, hold.fault.kind):
                self._release(order_id)

    def forget(self) -> None:
        for hold in self._holds.values():
            hold.timer.cancel()
        self._holds.clear()
        self.waiting.clear()

    def _send(self, answer: Answer, *, header: dict[str, str] | None = None) -> None:
        self._send_to_member(answer, header)
        if self._drop_copies:
            self._send_copies(answer, header)

    def _send_to_member(self, answer: Answer, header: dict[str, str] | None = None) -> None:
        if isinstance(answer, Report):
            self._acceptor.send(answer.session, outgoing.execution_report(answer, header))
        else:
            self._acceptor.send(answer.request.session, outgoing.cancel_reject(answer, header))

    def _send_copies(self, answer: Answer, header: dict[str, str] | None = None) -> None:
        if isinstance(answer, Report) and answer.exec_type != ExecType.ORDER_STATUS:
            for session in self._drop_copies.get(answer.order.request.member, ()):
                if answer.trade_number or not session.fills_only:
                    self._acceptor.send(session.comp_id, outgoing.execution_report(answer, header, copy=True))

    def _deliver_faultily(self, answer: Answer) -> None:
        order_id = 0 if answer.order is None else answer.order.id
        if not isinstance(answer, Report) or answer.exec_type == ExecType.ORDER_STATUS:
            self._send_in_turn(order_id, answer)
            return

        strikes = partial(self._faults.strikes, client=answer.order.request.client, session=answer.session)
        is_fill, hold = answer.exec_type == ExecType.TRADE, self._holds.get(order_id)
        if answer.exec_type != ExecType.NEW:
            self.unacknowledged.discard(order_id)
        if is_fill and strikes(Kind.FILL_ONLY_IN_TRADE_FILE):
            return
        withheld = order_id in self.unacknowledged or (is_fill and strikes(Kind.FILL_ONLY_IN_DROP_COPY))
        if withheld or strikes(Kind.LOSE_REPORT):
            self._send_copies(answer)
        elif hold is not None and hold.fault.kind is not Kind.SLOW_ACK:
            self._send(answer)
            self._release(order_id)
        elif hold is None and (fault := next(filter(None, map(strikes, _delays(answer))), None)):
            timer = self._timers.call_later(fault.seconds, self._release, order_id)
            self._holds[order_id] = _Hold(fault, timer, [answer])
        else:
            self._send_in_turn(order_id, answer)
            if strikes(Kind.DUPLICATE_REPORT):
                self._send_in_turn(order_id, answer)

    def _send_in_turn(self, order_id: int, answer: Answer) -> None:
        if order_id in self._holds:
            self._holds[order_id].answers.append(answer)
        else:
            self._send(answer)

    def _release(self, order_id: int) -> None:
        hold = self._holds.pop(order_id)
        hold.timer.cancel()
        for answer in hold.answers:
            self._send(answer)


def _delays(report: Report) -> tuple[Kind, ...]:
    """The faults that can hold a report back."""
    if report.exec_type == ExecType.NEW:
        return Kind.SLOW_ACK, Kind.FILL_BEFORE_ACK, Kind.REORDER_REPORTS
    if report.exec_type == ExecType.REJECTED or report.previous_id:
        return Kind.SLOW_ACK, Kind.REORDER_REPORTS
    return (Kind.REORDER_REPORTS,)
