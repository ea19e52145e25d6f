"""Errors that a client may be shown. `common.http.envelope` turns them into Kite's error reply."""

from typing import Any


class ApiError(Exception):
    """An error reply. `code` is stable, so programs can match on it; `message` names the field or the cause."""

    status = 500
    error_type = "GeneralException"

    def __init__(self, code: str, message: str, *, status: int | None = None, data: Any = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.data = data
        if status is not None:
            self.status = status


class InputError(ApiError):
    status = 400
    error_type = "InputException"


class TokenError(ApiError):
    # Never 401: the Python client calls its session-expiry hook only on 403.
    status = 403
    error_type = "TokenException"


class UnavailableError(ApiError):
    status = 503
    error_type = "NetworkException"
