"""Logins, the terminal's own routes, and the service itself."""

from functools import partial

from accounts.limits import KITE_LIMITS
from kite.openapi import notation as n
from kite.openapi import terms as t
from kite.openapi.notation import BOOLEAN, INTEGER, TEXT, TRUE, array, each, like, note, nullable, operation, record

public = partial(operation, security=n.PUBLIC)
terminal = partial(operation, security=n.TERMINAL)

_PAGE = n.file(n.HTML)
_SECRET = n.text(64)
_PASSWORD = n.text(256) | {"format": "password"}
_TOTP = {"totp": note(n.text(32), "Six digits, or a recovery code.")}
_SIGN_IN = {"user_id": n.text(12), "password": _PASSWORD} | _TOTP
_PAGE_FORM = _SIGN_IN | {"totp": n.text(12), "csrfmiddlewaretoken": note(TEXT, "From the page.")}
_PAGE_REFUSALS = {"400": "A bad link or field", "403": "Wrong credentials", "429": "Too many guesses"}

_PROFILE = {
    **each("user_id user_type email user_name user_shortname broker", TEXT),
    **each("exchanges products order_types", array(TEXT)),
    "avatar_url": nullable(TEXT),
    "meta": record(demat_consent=TEXT),
}
_FULL_PROFILE = record(
    _PROFILE,
    each("twofa_type phone pan", TEXT),
    each("dp_ids tags", array(TEXT)),
    each("password_timestamp twofa_timestamp", nullable(t.TIME)),
    bank_accounts=array(record(each("name branch account", TEXT))),
    meta=record(each("poa silo", TEXT), account_blocks=array(TEXT)),
)
_TOKENS = each("api_key access_token refresh_token public_token enctoken silo", TEXT)
_SESSION = n.named("Session", record(_PROFILE, _TOKENS, login_time=t.TIME))
_SIGNED = {"api_key": _SECRET, "checksum": note(_SECRET, "The hex SHA-256 of the key, the token and the secret.")}
_AUTHORISE = "/connect/portfolio/authorise/holdings/{api_key}/{request_id}"
_SLUG = like(TEXT, "0123abcd") | {"pattern": "^[-_a-zA-Z0-9]+$"}
_LINK = each("api_key request_id", _SLUG)

SESSION = [
    public(
        "GET /connect/login",
        "The login page",
        _PAGE,
        {"api_key": _SECRET, "redirect_params?": note(TEXT, "A query string, handed back on the redirect.")},
        others={"400": "A bad link"},
    ),
    public(
        "POST /connect/login",
        "The login page's form",
        _PAGE,
        _PAGE_FORM,
        about="Post it to the page's own address, query included.",
        others={"302": "To the app's redirect URL, with `request_token`", **_PAGE_REFUSALS},
    ),
    public("POST /session/token", "Exchange a request token", _SESSION, _SIGNED | {"request_token": _SECRET}),
    public("POST /session/refresh_token", "Renew an access token", _SESSION, _SIGNED | {"refresh_token": _SECRET}),
    public("DELETE /session/token", "End a token", TRUE, each("api_key access_token? refresh_token?", _SECRET)),
    operation("GET /user/profile", "The client", record(_PROFILE)),
    operation("GET /user/profile/full", "The client, with masked details", _FULL_PROFILE),
    public(f"GET {_AUTHORISE}", "The page that authorises a sale", _PAGE, _LINK, others={"404": "It has expired"}),
    public(
        f"POST {_AUTHORISE}",
        "That page's form",
        _PAGE,
        _LINK | _PAGE_FORM,
        others={"302": "To `finish`", "404": "It has expired", **_PAGE_REFUSALS},
    ),
    public(f"GET {_AUTHORISE}/finish", "Where that page ends", _PAGE, _LINK | {"status?": n.words("success")}),
]

