"""Queues after-market orders with their margin held, and releases them in order once their venue takes orders."""

from collections import defaultdict, deque
from itertools import chain

from common.buckets import TokenBucket
from common.clock import SECOND_US
from marketdata.venues import Phase
from orders.model.records import Order
from orders.model.states import Event, State
from risk.vocabulary import RiskRejection
from rms.engine import plan_funds
from rms.engine.engine_state import EngineState
from rms.engine.routing import Router
from rms.engine.session_pool import FixSession

# The day's prices and bands come by the feed, a moment after FIX has announced the day.
SETTLING_US = SECOND_US


def outdating_action(state: EngineState, order: Order) -> RiskRejection | None:
    """Returns a rejection if a corporate action has changed the units of the order's price and quantity.

    So does a change of symbol or series, after which the client must place the order again.
    """
    if (symbol := state.params[order.exchange, order.symbol].contract.symbol) != order.symbol:
        return RiskRejection("SYMBOL_CHANGED", f"Cancelled because {order.symbol} is now {symbol}.")
    for action in state.actions:
        if action.outdates(state.params[order.exchange, order.symbol], order.placed_us):
            message = f"Cancelled because its price and quantity were chosen before this: {action.description}."
            return RiskRejection("CORPORATE_ACTION", message)
    return None


def has_had_its_session(state: EngineState, order: Order) -> bool:
    """Returns whether the order's venue has opened since it was placed."""
    open_us = state.open_us(order.exchange)
    return open_us is not None and order.placed_us < open_us <= state.market_us


class AfterMarketQueue:
    def __init__(self, state: EngineState, router: Router, per_s: float) -> None:
        self._state = state
        self._router = router
        self._pace = TokenBucket(per_s, per_s / 10)
        self._waiting: defaultdict[tuple[str, bool], deque[Order]] = defaultdict(deque)
        self._starts_us: dict[tuple[str, bool], int] = {}

    def add(self, order: Order) -> None:
        self._waiting[order.exchange, self._awaits_open(order)].append(order)

    @property
    def is_releasing(self) -> bool:
        return any(self._waiting[key] for key in self._starts_us)

    def follow_phase(self, venue: str, phase: Phase) -> None:
        for awaits_open in (False, True):
            if phase is Phase.OPEN or (phase is Phase.PRE_OPEN and not awaits_open):
                self._starts_us.setdefault((venue, awaits_open), self._state.now_us + SETTLING_US)
            else:
                self._starts_us.pop((venue, awaits_open), None)

    def cancel_renamed(self) -> None:
        """Cancels the orders whose symbol has changed, so that their clients can place them again before the open."""
        state = self._state
        for order in chain(*self._waiting.values()):
            is_renamed = state.params[order.exchange, order.symbol].contract.symbol != order.symbol
            if is_renamed and order.state is State.AMO_QUEUED and (cause := outdating_action(state, order)):
                state.record(order, Event.ENDED, State.CANCELLED, cause.code, cause.message)

    def release(self) -> None:
        if self._state.awaits_rates or self._state.halt:
            return
        now_us = self._state.now_us
        for (venue, awaits_open), starts_us in self._starts_us.items():
            waiting = self._waiting[venue, awaits_open]
            # All go on one FIX session, which keeps them in order at the exchange.
            line = self._router.lines.first(venue, now_us) if waiting and now_us >= starts_us else None
            while line and waiting and self._has_room(line, now_us):
                if (order := waiting.popleft()).state is not State.AMO_QUEUED:
                    continue
                if self._awaits_open(order) and not awaits_open:
                    self.add(order)  # it has been modified
                else:
                    self._pace.take(now_us)
                    self._release(order, line)

    def _awaits_open(self, order: Order) -> bool:
        """Returns whether the order must skip the pre-open, which takes no options, stops or disclosed quantities."""
        contract = self._state.params[order.exchange, order.symbol].contract
        return contract.instrument_type in ("CE", "PE") or order.trigger > 0 or order.disclosed > 0

    def _has_room(self, line: FixSession, now_us: int) -> bool:
        return line.in_flight < line.max_in_flight and line.throttle.has_room(now_us) and self._pace.has_room(now_us)

    def _release(self, order: Order, line: FixSession) -> None:
        state = self._state
        account = state.accounts[order.client_id]
        params = state.params[order.exchange, order.symbol]
        if action := outdating_action(state, order):
            state.record(order, Event.ENDED, State.CANCELLED, action.code, action.message)
            return
        account.set_hold(order, params, 0, 0)
        if rejection := plan_funds.hold(state, account, params, order):
            state.record(order, Event.RELEASED, State.REJECTED, rejection.code, rejection.message)
        else:
            order.requested_us = state.now_us
            self._router.send(order, Event.RELEASED, State.SENT, line)
