"""Manages the stop legs of cover orders.

The quantity to protect is written on the leg in the commit that books each fill of the entry. A leg that ends with some
left hands it to a new leg in the same commit. So an unfinished order always records it, where any new owner of the
account finds it, and `steer` updates the order at the exchange to match.
"""

from msgspec.structs import replace

from common.clock import SECOND_US, ist_date
from marketdata.venues import Phase
from orders.model import pricing, varieties
from orders.model.commands import AUTOMATIC, Pricing
from orders.model.records import Order
from orders.model.states import FINAL, Event, State
from risk.vocabulary import BUY
from rms.engine import checks, displacement
from rms.engine.cancelling import BLOCKED_STOP, COVER_CLOSED, cancel
from rms.engine.engine_state import EngineState
from rms.engine.routing import Lane, Router, pause_us

CHASE_EVERY_US = SECOND_US


class CoverOrders:
    def __init__(self, state: EngineState, router: Router) -> None:
        self._state = state
        self._router = router

    def follow_entry(self, entry: Order, before: Order) -> None:
        filled, leg = entry.filled_quantity - before.filled_quantity, self._live_leg(entry)
        if leg is None:
            if filled:
                self._add_leg(entry, filled, 0 if entry.cancel_reason == COVER_CLOSED else entry.stop)
        elif filled or entry.stop != before.stop:
            if leg.stop and entry.stop != before.stop:
                leg.stop = entry.stop
            self._resize(leg, filled)

    def follow_leg(self, leg: Order, before: Order) -> None:
        if before.state is State.NOT_PLACED or not before.is_protecting:
            # A new leg took over when the exchange denied having this one.
            if (filled := leg.filled_quantity - before.filled_quantity) and (successor := self._live_leg(leg)):
                self._resize(successor, -filled)
            return
        if leg.state not in FINAL:
            self._state.pending_follow_up[leg.order_id] = leg
        elif before.state not in FINAL and leg.code != "EXPIRED":
            self._close_entry_if_leaving(leg)
            if (left := leg.total_quantity - max(leg.filled_quantity, leg.exchange_filled)) > 0:
                pause = 0 if leg.state is State.COMPLETE else pause_us(leg.leg)
                self._add_leg(leg, left, leg.stop if leg.is_waiting else 0, pause)
                if leg.state is State.CANCELLED and not leg.is_waiting:
                    self._clear_the_way(leg)

    def steer(self, leg: Order, *, may_modify: bool) -> bool:
        """Sends, modifies or cancels the leg to match its target. Returns whether to check it again on a later tick."""
        state, filled = self._state, max(leg.filled_quantity, leg.exchange_filled)
        self._close_entry_if_leaving(leg)
        if leg.total_quantity <= filled < leg.quantity:
            cancel(state, self._router, leg, COVER_CLOSED)
        elif leg.state is State.VALIDATED:
            self._send(leg, Event.ROUTED)
        elif leg.state is State.OPEN and filled >= leg.quantity:
            # It has filled, and only its trades are awaited. The unprotected rest needs a new leg now.
            if (left := leg.total_quantity - filled) > 0:
                self._resize(leg, -left)
                self._add_leg(leg, left, 0)
        elif leg.state is State.OPEN:
            wanted = self._wanted(leg)
            is_due = wanted.quantity != leg.quantity or (leg.is_waiting and wanted.trigger != leg.trigger)
            if not (is_due or leg.is_waiting) and state.now_us >= leg.requested_us + CHASE_EVERY_US:
                is_due = wanted.price != leg.price and leg.is_left_behind(state.prices[leg.token])
            if is_due and may_modify and state.phases.get(leg.exchange) is Phase.OPEN:
                self._router.modify(leg, wanted, state.now_us, Lane.EXIT)
            return is_due or not leg.is_waiting
        return True

    def _add_leg(self, parent: Order, quantity: int, stop: int, pause: int = 0) -> None:
        """Places a new stop leg. It only closes a position, so it needs no checks."""
        state = self._state
        leg = state.child_order(parent)
        if parent.is_cover_entry:
            leg.side = varieties.opposite(parent.side)
        leg.quantity = leg.total_quantity = quantity
        leg.stop, leg.is_waiting, leg.reduce_only = stop, stop > 0, True
        leg.requested_us += pause
        self._take_terms(leg)
        state.register_order(state.accounts[leg.client_id], leg)
        state.pending_follow_up[leg.order_id] = leg
        if not self._send(leg, Event.PLACED):
            message = "It will go to the exchange as soon as the exchange can take it."
            state.record(leg, Event.PLACED, State.VALIDATED, "STOP_WAITING", message)

    def _send(self, leg: Order, event: Event) -> bool:
        """Sends a stop leg if it can go now, and returns whether it went. It can wait until the close."""
        state, phase = self._state, self._state.phases.get(leg.exchange)
        if phase is Phase.CLOSED or ist_date(leg.placed_us) < ist_date(state.market_us):
            if leg.state is State.VALIDATED:
                state.record(leg, Event.ENDED, State.CANCELLED, "EXPIRED", "Expired at the close.")
            return False
        line = self._router.line_for(leg.exchange, Lane.EXIT)
        if line is None or phase is not Phase.OPEN or state.now_us < leg.requested_us:
            return False
        self._take_terms(leg)
        leg.requested_us = state.now_us
        self._router.send(leg, event, State.SENT, line)
        return True

    def _take_terms(self, leg: Order) -> None:
        wanted = self._wanted(leg)
        leg.quantity, leg.trigger, leg.is_waiting = wanted.quantity, wanted.trigger, wanted.trigger > 0
        leg.price, leg.worst_price, leg.protection_bp = wanted.price, wanted.worst_price, wanted.protection_bp

    def _wanted(self, leg: Order) -> Order:
        """Returns the leg as it should be: a protected market order from the stop, or from a last price beyond it."""
        params = self._state.params[leg.exchange, leg.symbol]
        quote = checks.quote_for(self._state, params, is_exit=True)
        wanted = replace(leg, quantity=leg.total_quantity, trigger=leg.stop if leg.is_waiting else 0)
        if wanted.trigger and quote is not None and quote.upper_band:
            wanted.trigger = min(max(wanted.trigger, quote.lower_band), quote.upper_band)
        known = [price for price in (wanted.trigger, quote and quote.last_price) if price] or [leg.trigger or leg.price]
        at = varieties.quote_at(leg.token, max(known) if leg.side is BUY else min(known), quote)
        priced = pricing.price(params.contract, leg.side, Pricing(protection_bp=AUTOMATIC), at)
        wanted.price, wanted.worst_price, wanted.protection_bp = priced
        return wanted

    def _resize(self, leg: Order, change: int) -> None:
        leg.total_quantity += change
        self._state.record(leg, Event.STOP_CHANGED, leg.state, leg.code, leg.message)
        self._state.pending_follow_up[leg.order_id] = leg

    def _close_entry_if_leaving(self, leg: Order) -> None:
        """Cancels the rest of the entry once the stop is hit or the client exits, so it cannot reopen the position."""
        entry = self._state.accounts[leg.client_id].orders.get(leg.parent_id)
        if entry is not None and entry.cancel_reason != COVER_CLOSED and not (leg.stop and leg.is_waiting):
            cancel(self._state, self._router, entry, COVER_CLOSED)

    def _clear_the_way(self, leg: Order) -> None:
        """Cancels the client's orders that cross the leg, or the exchange would cancel each new leg as a self-trade."""
        for other in displacement.crossing(self._state.accounts[leg.client_id], leg):
            cancel(self._state, self._router, other, BLOCKED_STOP)

    def _live_leg(self, order: Order) -> Order | None:
        entry_id, reduce_only_orders = (
            order.parent_id or order.order_id,
            self._state.accounts[order.client_id].reduce_only_orders.values(),
        )
        live = (
            leg
            for leg in reduce_only_orders
            if leg.parent_id == entry_id and leg.is_protecting and leg.state not in FINAL
        )
        return next((leg for leg in live if leg.exchange_filled < leg.quantity), None)
