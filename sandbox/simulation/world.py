"""One seed's story: a spell of trading through crashes and faults, and then calm in which all must come right."""

import itertools
from collections import Counter
from functools import partial
from typing import Any

from common.wire import fix
from common.wire.fix import MsgType, Tag
from orders.commands import Cancel, Done, Recheck, Request
from orders.gateway import messages
from orders.states import FINAL, Event, State
from sandbox.exchange.control.views import member_records
from sandbox.exchange.core.inputs import FillOrder
from sandbox.exchange.faults import LINE_FAULTS, Fault, Kind
from sandbox.simulation import require, tickets
from sandbox.simulation.broker import CLIENTS, Database, Gateway, Rms
from sandbox.simulation.invariants import Invariants
from sandbox.simulation.timeline import Timeline
from sandbox.simulation.venue import DROP_COPY, LINES, MEMBER, Connection, Venue

TRADING_S = 10
TAPS = 45
CALM_S = 5  # in each round of reconciliation
ROUNDS = 6
RETRIES = 4
TTL_S = 60  # the shortest time to live. Few seeds have any, because the calm must outlast it

# The feed's faults are left out: orders do not wait for prices.
ORDER_FAULTS = [kind for kind in Kind if kind not in (Kind.PACKET_LOSS, Kind.FROZEN_FEED)]
_TIMED = (Kind.SLOW_ACK, Kind.REORDER_REPORTS, Kind.FILL_BEFORE_ACK, Kind.UNKNOWN_THEN_FILL, *LINE_FAULTS)


class WatchedVenue(Venue):
    invariants: Invariants

    def receive(self, line: str, connection: Connection, text: str | None) -> None:
        if text is not None and (fields := fix.decode(text))[Tag.MSG_TYPE] == MsgType.NEW_ORDER:
            require(Tag.ACCOUNT in fields and Tag.COMPLIANCE_ID in fields, "An order has no client or no algo id.")
            self.invariants.order_arrives(int(fields[Tag.CL_ORD_ID]))
        super().receive(line, connection, text)


