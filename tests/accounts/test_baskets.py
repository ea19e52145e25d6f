import json
from unittest.mock import AsyncMock, Mock

import pytest

from common.web.hot import Request
from orders.baskets import placing, services
from orders.baskets.models import Placement
from orders.commands import Done
from orders.rms.client import OutcomeUnknownError
from tests.accounts.market import list_market
from tests.accounts.support import Program, another_account

ORDER = {
    "exchange": "NSE",
    "tradingsymbol": "INFY",
    "transaction_type": "BUY",
    "product": "CNC",
    "order_type": "LIMIT",
    "quantity": 1,
    "price": 1500.1,
}


@pytest.fixture(autouse=True)
def market(db):
    list_market()


def test_a_basket_from_creation_to_deletion(account, program, monkeypatch):
    made = program.data("POST", "/baskets", name="Tech", items=json.dumps([ORDER | {"colour": "\0"}]))
    path, stranger = f"/baskets/{made['id']}", Program(another_account())
    assert (made["name"], made["items"]) == ("Tech", [ORDER])
    for method in ("GET", "PUT", "DELETE"):
        assert stranger.refusal(method, path, name="Mine") == (404, "BASKET_NOT_FOUND")
    assert program.data("GET", "/baskets") == [program.data("PUT", path)] == [made]
    assert program.data("PUT", path, name="IT") == made | {"name": "IT"}
    assert program.refusal("PUT", path, name="x" * 41) == (400, "INVALID_FIELD")
    assert program.data("PUT", path, items="[]")["items"] == []
    monkeypatch.setattr(services, "MAX_BASKETS", 1)
    assert program.refusal("POST", "/baskets", name="More") == (400, "TOO_MANY_BASKETS")
    program.data("DELETE", path)
    assert program.data("GET", "/baskets") == []


def test_bad_items_are_explained(program):
    causes = {
        "{": "JSON array",
        "[1]": "JSON array",
        '[{"tag":' + "[" * 5000: "JSON array",
        '[{"tag": "\\ud800"}]': "JSON array",
        '[{"price": 1e999}]': "JSON array",
        '[{"price": 1' + "0" * 5000 + "}]": "JSON array",
        json.dumps([ORDER] * 21): "may hold 20",
        json.dumps([ORDER, ORDER | {"quantity": 0}]): "Order 2: `quantity`",
        json.dumps([ORDER | {"tradingsymbol": "NOPE"}]): "Order 1: NSE:NOPE is not listed",
        json.dumps([ORDER | {"validity_ttl": "\0"}]): "Order 1: `validity_ttl`",
    }
    for items, cause in causes.items():
        response = program.ask("POST", "/baskets", name="Bad", items=items)
        assert response.status_code == 400
        assert cause in response.json()["message"]
    assert program.data("GET", "/baskets") == []


async def test_an_order_in_doubt_is_that_items_error_and_the_rest_still_go(monkeypatch):
    outcomes = [OutcomeUnknownError("key"), Done(7)]
    monkeypatch.setattr(placing.services, "send", AsyncMock(side_effect=outcomes))
    monkeypatch.setattr(placing.services, "request_of", Mock())
    request = Request({"client": ("127.0.0.1", 1)}, {}, b"")
    in_doubt, placed = await placing._Attempt(request, None, Placement(key="once", items=[ORDER, ORDER])).run()
    assert (in_doubt.status, in_doubt.code, placed) == (504, "OUTCOME_UNKNOWN", Done(7))
