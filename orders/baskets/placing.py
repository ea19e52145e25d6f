"""Placing a basket, once. The RMS's planner decides which of its orders goes when."""

import re
from typing import Any

from accounts.authentication import caller_of, login_of
from accounts.encryption import digest
from common.database import in_reading_thread
from common.errors import ApiError, InputError, UnavailableError
from common.web.hot import Request, Route
from orders import services
from orders.api import forms
from orders.baskets import services as baskets
from orders.commands import Basket, Part, Refused
from orders.records import Actor
from orders.rms.client import OutcomeUnknownError
from orders.rms.core.planner import NOT_SENT

_ID = re.compile(r"[0-9]{1,18}")
_UNKNOWN = "We do not know yet what was placed. Check the order book, or send the basket again with the same key."


async def place_basket(request: Request, basket_id: str) -> list[dict[str, Any]]:
    login = await login_of(request)
    key = forms.key(forms.Form(request.form()), request.header(b"idempotency-key"))
    if not key:
        raise InputError("MISSING_FIELD", "`Idempotency-Key` is required, so that a retry places nothing twice.")
    if not _ID.fullmatch(basket_id):
        raise baskets.not_found()
    placement = await in_reading_thread(baskets.placement_for, login.client_id, int(basket_id), key)
    basket = Basket(tuple(map(forms.order, placement.items)))
    origin = services.origin(Actor.CLIENT, **caller_of(request)._asdict())
    try:
        done = await services.submit(
            services.request_of(login, basket, key=f"basket:{digest(key)[:32]}:0", origin=origin)
        )
    except OutcomeUnknownError:
        raise UnavailableError("OUTCOME_UNKNOWN", _UNKNOWN, status=504) from None
    except ApiError as error:
        return [_failed(error)] * len(basket.places)
    firsts = {part.number: part for part in reversed(done.parts)}
    return [_shown(firsts[number]) for number in range(len(basket.places))]


def _shown(part: Part) -> dict[str, Any]:
    if part.order_id and part.code != NOT_SENT.code:
        return {"order_id": str(part.order_id)}
    return _failed(services.as_error(Refused(part.code, part.message)))


def _failed(error: ApiError) -> dict[str, Any]:
    return {"error": {name: getattr(error, name) for name in ("code", "message", "error_type", "data")}}


ROUTES = [Route("POST", "/baskets/{basket_id}/orders", place_basket)]
