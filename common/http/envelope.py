"""Kite's reply envelope. Hot routes, DRF views and Django's error pages all answer through here."""

import logging
import random
from collections.abc import Iterable
from typing import Annotated, Any

import msgspec
import prometheus_client
from django.db import InterfaceError, OperationalError
from msgspec import Meta, Struct
from redis import RedisError

from common.errors import ApiError, InputError, UnavailableError

logger = logging.getLogger(__name__)

JSON = "application/json"
MAX_BODY_BYTES = 64 * 1024

_BEFORE_ROWS, _AFTER_ROWS = b'{"status":"success","data":[', b"]}"
_encode = msgspec.json.Encoder().encode
_ERRORS = prometheus_client.Counter("kite_error_replies", "Replies that were errors, by HTTP status.", ["status"])


class Failure(Struct):
    message: str
    error_type: Annotated[str, Meta(pattern="^[A-Z][a-z]+Exception$", examples=["InputException"])]
    code: Annotated[str, Meta(description="A stable name for the cause.", examples=["INVALID_FIELD"])]
    data: Annotated[dict[str, Any] | None, Meta(description="The numbers behind some refusals.")]


class Error(Failure, tag_field="status", tag="error"):
    pass


def success(data: Any) -> bytes:
    """Encodes a success reply. `msgspec.Raw` values in `data` are copied in as they are."""
    return _encode({"status": "success", "data": data})


def success_of_rows(rows: Iterable[bytes]) -> bytes:
    """Encodes a success reply from rows that are already JSON. It can be megabytes, so it is copied only once."""
    pieces = [*rows] or [b""]
    pieces[0] = _BEFORE_ROWS + pieces[0]
    pieces[-1] += _AFTER_ROWS
    return b",".join(pieces)


def count_error(status: int) -> None:
    _ERRORS.labels(status).inc()


def failure(error: ApiError) -> bytes:
    count_error(error.status)
    return _encode(Error(error.message, error.error_type, error.code, error.data))


def extra_headers(status: int, wait_s: int = 0) -> dict[str, str]:
    """Returns Retry-After for a 429 or 503, with jitter so that clients refused together do not retry together."""
    return {"Retry-After": str(wait_s + random.randint(1, 3))} if status in (429, 503) else {}


def no_such_route() -> ApiError:
    return ApiError("ROUTE_NOT_FOUND", "Route not found.", status=404)


def wrong_method(method: str) -> ApiError:
    return ApiError("METHOD_NOT_ALLOWED", f"This route does not take {method}.", status=405)


def body_too_large(limit: int = MAX_BODY_BYTES) -> ApiError:
    return InputError("BODY_TOO_LARGE", f"The request body is larger than {limit} bytes.", status=413)


def internal_error() -> ApiError:
    return ApiError("INTERNAL_ERROR", "Something went wrong on our side.")


def as_api_error(error: Exception) -> ApiError:
    """Converts any exception to the error that the client sees. An unexpected one's details go only to the log."""
    if isinstance(error, ApiError):
        return error
    if isinstance(error, OperationalError | InterfaceError | RedisError):
        logger.warning("A store is unreachable: %s", error)
        return UnavailableError("SERVICE_UNAVAILABLE", "The service is unavailable for a moment. Try again.")
    logger.error("Unhandled error", exc_info=error)
    return internal_error()
