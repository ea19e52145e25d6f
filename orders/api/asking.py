"""What the hot routes share: turning a client's HTTP call into a request to the RMS."""

import re

from accounts.authentication import Login, caller_of
from common.web.hot import Request
from orders import commands, services
from orders.api import forms
from orders.commands import NO_SUCH_ORDER, Action, Place
from orders.records import Actor

_ORDER_ID = re.compile(r"\d{1,18}", re.ASCII)


def request_for(request: Request, login: Login, form: forms.Form, action: Action) -> commands.Request:
    key, caller = forms.key(form, request.header(b"idempotency-key")), caller_of(request)
    if login.tag_as_key and not key and isinstance(action, Place) and action.tag:
        key = f"tag:{action.tag}"
    origin = services.origin(Actor.CLIENT, device=caller.device, address=caller.address)
    return services.request_of(login, action, key=key, origin=origin)


def order_id(text: str) -> int:
    if not _ORDER_ID.fullmatch(text):
        raise services.as_error(NO_SUCH_ORDER)
    return int(text)
