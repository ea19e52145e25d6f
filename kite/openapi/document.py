"""The OpenAPI document. Hot routes have no serializers to derive it from, so tests hold it to the real replies."""

from typing import Any

from django.conf import settings

from accounts.authentication import cookie_name
from funds.webhook import SIGNATURE_HEADER
from kite.openapi import access, market, portfolio, terms, trading, triggers
from kite.openapi import notation as n
from orders.api.forms import MAX_KEY_LENGTH

_ABOUT = """Kite Connect v3 without mutual funds, and additions to it. [The document itself](/openapi.json).

Press **Authorize** and enter `token API_KEY:ACCESS_TOKEN` to try a route. An order placed from this page is a real one.

Prices and money are rupees. A list in a query or a form is a repeated key. Unknown parameters are ignored, and replies
may gain keys."""
_REFUSED = """The request changed nothing. 400: bad input, or too little margin. 403: no login, or no permission.
404: no such thing. 409: the state of the account or the thing forbids it for now. 413: over 64 KB. 415: the wrong
`Content-Type`. 422: an idempotency key was used for another request. 428: the sale needs authorisation. 429: a rate
limit."""
_FAILED = """503: unavailable for a moment, and nothing changed. 504: the outcome is unknown, so send the request again
under the same idempotency key. 500: a fault of ours."""
_KEY = "For seven days, the same request under the same key gets the first answer and has no further effect."


def document() -> dict[str, Any]:
    sections = {
        "Session": access.SESSION,
        "Orders": trading.ORDERS,
        "Portfolio": portfolio.PORTFOLIO,
        "Funds and risk": portfolio.FUNDS,
        "Calculators": portfolio.CALCULATORS,
        "Market data": market.MARKET,
        "GTTs": triggers.GTTS,
        "Alerts": triggers.ALERTS,
        "Notifications": triggers.NOTIFICATIONS,
        "Watchlists": market.WATCHLISTS,
        "Baskets": trading.BASKETS,
        "Reports": portfolio.REPORTS,
        "Terminal": access.TERMINAL,
        "Service": access.SERVICE,
    }
    schemes = {
        "token": _secret("header", "Authorization", "`token API_KEY:ACCESS_TOKEN`"),
        "cookie": _secret("cookie", cookie_name(), "The terminal's, from `/auth/login`."),
        "csrf": _secret("header", "X-CSRF-Token", "With the cookie, on all but a GET: `csrf_token` from `/auth/me`."),
        "payments": _secret("header", SIGNATURE_HEADER, "`t=UNIX_SECONDS,sha256=HMAC`, from the payment provider."),
    }
    if settings.SANDBOX:
        from kite.openapi.demo import DEMO  # noqa: PLC0415 - a deployment loads none of the sandbox

        sections["Demo"] = DEMO
        schemes["market"] = {"type": "http", "scheme": "bearer", "description": "`market.token` in `demo.json`."}
    paths: dict[str, dict[str, Any]] = {}
    for section, operations in sections.items():
        for method, path, details in operations:
            paths.setdefault(path, {})[method] = details | {"tags": [section]}
    key = {"name": "Idempotency-Key", "in": "header", "description": _KEY, "schema": n.text(MAX_KEY_LENGTH)}
    postback = {
        "summary": "An update of an order, posted to the app that placed it",
        "description": "`X-Kite-Signature` is `sha256=` and the hex HMAC of the body under the API secret.",
        "requestBody": _json(trading.POSTBACK),
        "responses": {"2XX": {"description": "Delivered. After anything else it is sent again."}},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Kite API", "version": "3", "description": _ABOUT},
        "tags": [{"name": section} for section in sections],
        "paths": paths,
        "webhooks": {"postback": {"post": postback}},
        "components": {
            "schemas": dict(sorted(n.NAMED.items())),
            "parameters": {"IdempotencyKey": key},
            "responses": {
                "Refused": _json(terms.ERROR) | {"description": _REFUSED},
                "Failed": _json(terms.ERROR) | {"description": _FAILED},
            },
            "securitySchemes": schemes,
        },
    }


def _secret(place: str, name: str, description: str) -> dict[str, str]:
    return {"type": "apiKey", "in": place, "name": name, "description": description}


def _json(schema: n.Schema) -> dict[str, Any]:
    return {"content": {n.JSON: {"schema": schema}}}
