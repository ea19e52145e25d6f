"""A client calls every route as the OpenAPI document describes it, and each reply must be as described."""

import json
from hashlib import sha256

import jsonschema
import pyotp

from tests.conformance.support import nifty_future, open_auction, operations_of, proofs, request_token
from tests.stack.support import new_session
from tests.support import eventually
from tests.triggers.support import alert_form, gtt_form

INFY = {"exchange": "NSE", "tradingsymbol": "INFY"}


def closed(schema):
    """The same, but refusing a key that it does not describe."""
    if isinstance(schema, list):
        return list(map(closed, schema))
    if isinstance(schema, dict):
        return {name: closed(each) for name, each in schema.items()} | (
            {"additionalProperties": False} if "properties" in schema else {}
        )
    return schema


def _is_integer(checker, value):
    """JSON Schema takes 1.0 for an integer, and Go does not."""
    return type(value) is int


_Draft = jsonschema.Draft202012Validator
Validator = jsonschema.validators.extend(_Draft, type_checker=_Draft.TYPE_CHECKER.redefine("integer", _is_integer))


class Tour:
    def __init__(self, trader, market):
        self.trader, self.market, self.session = trader, market, trader.session
        self.document = closed(trader.call("GET", "/openapi.json").json())
        self.operations = operations_of(self.document)
        self.visited, self.samples, self.faults = set(), {}, []

    def check(self, name, value, schema):
        validator = Validator(schema | {"components": self.document["components"]})
        self.faults += [f"{name}: {each.json_path}: {each.message}" for each in validator.iter_errors(value)]

    def __call__(self, route, sample=None, body=None, headers=None, **fields):
        """`sample` is the name of Kite's sample of this reply."""
        details, (method, template) = self.operations[route], route.split()
        places = {each["name"]: each["in"] for each in details["parameters"] if "in" in each}
        query = {name: value for name, value in fields.items() if places.get(name) == "query"}
        form = {name: value for name, value in fields.items() if name not in places}
        if form or body:
            (content,) = details["requestBody"]["content"].values()
            self.check(f"the request of {route}", body or form, content["schema"])
        url = self.trader.root + template.format(**fields)
        reply = self.session.request(method, url, params=query, data=form, json=body, headers=headers, timeout=30)
        assert reply.status_code == 200, (route, reply.text)
        self.visited.add(route)
        content = details["responses"]["200"]["content"][reply.headers["Content-Type"].partition(";")[0]]
        if "schema" in content:
            self.check(route, reply.json(), content["schema"])
        answer = reply.json() if "schema" in content else {"data": reply.text}
        self.keep(sample, answer)
        return answer["data"]

    def keep(self, sample, reply):
        if sample:
            self.samples.setdefault(sample, []).append(reply)

    def place(self, variety, status, *args, **kwargs):
        order_id = self(f"POST /orders/{variety}", "order_response", **self.trader.form(*args, **kwargs))["order_id"]
        return self.trader.wait(order_id, status)["order_id"]


def sessions(ask):
    account = ask.trader.credentials

    def signed(**token):
        checksum = sha256(f"{account.api_key}{''.join(token.values())}{account.api_secret}".encode()).hexdigest()
        return token | {"api_key": account.api_key, "checksum": checksum}

    ask("GET /connect/login", api_key=account.api_key)
    token = request_token(f"{ask.trader.root}/connect/login?api_key={account.api_key}", account)
    refresh_token = ask("POST /session/token", "generate_session", **signed(request_token=token))["refresh_token"]
    ask("POST /session/refresh_token", **signed(refresh_token=refresh_token))
    ask("DELETE /session/token", "session_logout", api_key=account.api_key, refresh_token=refresh_token)
    ask("GET /user/profile", "profile")
    ask("GET /user/profile/full", "full_profile")
    for path in ("/broker", "/health/live", "/health/ready", "/openapi.json", "/docs", "/demo/logged-in"):
        ask(f"GET {path}")


