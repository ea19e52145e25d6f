"""The document is valid, and lists exactly the routes that there are."""

import itertools
import re

import openapi_spec_validator
import pytest
from django.urls import URLResolver, get_resolver, resolve
from playwright.sync_api import expect

from common.http.hot import HotRoutes
from kite.routes import HOT_ROUTES
from tests.conformance.support import operations_of
from tests.support import eventually

METHODS = ("GET", "POST", "PUT", "DELETE", "PATCH")
CONSOLE = ("admin", "demo/staff")
SANDBOXS = ("/demo/", "/api/", "/connect/finish")
# A plain function is called for any method, and a redirect answers them all alike.
ANY_METHOD = "ANY"


@pytest.fixture
def document(client):
    return client.get("/openapi.json").json()


def methods_of(view):
    if hasattr(view, "cls"):
        return [method for method in METHODS if hasattr(view.cls, method.lower())]
    return [ANY_METHOD]


def django_routes(patterns, prefix=""):
    for each in patterns:
        route = prefix + str(each.pattern)
        if isinstance(each, URLResolver):
            yield from django_routes(each.url_patterns, route)
        elif not route.startswith(CONSOLE):
            yield from ((method, route.lstrip("^")) for method in methods_of(each.callback))


def routes_behind(name, details):
    """For every value that its path's parameters are said to take."""
    method, template = name.split()
    schemas = {each["name"]: each["schema"] for each in details["parameters"] if each.get("in") == "path"}
    hot = HotRoutes(HOT_ROUTES, None, None)
    for values in itertools.product(*(schema.get("enum") or schema["examples"] for schema in schemas.values())):
        path = template.format(**dict(zip(schemas, values, strict=True)))
        if found := hot.find(method, path):
            yield method, found[0].path
        else:
            match = resolve(path)
            yield (ANY_METHOD if methods_of(match.func) == [ANY_METHOD] else method), match.route.lstrip("^")


def test_it_is_valid(document):
    openapi_spec_validator.validate(document)


def test_a_triggers_order_need_not_repeat_its_instrument(document):
    schemas, listing = document["components"]["schemas"], {"exchange", "tradingsymbol"}
    params = schemas[schemas["AlertOrder"]["properties"]["params"]["$ref"].rpartition("/")[2]]
    for order in (schemas["GttOrder"], params):
        assert set(order["required"]) == {"transaction_type", "quantity", "product", "order_type"}
        assert listing <= order["properties"].keys()
    for name in ("GttLeg", "AlertOrder", "OrderForm"):
        assert listing <= set(schemas[name]["required"])


def test_it_lists_every_route_and_no_other(document):
    served = {(route.method, route.path) for route in HOT_ROUTES} | set(django_routes(get_resolver().url_patterns))
    assert {route for each in operations_of(document).items() for route in routes_behind(*each)} == served


def test_a_deployment_lists_no_demo_route(client, settings, document):
    settings.SANDBOX = False
    left_out = document["paths"].keys() - client.get("/openapi.json").json()["paths"].keys()
    assert left_out == {path for path in document["paths"] if path.startswith(SANDBOXS)} != set()


def test_each_route_needs_the_login_that_it_is_said_to(stack, trader, document):
    for name, details in operations_of(document).items():
        method, path = re.sub(r"\{name\}", "ledger", name).split()
        path = re.sub(r"\{\w+\}", "1", path.replace("{id}", "0b9f6c1e-3d44-4a8e-8c55-7e1d2a9b4f03"))
        stranger = trader.call(method, path, headers={"Authorization": None}, allow_redirects=False)
        is_refused = stranger.status_code == 403 and "TokenException" in stranger.text
        assert is_refused == bool(details["security"]), name
        if details["security"] == [{"cookie": [], "csrf": []}]:
            assert trader.call(method, path).json()["code"] == "TERMINAL_ONLY", name


def test_the_page_places_its_example_order_with_nothing_from_elsewhere(stack, market, trader, browser):
    page, complaints, fetched = browser.new_page(), [], []
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.on("request", lambda request: fetched.append(request.url))
    page.set_default_timeout(60_000)
    assert "unsafe" not in page.goto(f"{stack.demo.web}/docs").headers["content-security-policy"]
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".auth-container input").first.fill(trader.credentials.authorization)
    page.locator(".auth-container button.authorize").first.click()
    page.locator(".close-modal").click()
    # Swagger UI draws only the part of a long list that is in view.
    route = page.locator("#operations-Orders-post_orders_regular .opblock-summary-control")
    eventually(lambda: route.count() or page.mouse.wheel(0, 400))
    route.click()
    page.locator(".try-out__btn").click()
    page.locator("button.execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"status"', timeout=60_000)
    placed = [
        (order["quantity"], order["price"], order["tag"], order["reduce_only"]) for order in trader.get("/orders")
    ]
    assert placed == [(1, 1500, None, False)], page.locator(".live-responses-table").inner_text()
    assert complaints == []
    assert all(url.startswith((stack.demo.web, "data:")) for url in fetched)


def test_every_route_has_a_summary(document):
    assert [name for name, details in operations_of(document).items() if not details["summary"]] == []
