"""The routes that exist only in a sandbox."""

from funds.webhook import METHODS
from kite.openapi import notation as n
from kite.openapi import terms as t
from kite.openapi.access import ME, public, terminal
from kite.openapi.notation import TEXT, TRUE, array, each, like, operation, record
from sandbox.panel import CONTROLS, FAULTS

_MARKET = record(market_time=TEXT, phases=n.keyed(TEXT), faults=array(TEXT))
_CONTROL = {"name": n.choice(CONTROLS), "instrument?": like(TEXT, "NSE:INFY"), "price?": t.PRICE}

DEMO = [
    public("GET /demo/clients", "The demo's clients", array(record(each("user_id user_name", TEXT)))),
    public("POST /demo/sign-in", "Sign in as one, with no password", ME, {"user_id": TEXT}),
    public("GET /demo/logged-in", "The demo apps' redirect URL", n.file("text/plain"), {"request_token?": TEXT}),
    operation(
        "POST /demo/bank/pay-in",
        "Pay money in from the simulated bank",
        record(each("payment_id status", TEXT)),
        {"amount": t.AMOUNT, "method?": n.choice(METHODS)},
    ),
    terminal("GET /demo/market", "The simulated market", _MARKET),
    terminal("POST /demo/market/{name}", "Drive the market", _MARKET, _CONTROL | {"kind?": n.choice(FAULTS)}),
    operation("POST /demo/catch-up", "Wait until the broker has seen the market", TRUE, security=[{"market": []}]),
    operation("POST /demo/reset", "Reset the broker and the exchange", TRUE, security=[{"market": []}]),
]