class World:
    def __init__(self, seed: int, rms_kind: type[Rms] = Rms) -> None:
        self.timeline = timeline = Timeline(seed)
        self.database = Database()
        self.venue = WatchedVenue(timeline, seed)
        self.invariants = self.venue.invariants = Invariants(self.database, self.venue)
        self._chance = timeline.chance
        self._new_rms = partial(rms_kind, timeline, self.database, self.invariants.committed)
        self._has_ttl = self._chance.random() < 0.1
        self._numbers = itertools.count(1)
        self._faults: set[Kind] = set()
        self._cancelled: set[int] = set()
        self.rms = self._new_rms()
        self.gateway = Gateway(timeline, self.database, self.venue, 0)

    def play(self) -> Counter[str]:
        """Raises `ViolationError`. Returns how often each event and fault happened, to show what the seed covered."""
        chance, timeline = self._chance, self.timeline
        troubles = [self._crash_rms, self._freeze_rms, self._crash_gateway, self._crash_exchange, self._drop_line]
        for action, count in [(self._tap, TAPS), (self._fill, 14), (self._fault, chance.randint(0, 4))]:
            for _ in range(count):
                timeline.call_at(chance.uniform(0.5, TRADING_S), action)
        for trouble in chance.choices(troubles, k=chance.randint(0, 5)):
            timeline.call_at(chance.uniform(0.5, TRADING_S), trouble)
        timeline.run_until(TRADING_S)
        self.venue.faults.active.clear()

        for round_number in range(1, ROUNDS + 1):
            timeline.run_until(TRADING_S + TTL_S * self._has_ttl + round_number * CALM_S)
            if not self._reconcile() and round_number > 2:
                break
        self.invariants.at_rest(Kind.FILL_ONLY_IN_TRADE_FILE in self._faults)
        self._check_cancels_were_honoured()
        return Counter([*(event.event for event in self.database.events), *self._faults, *self._outcomes()])

    def _outcomes(self) -> list[str]:
        return [each for order in self.database.orders.values() for each in (order.state, order.code)]

    def _tap(self) -> None:
        chance = self._chance
        client_id = chance.choice(CLIENTS)
        own = [order for order in self.database.orders.values() if order.client_id == client_id]
        action = tickets.action(chance, [order for order in own if order.state not in FINAL], with_ttl=self._has_ttl)
        request = Request(client_id, 1, False, f"k{next(self._numbers)}", 3600, self.timeline.now_us, action)
        answers: list[Any] = []
        # The second is a double tap, and the others are retries after silence.
        for wait_s in [0, *([0.01] if chance.random() < 0.2 else []), *range(1, RETRIES + 1)]:
            self.timeline.call_later(wait_s, self._submit, request, answers, wait_s < 1)

    def _submit(self, request: Request, answers: list[Any], is_impatient: bool) -> None:
        def reply(answer: Any) -> None:
            answers.append(answer)
            if isinstance(answer, Done) and answer.order_id:
                self.invariants.replied(request.client_id, request.key, answer.order_id)
                if isinstance(request.action, Cancel):
                    self._cancelled.add(answer.order_id)

        if is_impatient or not answers:
            self.rms.receive(request, reply)

    def _fill(self) -> None:
        if working := [order for order in self.venue.state.today.by_id.values() if order.leaves and not order.waiting]:
            order = self._chance.choice(working)
            self.venue.submit(FillOrder(order.id, self._chance.randint(1, order.leaves), order.terms.price))
            self.venue.commit()

    def _fault(self) -> None:
        kind = self._chance.choice(ORDER_FAULTS)
        fault = Fault(kind, probability=self._chance.choice([0.1, 0.5]))
        if kind in _TIMED:
            fault.seconds = self._chance.choice([0.1, 0.8, 3.0])
        self.venue.faults.switch_on(fault)
        self._faults.add(kind)
        self.invariants.exchange_has_lied |= kind is Kind.UNKNOWN_THEN_FILL

    def _crash_rms(self, frozen_s: float = 0) -> None:
        if self.rms.is_alive:
            self.rms.stop(frozen_s=frozen_s)
            self.timeline.call_later(self._chance.choice([0.05, 0.5, 2.5]), self._restart_rms)

    def _freeze_rms(self) -> None:
        self._crash_rms(frozen_s=self._chance.uniform(0.5, 5))

    def _restart_rms(self) -> None:
        self.rms = self._new_rms()

    def _crash_gateway(self) -> None:
        if self.gateway.is_alive:
            self.gateway.crash()
            self.timeline.call_later(self._chance.choice([0.05, 0.5, 2.5]), self._restart_gateway)

    def _restart_gateway(self) -> None:
        self.gateway = Gateway(self.timeline, self.database, self.venue, next(self._numbers))

    def _crash_exchange(self) -> None:
        self.venue.crash(self._chance.uniform(0.2, 3))

    def _drop_line(self) -> None:
        self.venue.take_down(self._chance.choice([*LINES, DROP_COPY]), self._chance.uniform(0, 8))

    def _reconcile(self) -> bool:
        """What `reconciliation.intraday` sends. Returns whether anything is still to be settled."""
        booked = {(trade.trade_number, trade.side) for trade in self.database.trades}
        missed = [each for each in self.database.copies if (each.trade_number, each.side) not in booked]
        for each in missed:
            report = messages.to_report("drop copy", fix.decode(each.message))
            report.is_correction = True
            self.rms.receive(report, lambda _: None)

        theirs = member_records(self.venue.state, MEMBER, open_only=True).orders
        there = {int(each.cl_ord_id): (each.quantity, each.price, each.filled, each.is_waiting) for each in theirs}
        is_unsettled = bool(missed or self.venue.delivery.unacknowledged)
        for order in self.database.orders.values():
            terms = (order.quantity, order.price, order.exchange_filled, order.is_waiting)
            here = terms if order.state is State.OPEN else None
            if order.state is not State.OPEN and order.state not in FINAL:
                is_unsettled = True
            elif here != there.get(order.order_id):
                self.rms.receive(Recheck(order.client_id, order.order_id), lambda _: None)
                is_unsettled = True
            elif order.state is State.NOT_PLACED:
                self.rms.receive(Recheck(order.client_id, order.order_id), lambda _: None)
        return is_unsettled

    def _check_cancels_were_honoured(self) -> None:
        excuses = (Event.REQUEST_FAILED, Event.EXPIRED_IN_QUEUE)
        told = {event.order_id for event in self.database.events if event.event in excuses}
        for order_id in self._cancelled - told:
            order = self.database.orders[order_id]
            is_leaving = order.is_protecting and not (order.stop or order.is_waiting)
            require(order.state in FINAL or is_leaving, f"The cancel of {order_id} was silently dropped.")
