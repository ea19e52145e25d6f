"""Placing a basket, once. Bought options go first, and nothing else goes unless the exchange has taken them all."""

import asyncio
import re
import time
from typing import Any

from accounts.authentication import Login, caller_of, login_of
from accounts.encryption import digest
from common.database import in_reading_thread
from common.errors import ApiError, InputError, UnavailableError
from common.venues import CASH_VENUES
from common.web import envelope
from common.web.hot import Request, Route
from orders import services
from orders.api import forms
from orders.baskets import services as baskets
from orders.baskets.models import Placement
from orders.commands import Done, Place, Refused
from orders.records import Actor, Order, Validity
from orders.rms.client import OutcomeUnknownError
from orders.states import State
from orders.views import reader
from risk.terms import Side

# For the exchange's answers and for room under the rate limit. The official clients give up after 7 s.
PATIENCE_S = 3
POLL_S = 0.025

_ID = re.compile(r"[0-9]{1,18}")
_STANDING = frozenset((State.OPEN, State.COMPLETE, State.AMO_QUEUED, State.MODIFY_PENDING))
_IN_TRANSIT = frozenset((State.RECEIVED, State.VALIDATED, State.SENT, State.UNKNOWN))


def is_hedge(place: Place) -> bool:
    return place.side is Side.BUY and place.exchange not in CASH_VENUES and place.symbol.endswith(("CE", "PE"))


class _Attempt:
    def __init__(self, request: Request, login: Login, placement: Placement) -> None:
        self._login = login
        self._placement = placement
        self._origin = services.origin(Actor.CLIENT, **caller_of(request)._asdict())
        self._places = [forms.order(item) for item in placement.items]
        self._deadline = time.monotonic() + PATIENCE_S

    async def run(self) -> list[Done | ApiError]:
        numbers = range(len(self._places))
        hedges = {number: await self._send(number) for number in numbers if is_hedge(self._places[number])}
        if not hedges or await self._may_go_on(list(hedges.values())):
            return [hedges[number] if number in hedges else await self._send(number) for number in numbers]
        held_back = InputError("HEDGE_NOT_PLACED", "Not sent, because the exchange has not taken every bought option.")
        return [hedges.get(number, held_back) for number in numbers]

    async def _send(self, number: int) -> Done | ApiError:
        """Never raises: an error for the whole request would hide the orders already placed."""
        key = f"basket:{digest(self._placement.key)[:32]}:{number}"
        try:
            while True:
                request = services.request_of(self._login, self._places[number], key=key, origin=self._origin)
                outcome = await services.send(request)
                if not isinstance(outcome, Refused):
                    return outcome
                if outcome.code != "RATE_LIMITED" or not await self._pause():
                    return services.as_error(outcome)
        except OutcomeUnknownError:
            return _unknown()
        except Exception as error:
            return envelope.as_api_error(error)

    async def _may_go_on(self, hedges: list[Done | ApiError]) -> bool:
        try:
            stand = all([await self._stands(hedge) for hedge in hedges])
            return await in_reading_thread(baskets.settle_hedging, self._placement, hedges_stand=stand)
        except Exception as error:
            raise _unknown() from error

    async def _stands(self, hedge: Done | ApiError) -> bool:
        if isinstance(hedge, ApiError) or any(part.code for part in hedge.parts):
            return False
        ids = [part.order_id for part in hedge.parts] or [hedge.order_id]
        return all([await self._is_taken(order_id) for order_id in ids])

    async def _is_taken(self, order_id: int) -> bool:
        while True:
            events = await reader.history(self._login.client_id, order_id)
            order = max(events, key=lambda event: event.version, default=None)
            if order is None or not _is_undecided(order) or not await self._pause():
                return order is not None and order.state in _STANDING

    async def _pause(self) -> bool:
        if has_time := time.monotonic() < self._deadline:
            await asyncio.sleep(POLL_S)
        return has_time


def _unknown() -> UnavailableError:
    message = "We do not know yet what was placed. Check the order book, or send the basket again with the same key."
    return UnavailableError("OUTCOME_UNKNOWN", message, status=504)


def _is_undecided(order: Order) -> bool:
    """An IOC order is open for a moment before it fills or lapses."""
    return order.state in _IN_TRANSIT or (order.validity is Validity.IOC and order.state is State.OPEN)


async def place_basket(request: Request, basket_id: str) -> list[dict[str, Any]]:
    login = await login_of(request)
    key = forms.key(forms.Form(request.form()), request.header(b"idempotency-key"))
    if not key:
        raise InputError("MISSING_FIELD", "`Idempotency-Key` is required, so that a retry places nothing twice.")
    if not _ID.fullmatch(basket_id):
        raise baskets.not_found()
    placement = await in_reading_thread(baskets.placement_for, login.client_id, int(basket_id), key)
    return [_shown(outcome) for outcome in await _Attempt(request, login, placement).run()]


def _shown(outcome: Done | ApiError) -> dict[str, Any]:
    if isinstance(outcome, Done):
        return {"order_id": str(outcome.order_id)}
    return {"error": {name: getattr(outcome, name) for name in ("code", "message", "error_type", "data")}}


ROUTES = [Route("POST", "/baskets/{basket_id}/orders", place_basket)]
