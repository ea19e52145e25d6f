"""Wraps the replies of DRF views and Django's error pages in Kite's envelope."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.http import Http404, HttpRequest, HttpResponse
from rest_framework import exceptions
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer

from common.errors import ApiError, InputError
from common.http import envelope


class EnvelopeRenderer(BaseRenderer):
    media_type = envelope.JSON
    charset = None

    def render(
        self, data: Any, accepted_media_type: str | None = None, renderer_context: Mapping[str, Any] | None = None
    ) -> bytes:
        return envelope.success(data)


class IgnoreAccept(DefaultContentNegotiation):
    """Ignores the Accept header, because Kite always answers in JSON."""

    def select_renderer(self, request: Any, renderers: Any, format_suffix: str | None = None) -> tuple[Any, str]:
        return renderers[0], renderers[0].media_type


def error_response(error: ApiError) -> HttpResponse:
    return HttpResponse(
        envelope.failure(error),
        status=error.status,
        content_type=envelope.JSON,
        headers=envelope.extra_headers(error.status),
    )


def handle_exception(error: Exception, context: Mapping[str, Any]) -> HttpResponse:
    match error:
        case exceptions.ValidationError(detail=dict() as problems):
            field, (problem, *_) = next(iter(problems.items()))
            missing = getattr(problem, "code", "") in ("required", "blank")
            error = InputError("MISSING_FIELD" if missing else "INVALID_FIELD", f"`{field}`: {problem}")
        case exceptions.MethodNotAllowed():
            error = envelope.wrong_method(context["request"].method)
        case exceptions.APIException():
            error = InputError(error.default_code.upper(), str(error.detail), status=error.status_code)
        case Http404():
            error = envelope.no_such_route()
        case SuspiciousOperation():
            return bad_request(context["request"], error)
    return error_response(envelope.as_api_error(error))


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_response(InputError("BAD_REQUEST", str(exception) or "The request is malformed."))


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_response(ApiError("FORBIDDEN", "You may not do that.", status=403))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_response(envelope.no_such_route())


def server_error(request: HttpRequest) -> HttpResponse:
    return error_response(envelope.internal_error())
