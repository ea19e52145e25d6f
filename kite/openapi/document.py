"""The OpenAPI document: its preamble, and the operations that `kite.openapi.paths` finds."""

import re
from functools import cache

from accounts.authentication import cookie_name
from common.http.envelope import Error
from funds.webhook import SIGNATURE_HEADER
from kite.openapi.paths import content, describe, operations
from kite.openapi.schemas import Schema, Schemas
from notifications.postbacks import PostbackFields
from orders.api.forms import MAX_KEY_LENGTH
from orders.replies import Order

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
# Each section, and how its paths begin.
_SECTIONS = {
    "Session": "connect/(?!finish)|session|user/profile",
    "Orders": "orders|trades|history",
    "Portfolio": "portfolio",
    "Funds and risk": "funds|user",
    "Calculators": "margins|charges",
    "Market data": "instruments|quote|option-chain|market|$",
    "GTTs": "gtt",
    "Alerts": "alerts",
    "Notifications": "notifications",
    "Watchlists": "watchlists",
    "Baskets": "baskets",
    "Reports": "reports|contract-notes",
    "Terminal": "app|auth",
    "Service": "broker|health|openapi|docs",
    "Demo": "demo|api/|connect/finish",
}


@cache
def document(*, with_demo: bool) -> Schema:
    schemas, paths = Schemas(), dict[str, Schema]()
    sections = [name for name in _SECTIONS if with_demo or name != "Demo"]
    for operation, handler, security in operations():
        method, path = operation.route.split()
        section = next(name for name, start in _SECTIONS.items() if re.match(start, path[1:]))
        if section in sections:
            details = describe(operation, handler, security, schemas)
            paths.setdefault(path, {})[method.lower()] = details | {"tags": [section]}
    schemes = {
        "token": _secret("header", "Authorization", "`token API_KEY:ACCESS_TOKEN`"),
        "cookie": _secret("cookie", cookie_name(), "The terminal's, from `/auth/login`."),
        "csrf": _secret("header", "X-CSRF-Token", "With the cookie, on all but a GET: `csrf_token` from `/auth/me`."),
        "payments": _secret("header", SIGNATURE_HEADER, "`t=UNIX_SECONDS,sha256=HMAC`, from the payment provider."),
    }
    if with_demo:
        schemes["market"] = {"type": "http", "scheme": "bearer", "description": "`market.token` in `demo.json`."}
    key = {"name": "Idempotency-Key", "in": "header", "description": _KEY}
    error = content(schemas.of(Error, is_reply=True))
    order, added = (schemas.of(each, is_reply=True, is_inline=True) for each in (Order, PostbackFields))
    schemas.named["Postback"] = order | {
        "properties": order["properties"] | added["properties"],
        "required": order["required"] + added["required"],
    }
    postback = {
        "summary": "An update of an order, posted to the app that placed it",
        "description": "`X-Kite-Signature` is `sha256=` and the hex HMAC of the body under the API secret.",
        "requestBody": content({"$ref": "#/components/schemas/Postback"}),
        "responses": {"2XX": {"description": "Delivered. After anything else it is sent again."}},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Kite API", "version": "3", "description": _ABOUT},
        "tags": [{"name": section} for section in sections],
        "paths": paths,
        "webhooks": {"postback": {"post": postback}},
        "components": {
            "schemas": dict(sorted(schemas.named.items())),
            "parameters": {"IdempotencyKey": key | {"schema": {"type": "string", "maxLength": MAX_KEY_LENGTH}}},
            "responses": {
                "Refused": error | {"description": _REFUSED},
                "Failed": error | {"description": _FAILED},
            },
            "securitySchemes": schemes,
        },
    }


def _secret(place: str, name: str, description: str) -> dict[str, str]:
    return {"type": "apiKey", "in": place, "name": name, "description": description}