def website(ask, account):
    api, ask.session = ask.session, new_session()
    ask("GET /connect/finish", api_key=account.api_key)
    request_id = ask("POST /api/login", user_id=account.user_id, password=account.password)["request_id"]
    ask("POST /api/twofa", user_id=account.user_id, request_id=request_id, twofa_value=proofs(account)["totp"])
    ask.session = api


def orders(ask):
    order_id = ask.place("regular", "OPEN", product="MIS", price=1495, tag="tour", validity="TTL", validity_ttl=600)
    ask("PUT /orders/{variety}/{order_id}", "order_modify", variety="regular", order_id=order_id, price=1496.5)
    ask.trader.wait(order_id, "OPEN", price=1496.5)
    ask.market.fill(order_id)
    ask("GET /orders/{order_id}", "order_info", order_id=order_id)
    ask("GET /orders/{order_id}/trades", "order_trades", order_id=order_id)
    ask("GET /history/orders/{order_id}", order_id=order_id)
    terms = {"transaction_type": "BUY", "position_type": "day", "old_product": "MIS", "new_product": "CNC"}
    ask("PUT /portfolio/positions", "convert_position", **INFY, **terms, quantity=4)
    ask.market.fill(ask.place("iceberg", "OPEN", price=1490, iceberg_legs=2, iceberg_quantity=5))
    ask.place("regular", "REJECTED", price=1)
    cover = ask.place("co", "OPEN", product="MIS", price=1420, trigger_price=1400)
    ask("DELETE /orders/{variety}/{order_id}", "order_cancel", variety="co", order_id=cover)
    future = {"exchange": "NFO", "symbol": nifty_future(ask.trader), "product": "NRML", "order_type": "MARKET"}
    ask("POST /orders/regular", "autoslice_response", **ask.trader.form(quantity=3575, autoslice=True, **future))
    basket = {"basket_id": ask("POST /baskets", name="Tour", items=json.dumps([ask.trader.form()]))["id"]}
    ask("POST /baskets/{basket_id}/orders", headers={"Idempotency-Key": "tour"}, **basket)
    ask("GET /baskets")
    for method in ("GET", "PUT", "DELETE"):
        ask(method + " /baskets/{basket_id}", **basket)
    ask("GET /orders", "orders")
    ask("GET /orders/updates", since=0)
    ask("GET /trades", "trades")
    ask("GET /history/orders", limit=2)
    ask("GET /history/trades", tag="tour")


def portfolio(ask):
    ask("POST /portfolio/pledges", **INFY, quantity=2)
    ask("DELETE /portfolio/pledges", **INFY, quantity=2)
    ask("GET /portfolio/positions", "positions")
    ask("GET /portfolio/holdings", "holdings")
    ask("GET /portfolio/holdings/compact", "holdings_compact")
    ask("GET /portfolio/holdings/summary", "holdings_summary")
    link = ask("POST /portfolio/holdings/authorise", "holdings_auth") | {"api_key": ask.trader.credentials.api_key}
    ask("GET /connect/portfolio/authorise/holdings/{api_key}/{request_id}", **link)
    ask("GET /connect/portfolio/authorise/holdings/{api_key}/{request_id}/finish", **link)
    ask("GET /user/margins", "margins")
    ask("GET /user/margins/{segment}", "margins_equity", segment="equity")
    ask("GET /user/margins/{segment}", "margin_commodity", segment="commodity")
    ask("POST /margins/orders", "order_margins", [ask.trader.form()])
    ask("POST /margins/orders", None, [ask.trader.form(order_type="MARKET", market_protection=2)], mode="compact")
    ask("POST /margins/basket", "basket_margins", [ask.trader.form(), ask.trader.form(product="MIS")])
    for route in ("POST /margins/orders", "POST /margins/basket"):
        assert "required" in json.dumps(ask(route, None, [ask.trader.form()], funds="true"))
    executed = INFY | {"transaction_type": "BUY", "product": "CNC", "quantity": 1, "average_price": 1500.5}
    ask("POST /charges/orders", "virtual_contract_note", [executed])
    ask("POST /demo/bank/pay-in", amount=500)
    ask("DELETE /funds/withdrawals/{reference}", **ask("POST /funds/withdraw", amount=100.25))
    assert ask("PUT /funds/settlement", cycle="monthly") == ask("GET /funds/settlement")
    for path in ("/funds/bank-accounts", "/funds/withdrawals", "/funds/statement", "/user/risk", "/contract-notes"):
        ask(f"GET {path}")
    for name in ask.operations["GET /reports/{name}"]["parameters"][0]["schema"]["enum"]:
        ask("GET /reports/{name}", name=name)
    ask("GET /reports/{name}.csv", name="tradebook")
    ask("GET /reports/{name}.xlsx", name="tradebook")


