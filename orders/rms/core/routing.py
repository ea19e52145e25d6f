"""Gets each request onto a line, once, and keeps asking about those that go unanswered.

Silence is never a reason to send again: the exchange may have the first copy.
"""

from collections import defaultdict, deque
from dataclasses import dataclass
from enum import IntEnum

from common.clock import SECOND_US
from orders.commands import Instruction, LineStatus, Verb
from orders.records import Order
from orders.rms.core.books import Books
from orders.states import CHANGE_PENDING, UNACKNOWLEDGED, Event, State

ANSWER_TIMEOUT_US = 2 * SECOND_US


class Lane(IntEnum):
    """In the order served."""

    CANCEL = 0
    EXIT = 1
    MODIFY = 2
    NEW = 3


DEADLINES_S = {Lane.CANCEL: 10, Lane.EXIT: 5, Lane.MODIFY: 3, Lane.NEW: 2}
_LANE_OF = {State.CANCEL_PENDING: Lane.CANCEL, State.MODIFY_PENDING: Lane.MODIFY, State.VALIDATED: Lane.NEW}
_VERB_OF = {State.SENT: Verb.NEW, State.MODIFY_PENDING: Verb.REPLACE, State.CANCEL_PENDING: Verb.CANCEL}


@dataclass(slots=True)
class Line:
    name: str
    venues: tuple[str, ...] = ()
    is_level: bool = False
    max_in_flight: int = 0
    in_flight: int = 0


@dataclass(slots=True)
class Awaited:
    order: Order
    line: Line
    ask_at_us: int


# One venue's waiting orders and their request numbers, by lane. An overtaken request stays until it is reached.
Lanes = tuple[deque[tuple[Order, int]], ...]


class Router:
    def __init__(self, books: Books) -> None:
        self._books = books
        self._lines: dict[str, Line] = {}
        self._queues: defaultdict[str, Lanes] = defaultdict(lambda: tuple(deque() for _ in Lane))
        self._awaited: dict[int, Awaited] = {}

    def submit(self, order: Order, event: Event, state: State, lane: Lane, code: str = "", message: str = "") -> None:
        """Record a new request in `state`, sent at once if nothing is ahead of it and a line has room."""
        self.settle(order)
        lanes = self._queues[order.exchange]
        line = None if any(lanes[: lane + 1]) or self._is_late(order, lane) else self._free_line(order.exchange)
        if line is None:
            order.line = ""
            self._books.record(order, event, state, code, message)
            lanes[lane].append((order, order.request))
        else:
            self._send(order, event, state, line, code, message)

    def cancel(self, order: Order, event: Event = Event.CANCEL_ASKED, code: str = "", message: str = "") -> None:
        order.request += 1
        order.requested_us, order.cancel_wanted = self._books.now_us, False
        self.submit(order, event, State.CANCEL_PENDING, Lane.CANCEL, code, message)

    def settle(self, order: Order) -> None:
        """Its outstanding request has been answered."""
        awaited = self._awaited.pop(order.order_id, None)
        if awaited is not None:
            awaited.line.in_flight -= 1

    def ask_soon(self, order: Order) -> None:
        if awaited := self._awaited.get(order.order_id):
            awaited.ask_at_us = 0

    def resume(self, order: Order) -> None:
        """Take up an order as the last owner left it, not knowing whether its request reached the exchange."""
        if order.state is State.VALIDATED or (order.state in CHANGE_PENDING and not order.line):
            lane = _LANE_OF[order.state]
            self._queues[order.exchange][lane].append((order, order.request))
        elif order.state in UNACKNOWLEDGED or order.state in CHANGE_PENDING:
            self._await(order, self._line(order.line), ask_at_us=0)

    def update_line(self, status: LineStatus) -> None:
        line = self._line(status.name)
        line.venues, line.is_level, line.max_in_flight = status.venues, status.is_level, status.max_in_flight
        for awaited in self._awaited.values():
            if awaited.line is line:
                awaited.ask_at_us = 0

    def reachable_venues(self) -> set[str]:
        return {venue for line in self._lines.values() if line.is_level for venue in line.venues}

    def lose_lines(self) -> None:
        for line in self._lines.values():
            line.is_level = False

    def drain(self) -> None:
        """Send what has been waiting, as far as there is room, and give up what has waited too long."""
        for venue, lanes in self._queues.items():
            for lane, waiting in zip(Lane, lanes, strict=True):
                while waiting:
                    order, request = waiting[0]
                    if order.request != request or order.state not in _LANE_OF:
                        waiting.popleft()
                    elif self._is_late(order, lane):
                        self._give_up(waiting.popleft()[0], lane)
                    elif line := self._free_line(venue):
                        self._send(waiting.popleft()[0], Event.ROUTED, order.state, line, order.code, order.message)
                    else:
                        break

    def chase(self) -> None:
        """Ask about each request whose answer is overdue."""
        books = self._books
        for awaited in self._awaited.values():
            order = awaited.order
            if books.now_us < awaited.ask_at_us:
                continue
            if order.state is State.SENT and books.now_us >= order.requested_us + ANSWER_TIMEOUT_US:
                message = "With the exchange, awaiting its confirmation. Do not place it again."
                books.record(order, Event.UNANSWERED, State.UNKNOWN, "AWAITING_EXCHANGE", message)
            # On the request's own line the question cannot overtake it, so "no such order" is proof.
            if awaited.line.is_level:
                self._instruct(Verb.ASK, order, awaited.line)
                awaited.ask_at_us = books.now_us + ANSWER_TIMEOUT_US

    def _is_late(self, order: Order, lane: Lane) -> bool:
        return self._books.now_us > order.requested_us + DEADLINES_S[lane] * SECOND_US

    def _give_up(self, order: Order, lane: Lane) -> None:
        cause = f"the exchange could not be reached within {DEADLINES_S[lane]} s"
        if order.state is State.VALIDATED:
            state, message = State.REJECTED, f"Not sent: {cause}. The margin is free again."
        else:
            state, message = State.OPEN, f"The {lane.name.lower()} was not sent: {cause}. The order stands as it was."
        self._books.record(order, Event.EXPIRED_IN_QUEUE, state, "NOT_SENT", message)

    def _send(self, order: Order, event: Event, state: State, line: Line, code: str, message: str) -> None:
        order.line = line.name
        self._books.record(order, event, State.SENT if state is State.VALIDATED else state, code, message)
        self._instruct(_VERB_OF[order.state], order, line)
        self._await(order, line, ask_at_us=self._books.now_us + ANSWER_TIMEOUT_US)

    def _await(self, order: Order, line: Line, *, ask_at_us: int) -> None:
        self._awaited[order.order_id] = Awaited(order, line, ask_at_us)
        line.in_flight += 1

    def _instruct(self, verb: Verb, order: Order, line: Line) -> None:
        self._books.batch.instructions.append(
            Instruction(
                verb,
                line.name,
                order.client_id,
                order.order_id,
                order.request,
                order.exchange,
                order.symbol,
                order.token,
                order.side,
                order.validity,
                order.asked_quantity or order.quantity,
                order.asked_price or order.price,
                self._books.market_us,
            )
        )

    def _free_line(self, venue: str) -> Line | None:
        for line in self._lines.values():
            if line.is_level and line.in_flight < line.max_in_flight and venue in line.venues:
                return line
        return None

    def _line(self, name: str) -> Line:
        return self._lines.setdefault(name, Line(name))
