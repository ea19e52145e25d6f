"""The one way to place, modify or cancel an order, or to ask anything else of an account."""

import asyncio
import itertools
import secrets
from typing import cast

from msgspec.structs import replace

from accounts.authentication import Login
from common.clock import real_time_us
from common.errors import ApiError, InputError, UnavailableError
from orders import client
from orders.model.commands import Action, CancelAll, Done, ExitAll, Origin, Outcome, Refused, Request
from orders.model.records import Actor
from orders.model.refusal import IN_TRANSIT

CLIENT_KEY_LIFETIME_S = 7 * 24 * 3600
OWN_KEY_LIFETIME_S = 3600
# The reply to a placement beats the exchange's acknowledgement by a moment, and a program may modify at once.
TRANSIT_WAITS_S = (0.01, 0.03, 0.1, 0.2, 0.4)
MAX_DEVICE_LENGTH = 120

_key_prefix = secrets.token_hex(8)
_key_numbers = itertools.count(1)


class MarginError(InputError):
    error_type = "MarginException"


class HoldingError(InputError):
    error_type = "HoldingException"


class OrderError(ApiError):
    error_type = "OrderException"


_ERRORS: dict[str, tuple[type[ApiError], int]] = {
    "KEY_REUSED": (InputError, 422),
    "ORDER_NOT_FOUND": (InputError, 404),
    "INSUFFICIENT_FUNDS": (MarginError, 400),
    "INSUFFICIENT_HOLDINGS": (HoldingError, 400),
    "NEEDS_AUTHORISATION": (InputError, 428),
    "REPORT_DISPUTED": (OrderError, 409),
    "REQUEST_FAILED": (OrderError, 503),
    "NOT_READY": (UnavailableError, 503),
    "RESTORING": (UnavailableError, 503),
    "OVERLOADED": (UnavailableError, 503),
    "RATE_LIMITED": (UnavailableError, 429),
    "DAILY_ORDER_LIMIT": (UnavailableError, 429),
}


def origin(actor: Actor, name: str = "", *, device: str = "", address: str = "") -> Origin:
    """Builds a request's origin. `name` is the trigger's or the dealer's."""
    return Origin(_storable(f"{actor} {name}".strip()), _storable(device), _storable(address))


def request(
    client_id: str,
    action: Action,
    *,
    key: str,
    origin: Origin,
    app_id: int = 0,
    wants_postbacks: bool = False,
    algo_id: str = "",
    key_lifetime_s: int = CLIENT_KEY_LIFETIME_S,
) -> Request:
    """Builds a request for a caller that is not a client's app. Its time in the RMS's queues is counted from now."""
    if not key or not key.isprintable():
        raise ValueError(f"{key!r} cannot be a request's key.")
    return Request(client_id, app_id, wants_postbacks, key, key_lifetime_s, real_time_us(), action, origin, algo_id)


def request_of(login: Login, action: Action, *, key: str, origin: Origin) -> Request:
    """Builds a request for a client's app, with a generated key if the client gave none."""
    return Request(
        login.client_id,
        login.app_id,
        login.wants_postbacks,
        key or f"{_key_prefix}-{next(_key_numbers):x}",
        CLIENT_KEY_LIFETIME_S if key else OWN_KEY_LIFETIME_S,
        real_time_us(),
        action,
        origin,
        login.algo_id,
        login.order_limits,
    )


async def send(request: Request) -> Outcome:
    """Sends a request and waits for its commit. If it raises, sending again under the same key is safe."""
    outcome = await client.ask(request)
    for wait_s in TRANSIT_WAITS_S:
        if isinstance(outcome, Done) or outcome.code != IN_TRANSIT:
            break
        await asyncio.sleep(wait_s)
        outcome = await client.ask(request)
    return outcome


def send_blocking(request: Request) -> Outcome:
    return client.blocking(send(request))


async def submit(request: Request) -> Done:
    """As `send`, but a refusal is raised as the error that a client is shown."""
    outcome = await send(request)
    if isinstance(outcome, Done):
        return outcome
    raise as_error(outcome)


async def exit_all(request: Request) -> tuple[Done, Done]:
    """Cancels the orders and then closes the positions, for a request whose action is `ExitAll`. Returns both."""
    cancelled = await submit(replace(request, action=CancelAll(cast(ExitAll, request.action).scope, True)))
    closing = replace(request, key=f"{request.key}/exit", received_us=real_time_us())
    try:
        # The RMS waits only so long for the cancels to be confirmed.
        while isinstance(outcome := await send(closing), Refused):
            if outcome.code != IN_TRANSIT:
                raise as_error(outcome)
    except (UnavailableError, client.OutcomeUnknownError) as error:
        if isinstance(error, UnavailableError) and all(part.code for part in cancelled.parts):
            raise
        raise client.OutcomeUnknownError(request.key) from None  # half of it has been done
    # A stop is kept at first, and then cancelled for its exit, or turned into it.
    dealt_with = {part.order_id for part in outcome.parts}
    cancels = [part for part in cancelled.parts if not (part.code and part.order_id in dealt_with)]
    cancels += [part for part in outcome.parts if part.is_cancel]
    return Done(0, tuple(cancels)), Done(0, tuple(part for part in outcome.parts if not part.is_cancel))


def as_error(refused: Refused) -> ApiError:
    kind, status = _ERRORS.get(refused.code, (InputError, 400))
    return kind(refused.code, refused.message, status=status, data=refused.numbers)


def _storable(text: str) -> str:
    text = text[:MAX_DEVICE_LENGTH]
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)