def market_data(ask):
    for sample, path in {"quote": "/quote", "ohlc": "/quote/ohlc", "ltp": "/quote/ltp"}.items():
        ask(f"GET {path}", sample, i="NSE:INFY")
    ask("GET /quote", i=["NSE:NIFTY 50", f"NFO:{nifty_future(ask.trader)}"])
    ask("GET /instruments", "instruments_all")
    ask("GET /instruments.json")
    ask("GET /instruments/{exchange}", "instruments_nse", exchange="NSE")
    ask("GET /instruments/trigger_range/{side}", "trigger_range", side="buy", i=["NSE:INFY", "NSE:RELIANCE"])
    today = ask("GET /market/status")["trading_date"]
    for sample, oi in (("historical_minute", 0), ("historical_oi", 1)):
        span = {"from": today, "to": today, "oi": oi}
        ask("GET /instruments/historical/{instrument}/{interval}", sample, instrument=408065, interval="minute", **span)
    ask("GET /market/feed")
    ask("GET /instruments/search", q="nifty ce")
    ask("GET /instruments/lookup", i="NSE:INFY")
    ask("GET /option-chain/{exchange}/{name}", **ask("GET /option-chain")[0])
    watchlist = {"watchlist_id": ask("POST /watchlists", name="Tour")["id"]}
    ask("PUT /watchlists", id=[each["id"] for each in ask("GET /watchlists")])
    for route in ("POST /watchlists/{watchlist_id}/items", "DELETE /watchlists/{watchlist_id}/items"):
        ask(route, i=["NSE:INFY"], **watchlist)
    for method in ("GET", "PUT", "DELETE"):
        ask(method + " /watchlists/{watchlist_id}", **watchlist)


def triggers(ask):
    gtt = ask("POST /gtt/triggers", "gtt_place_order", **gtt_form(1440, 1520))
    ask("PUT /gtt/triggers/{trigger_id}", "gtt_modify_order", **gtt, **gtt_form(1440, 1510))
    spare = ask("POST /gtt/triggers", **gtt_form(1400))
    simple = {"uuid": ask("POST /alerts", "alerts_create", **alert_form(">=", 1600))["uuid"]}
    basket = {"uuid": ask("POST /alerts", "alerts_create_ato", **alert_form(">=", 1510, {}))["uuid"]}
    ask("PUT /alerts/{uuid}", "alerts_modify", **simple, **alert_form(">=", 1505))
    ask.market.move_price("NSE:INFY", 1515)
    eventually(lambda: len(ask("GET /notifications")) >= 3)
    eventually(lambda: "success" in json.dumps(ask("GET /gtt/triggers/{trigger_id}", **gtt)))
    ask("GET /gtt/triggers/{trigger_id}", "gtt_get_order", **gtt)
    ask("GET /gtt/triggers", "gtt_get_orders")
    ask("DELETE /gtt/triggers/{trigger_id}", "gtt_delete_order", **spare)
    ask("GET /alerts", "alerts_get")
    ask("GET /alerts/{uuid}", "alerts_get_one", **simple)
    ask("GET /alerts/{uuid}/history", "alerts_history", **simple)
    ask("GET /alerts/{uuid}/history", **basket)
    ask("DELETE /alerts", "alerts_delete", **simple)
    ask("POST /notifications/read", up_to=2**40)
    ask("PUT /notifications/preferences", category="fills", socket=True)
    ask("GET /notifications/preferences")


