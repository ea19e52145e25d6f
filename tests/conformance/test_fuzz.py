"""schemathesis finds no 500, and no reply that breaks the document."""

import json
import os
from collections import defaultdict
from random import Random

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import CHECKS, load_all_checks
from schemathesis.core.failures import FailureGroup

from tests.conformance.support import operations_of, proofs
from tests.stack.support import new_session
from tests.triggers.support import alert_form, gtt_form

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "6"))
# These end the login, or would shut the market or the account to the other routes.
SPARED = {"POST /auth/logout", "DELETE /auth/logins", "POST /demo/market/{name}", "POST /user/kill-switch"}
CONFORMANCE = ["status_code_conformance", "content_type_conformance", "response_schema_conformance"]


@pytest.fixture
def browser(stack, trader):
    browser = new_session()
    me = browser.post(f"{stack.demo.api}/auth/login", proofs(trader.credentials)).json()["data"]
    browser.headers["X-CSRF-Token"] = me["csrf_token"]
    return browser


@pytest.fixture
def real(stack, trader, browser, market):
    """Values that lead past the first look-up."""
    app = browser.post(f"{stack.demo.api}/apps", {"name": "Fuzz", "redirect_url": stack.demo.web}).json()["data"]
    today = trader.get("/market/status")["trading_date"]
    return trader.form() | {
        "order_id": trader.rest(),
        "trigger_id": trader.data("POST", "/gtt/triggers", data=gtt_form(1450))["trigger_id"],
        "uuid": trader.data("POST", "/alerts", data=alert_form())["uuid"],
        "basket_id": trader.data("POST", "/baskets", data={"name": "Fuzz", "items": json.dumps([trader.form()])})["id"],
        "watchlist_id": trader.get("/watchlists")[0]["id"],
        "api_key": app["api_key"],
        "i": ["NSE:INFY", "NSE:NIFTY 50"],
        "instrument": 408065,
        "from": today,
        "to": today,
        "lhs_exchange": "NSE",
        "lhs_tradingsymbol": "INFY",
        "condition": gtt_form(1450)["condition"],
        "orders": gtt_form(1450)["orders"],
        "basket": alert_form(">", 1, {})["basket"],
        "items": json.dumps([trader.form()]),
        "redirect_url": stack.demo.web,
    }


def without_tuples(schema):
    """schemathesis cannot read `prefixItems` in a reply. `test_replies.py` checks the candles, which use it."""
    return {name: value for name, value in schema.items() if name != "prefixItems"}


def make_real(fields, real, random):
    if isinstance(fields, list):
        for each in fields:
            make_real(each, real, random)
    elif isinstance(fields, dict):
        fields.update({name: real[name] for name in fields if name in real and random.random() < 0.8})


def test_no_request_gets_a_500_or_a_reply_that_breaks_the_document(stack, trader, browser, real):
    document = trader.call("GET", "/openapi.json").json(object_hook=without_tuples)
    schema, faults = schemathesis.openapi.from_dict(document), []
    schema.config.generation.update(with_security_parameters=False)
    load_all_checks()
    checks = CHECKS.get_by_names(CONFORMANCE)

    def explore(name, details):
        method, path = name.split()
        session = browser if details["security"] == [{"cookie": [], "csrf": []}] else trader.session
        cases = [schema[path][method].as_strategy(generation_mode=mode) for mode in GenerationMode]

        @settings(
            max_examples=EXAMPLES,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
            report_multiple_bugs=False,
        )
        @given(st.one_of(cases), st.integers().map(Random))
        def attempt(case, random):
            for fields in (case.path_parameters, case.query, case.body):
                make_real(fields, real, random)
            if isinstance(case.body, dict) and "postback_url" in case.body:
                case.body["postback_url"] = f"{stack.demo.web}/demo/logged-in"
            reply = case.call(base_url=stack.demo.api, session=session, allow_redirects=False, timeout=30)
            assert reply.status_code != 500, case.as_curl_command()
            case.validate_response(reply, checks=checks)

        attempt()

    operations = operations_of(document)
    for name in sorted(operations.keys() - SPARED, key=lambda name: (name.startswith("DELETE"), name)):
        try:
            explore(name, operations[name])
        except (AssertionError, FailureGroup) as fault:
            faults.append(f"{name}: {fault}")
    assert not faults, "\n".join(faults)
    assert trader.get("/user/profile")
    assert browser.get(f"{stack.demo.api}/auth/me").ok


def test_no_route_fails_for_want_of_a_body(stack, trader, browser, real):
    statuses = {}
    for name in sorted(operations_of(trader.call("GET", "/openapi.json").json()).keys() - SPARED):
        method, path = name.split()
        if method in ("POST", "PUT"):
            url = stack.demo.api + path.format_map(defaultdict(lambda: "regular", real))
            statuses[name] = browser.request(method, url, allow_redirects=False).status_code
    assert statuses["PUT /watchlists"] == 400
    assert [name for name, status in statuses.items() if status == 500] == []
