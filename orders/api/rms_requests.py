"""Turns a client's HTTP call into a request to the RMS."""

import re
from functools import lru_cache

from accounts.authentication import Login, caller_of
from accounts.callers import Caller
from common.http.hot import Request
from orders import services
from orders.api import forms
from orders.model import commands
from orders.model.commands import NO_SUCH_ORDER, Action, Exit, Place
from orders.model.records import Actor

_ORDER_ID = re.compile(r"\d{1,18}", re.ASCII)


def request_for(request: Request, login: Login, form: forms.Form, action: Action) -> commands.Request:
    key = forms.key(form, request.header(b"idempotency-key"))
    place = action.place if isinstance(action, Exit) else action
    if login.tag_as_key and not key and isinstance(place, Place) and place.tag:
        key = f"tag:{place.tag}"
    return services.request_of(login, action, key=key, origin=_origin(caller_of(request)))


@lru_cache(maxsize=65_536)
def _origin(caller: Caller) -> commands.Origin:
    return services.origin(Actor.CLIENT, device=caller.device, address=caller.address)


def order_id(text: str) -> int:
    if not _ORDER_ID.fullmatch(text):
        raise services.as_error(NO_SUCH_ORDER)
    return int(text)
