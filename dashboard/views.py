"""The one page of the terminal. Everything in it comes from the public API."""

import json
from functools import cache
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from dashboard.bundle import BUNDLE

POLICY = "; ".join(
    (
        "default-src 'none'",
        "script-src 'self'",
        "style-src 'self'",
        "font-src 'self'",
        "img-src 'self' data:",
        "connect-src 'self'",
        "form-action 'self'",
        "base-uri 'none'",
        "frame-ancestors 'none'",
        "require-trusted-types-for 'script'",
    )
)


@cache
def _manifest() -> Any:
    return json.loads((BUNDLE / "manifest.json").read_bytes())


@require_safe
@never_cache
def terminal(request: HttpRequest) -> HttpResponse:
    try:
        bundle = _manifest()
    except FileNotFoundError:
        advice = "The terminal has not been built. Run `python -m dashboard.bundle`, and restart `web`.\n"
        return HttpResponse(advice, content_type="text/plain", status=503)
    response = render(request, "dashboard/terminal.html", {"bundle": bundle, "is_demo": settings.SANDBOX})
    response["Content-Security-Policy"] = POLICY
    return response
