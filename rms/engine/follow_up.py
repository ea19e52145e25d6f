"""Follows up placed orders: an iceberg's next leg, a cover order's stop leg, and expiry by time to live."""

import heapq
from itertools import islice

from common.clock import SECOND_US
from orders.model.records import Order, Validity, Variety
from orders.model.states import FINAL, State
from rms.engine.cancelling import OWN_REASONS, TTL_EXPIRED, cancel
from rms.engine.cover_orders import CoverOrders
from rms.engine.engine_state import EngineState
from rms.engine.placing import OrderPlacer
from rms.engine.routing import Router, pause_us

_FAILURES = ("MODIFY_FAILED", "CANCEL_FAILED", "NOT_SENT")
# What is left over waits for the next tick, so that a gap in the market cannot hold up orders.
ORDERS_PER_TICK = 500


class FollowUp:
    def __init__(self, state: EngineState, router: Router, placing: OrderPlacer) -> None:
        self._state = state
        self._router = router
        self._placing = placing
        self._covers = CoverOrders(state, router)
        self._waiting: dict[int, Order] = {}  # looked at in turn, tick after tick
        self._expiries: list[tuple[int, int, str]] = []  # a heap of market time, order and client

    def follow(self, order: Order, before: Order) -> None:
        """Reacts to a report on a cover order or an iceberg. Call it at once, so that both are in one commit."""
        if order.is_cover_entry:
            self._covers.follow_entry(order, before)
        elif order.variety is Variety.COVER:
            self._covers.follow_leg(order, before)
        elif order.state is State.COMPLETE and before.state not in FINAL and order.has_next_leg:
            self._placing.next_leg(order)

    def tick(self) -> None:
        state, expiries = self._state, self._expiries
        for _ in range(ORDERS_PER_TICK):
            if not expiries or expiries[0][0] > state.market_us:
                break
            _, order_id, client_id = heapq.heappop(expiries)
            order = state.accounts[client_id].orders.get(order_id)
            if order is not None and order.validity is Validity.TTL:
                cancel(state, self._router, order, TTL_EXPIRED)
        for order_id in list(islice(self._waiting, ORDERS_PER_TICK)):
            state.pending_follow_up[order_id] = self._waiting.pop(order_id)

    def attend(self) -> None:
        """Processes the orders that are pending follow-up."""
        state = self._state
        while state.pending_follow_up:
            pending_follow_up, state.pending_follow_up = state.pending_follow_up, {}
            for order in pending_follow_up.values():
                if order.state not in FINAL and self._attend_to(order):
                    self._waiting[order.order_id] = order
                else:
                    self._waiting.pop(order.order_id, None)

    def _attend_to(self, order: Order) -> bool:
        """Takes the order's next step. Returns whether to check it again on a later tick."""
        failures = max(1, order.request - order.exchange_request) if order.code in _FAILURES else 0
        may_ask = not failures or self._state.now_us >= order.requested_us + pause_us(failures)
        if order.cancel_reason in OWN_REASONS:
            if order.state is State.OPEN and order.exchange_filled < order.quantity and may_ask:
                self._router.cancel(order)
            return True
        if order.ttl_minutes:
            ends_us = order.placed_us + order.ttl_minutes * 60 * SECOND_US
            heapq.heappush(self._expiries, (ends_us, order.order_id, order.client_id))
        return order.is_protecting and self._covers.steer(order, may_modify=may_ask)