ME = n.named(
    "Me",
    record(
        each("user_id user_name email csrf_token", TEXT),
        exchanges=array(TEXT),
        has_ddpi=BOOLEAN,
        expires_at=t.TIME,
        recovery_codes_left=INTEGER,
    ),
)
_LOGIN = record(
    each("device address", TEXT),
    each("created_at expires_at", t.TIME),
    id=n.UUID,
    kind=n.words("terminal api"),
    app=nullable(TEXT),
    current=BOOLEAN,
)
_ENROLMENT = n.named("Enrolment", record(each("secret uri qr", TEXT)))
_CODES = record(recovery_codes=array(TEXT))
_PROOF, _NEW_PASSWORD, _TOKEN = {"password": _PASSWORD}, {"new_password": _PASSWORD}, {"token": _SECRET}

_APP = {
    **each("api_key name redirect_url postback_url algo_id", TEXT),
    **each("read_only tag_as_key may_renew", BOOLEAN),
    "static_ips": array(TEXT),
    "limits": record(dict.fromkeys(KITE_LIMITS, INTEGER)),
}
_SHOWN_APP, _NEW_APP = n.named("App", record(_APP)), n.named("AppWithSecret", record(_APP, api_secret=TEXT))
_APP_FORM = {
    "name": like(TEXT, "My program"),
    "redirect_url": like(TEXT, "http://127.0.0.1:5000/login"),
    "postback_url?": TEXT,
    "static_ips?": note(TEXT, "Addresses or networks, separated by commas."),
    **each("read_only? tag_as_key?", BOOLEAN),
}
_KEY = {"api_key": _SLUG}

TERMINAL = [
    public("GET /app/", "The terminal's page", _PAGE, others={"503": "It has not been built"}),
    public("POST /auth/login", "Sign in, and get the cookie", ME, _SIGN_IN),
    terminal("GET /auth/me", "Who is signed in", ME),
    terminal("POST /auth/logout", "Sign out", TRUE),
    terminal("GET /auth/logins", "Terminal and API logins", array(_LOGIN)),
    terminal("DELETE /auth/logins", "End every login", TRUE),
    terminal(
        "DELETE /auth/logins/{id}", "End a login", TRUE, {"id": like(n.UUID, "0b9f6c1e-3d44-4a8e-8c55-7e1d2a9b4f03")}
    ),
    terminal("POST /auth/totp", "Begin to replace the authenticator", _ENROLMENT, _PROOF),
    terminal("POST /auth/totp/confirm", "Confirm the new authenticator", _CODES, _TOTP),
    terminal("POST /auth/recovery-codes", "Replace the recovery codes", _CODES, _PROOF),
    terminal("POST /auth/password", "Change the password, and end other logins", TRUE, _PROOF | _NEW_PASSWORD),
    public(
        "POST /auth/password/reset",
        "Ask for a link by e-mail",
        TRUE,
        {"user_id": n.text(12), "email": n.text(254) | {"format": "email"}},
    ),
    public(
        "POST /auth/password/reset/check", "Check a link", record(user_id=TEXT, enrolment=nullable(_ENROLMENT)), _TOKEN
    ),
    public("POST /auth/password/reset/confirm", "Set a password by a link", _CODES, _TOKEN | _NEW_PASSWORD | _TOTP),
    terminal("GET /apps", "API apps", array(_SHOWN_APP)),
    terminal("POST /apps", "Add an app", _NEW_APP, _APP_FORM),
    terminal("PUT /apps/{api_key}", "Change an app", _SHOWN_APP, _KEY | n.optional(_APP_FORM)),
    terminal("DELETE /apps/{api_key}", "Delete an app, and end its tokens, GTTs and order-placing alerts", TRUE, _KEY),
    terminal("POST /apps/{api_key}/secret", "Replace an app's secret", _NEW_APP, _KEY),
]

_BROKER = record(
    each("name address phone email website sebi_registration exchange_registrations gstin cin", TEXT),
    each("compliance_officer compliance_phone compliance_email grievance_email", TEXT),
    logo_url=nullable(TEXT),
)

SERVICE = [
    public("GET /broker", "The broker's name, contacts and registrations", _BROKER),
    public("GET /broker/logo", "The broker's logo", n.file("image/png")),
    public("GET /health/live", "Whether this process is alive", TRUE),
    public("GET /health/ready", "Whether it can do its job", TRUE),
    public("GET /openapi.json", "This document", n.file(n.JSON)),
    public("GET /docs", "This document as a page", _PAGE),
]
