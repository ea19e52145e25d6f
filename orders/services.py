"""The one way to place, modify or cancel an order, or to ask anything else of an account."""

import asyncio
import itertools
import secrets

from accounts.authentication import Login
from common.clock import real_time_us
from common.errors import ApiError, InputError, UnavailableError
from orders.commands import Action, Done, Refused, Request
from orders.rms import client
from orders.rms.core.requests import IN_TRANSIT

CLIENT_KEY_LIFETIME_S = 7 * 24 * 3600
OWN_KEY_LIFETIME_S = 3600
# The reply to a placement beats the exchange's acknowledgement by a moment, and a program may modify at once.
TRANSIT_WAITS_S = (0.01, 0.03, 0.1, 0.2, 0.4)

_key_prefix = secrets.token_hex(8)
_key_numbers = itertools.count(1)


class MarginError(InputError):
    error_type = "MarginException"


class HoldingError(InputError):
    error_type = "HoldingException"


_ERRORS: dict[str, tuple[type[ApiError], int]] = {
    "KEY_REUSED": (InputError, 422),
    "ORDER_NOT_FOUND": (InputError, 404),
    "INSUFFICIENT_FUNDS": (MarginError, 400),
    "INSUFFICIENT_HOLDINGS": (HoldingError, 400),
    "NOT_READY": (UnavailableError, 503),
    "OVERLOADED": (UnavailableError, 503),
    "RATE_LIMITED": (UnavailableError, 429),
}


async def submit(login: Login, action: Action, *, key: str = "") -> int:
    """Returns the order's id once the request is committed. With no key from the client, it gets one of ours."""
    request = Request(
        login.client_id,
        login.app_id,
        login.wants_postbacks,
        key or f"{_key_prefix}-{next(_key_numbers):x}",
        CLIENT_KEY_LIFETIME_S if key else OWN_KEY_LIFETIME_S,
        real_time_us(),
        action,
    )
    outcome = await client.ask(request)
    for wait_s in TRANSIT_WAITS_S:
        if isinstance(outcome, Done) or outcome.code != IN_TRANSIT:
            break
        await asyncio.sleep(wait_s)
        outcome = await client.ask(request)
    if isinstance(outcome, Done):
        return outcome.order_id
    raise as_error(outcome)


def as_error(refused: Refused) -> ApiError:
    kind, status = _ERRORS.get(refused.code, (InputError, 400))
    return kind(refused.code, refused.message, status=status, data=refused.numbers)