def exits(ask):
    stop = ask.place("regular", "TRIGGER PENDING", "SELL", 6, 1440, product="MIS", order_type="SL", trigger_price=1445)
    filters = INFY | {"product": "MIS"}
    ask.market.halt()
    eventually(lambda: ask("GET /market/status")["venues"]["NSE"]["phase"] == "HALTED")
    left = ask("POST /portfolio/positions/exit-all", **filters)["cancelled"]["not_done"]
    assert (stop, "MARKET_HALTED") in [(each["order_id"], each["code"]) for each in left]
    ask.market.resume()
    eventually(lambda: ask("GET /market/status")["venues"]["NSE"]["phase"] == "OPEN")
    ask.place("regular", "OPEN", "SELL", 6, 1550, product="MIS", replace_exits=True)
    ask("POST /orders/cancel-all", tag="tour", **filters)
    ask("POST /orders/cancel-all")
    ask("POST /portfolio/positions/exit-all")
    ask("POST /user/kill-switch")
    ask("DELETE /user/kill-switch")
    for method in ("DELETE", "POST", "GET"):
        ask(f"{method} /user/mtf-consent")
    ask("POST /orders/cancel-all")


def next_day(ask, seller):
    open_auction(ask.market, seller)
    (auction,) = eventually(lambda: ask("GET /portfolio/holdings/auctions", "auctions_list"))
    ask.place("auction", "OPEN", "SELL", 6, 1600, auction_number=auction["auction_number"])
    ask.market.close()
    ask.place("amo", "AMO REQ RECEIVED", price=1500)
    ask("GET /orders", "orders")


def terminal(ask, trader, receiver):
    account = trader.credentials
    api, ask.session = ask.session, new_session()
    ask("POST /demo/sign-in", user_id=ask("GET /demo/clients")[0]["user_id"])
    ask.session.headers["X-CSRF-Token"] = ask("GET /auth/me")["csrf_token"]
    ask("POST /auth/logout")
    ask.session.headers["X-CSRF-Token"] = ask("POST /auth/login", **proofs(account))["csrf_token"]
    ask("GET /demo/market")
    ask("POST /demo/market/{name}", name="move-price", instrument="NSE:INFY", price=1500)
    app = {"api_key": ask("POST /apps", name="Tour", redirect_url=ask.trader.root)["api_key"]}
    ask("POST /apps/{api_key}/secret", **app)
    ask("DELETE /apps/{api_key}", **app)
    ask("PUT /apps/{api_key}", api_key=account.api_key, postback_url=receiver.url)
    ask("GET /apps")
    trader.rest()
    postback = json.loads(eventually(lambda: receiver.received)[0][1])
    ask.check("a postback", postback, {"$ref": "#/components/schemas/Postback"})
    ask.keep("postback", postback)
    totp = pyotp.TOTP(ask("POST /auth/totp", password=account.password)["secret"])
    ask("POST /auth/totp/confirm", totp=totp.now())
    ask("POST /auth/recovery-codes", password=account.password)
    ask("POST /auth/password/reset", user_id=account.user_id, email="nobody@example.com")
    ask("DELETE /auth/logins/{id}", id=next(each["id"] for each in ask("GET /auth/logins") if not each["current"]))
    ask("POST /auth/password", password=account.password, new_password="another long password")
    ask("DELETE /auth/logins")
    ask.session = api
