"""One client cannot take another's share of a server."""

import http.client
import json
import os
import select
import signal
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from hashlib import sha256
from urllib.parse import urlsplit

import psutil
import pytest

from tests.stack.support import Trader, database, open_accounts, shell
from tests.support import eventually

SECOND_APP = """
from accounts.limits import SANDBOX_LIMITS
from accounts.models import Client
from accounts.services import create_app, mint_token
app = create_app(client=Client.objects.get(id={client!r}), redirect_url="http://127.0.0.1/", **SANDBOX_LIMITS)
print(f"token {{app.api_key}}:{{mint_token(app=app)}}")
"""
BLOCKED = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = %s::regclass"


@pytest.fixture(scope="module")
def unused_traders(stack):
    return open_accounts(stack, "FS", 24)


@pytest.fixture(params=["api", "web"])
def server(request):
    return request.param


@pytest.fixture
def send(stack, server):
    """Sends a request on a connection of its own, and does not wait for the reply."""
    with ExitStack() as connections:

        def send(path, authorization="", method="GET", body=None):
            connection = http.client.HTTPConnection(urlsplit(getattr(stack.demo, server)).netloc, timeout=30)
            headers = {"Authorization": authorization, "Content-Type": "application/x-www-form-urlencoded"}
            connections.enter_context(closing(connection)).request(method, path, body, headers)
            return connection

        yield send


def outcome(connection):
    reply = connection.getresponse()
    body = reply.read()
    return reply.status if reply.status == 200 else (reply.status, json.loads(body)["code"])


@contextmanager
def stuck_on(stack, table):
    """Requests that read the table wait. Yields a function that counts them."""
    with database(stack) as connection, connection.transaction():
        connection.execute(f"LOCK {table}")
        yield lambda: connection.execute(BLOCKED, [table]).fetchone()[0]


def first_refusal(connections):
    ready, _, _ = select.select([each.sock for each in connections], [], [], 30)
    connections.remove(refused := next(each for each in connections if each.sock in ready))
    return outcome(refused)


@pytest.mark.parametrize(
    ("path", "table", "running", "waiting"),
    [("/baskets", "baskets_basket", 2, 40), ("/reports/margins", "reports_marginstatement", 1, 6)],
)
def test_a_client_has_one_share_whatever_its_tokens(stack, server, send, trader, other, path, table, running, waiting):
    tokens = [trader.credentials.authorization, shell(stack, SECOND_APP.format(client=trader.credentials.user_id))]
    other = Trader(stack, other.credentials, getattr(stack.demo, server))
    with stuck_on(stack, table) as stuck:
        sent = [send(path, tokens[number % 2].strip()) for number in range(running + waiting + 1)]
        assert first_refusal(sent) == (429, "RATE_LIMITED")
        eventually(lambda: stuck() == running)
        assert (other.get("/gtt/triggers"), other.get("/reports/tradebook")["rows"]) == ([], [])
    assert Counter(map(outcome, sent)) == {200: running + waiting}


def test_a_clients_reads_of_history_leave_a_thread_for_others(stack, server, send, trader, other):
    with stuck_on(stack, "orders_trade"):
        sent = [send("/history/trades", trader.credentials.authorization) for _ in range(34)]
        assert first_refusal(sent) == (429, "RATE_LIMITED")
        assert outcome(send("/health/ready")) == 200
    assert Counter(map(outcome, sent)) == {200: 33}


def test_callers_with_no_login_take_no_thread_of_a_client(stack, server, send, trader):
    trader = Trader(stack, trader.credentials, getattr(stack.demo, server))
    with stuck_on(stack, "accounts_requesttoken") as stuck:
        form = f"api_key={trader.credentials.api_key}&request_token=x&checksum={checksum(trader, 'x')}"
        sent = [send("/session/token", f"token a:{number}", "POST", form) for number in range(102)]
        assert first_refusal(sent) == (429, "RATE_LIMITED")
        eventually(lambda: stuck() == 1)
        assert trader.get("/gtt/triggers") == []
    assert Counter(map(outcome, sent)) == {(403, "INVALID_REQUEST_TOKEN"): 101}


def checksum(trader, request_token):
    return sha256((trader.credentials.api_key + request_token + trader.credentials.api_secret).encode()).hexdigest()


def test_a_request_whose_caller_has_gone_is_not_run(stack, server, send, trader):
    token, before = trader.credentials.authorization, trader.get("/watchlists")
    with stuck_on(stack, "baskets_basket") as stuck:
        running = [send("/baskets", token) for _ in range(2)]
        eventually(lambda: stuck() == 2)
        abandoned = [send("/watchlists", token, "POST", f"name=gone{number}") for number in range(41)]
        assert first_refusal(abandoned) == (429, "RATE_LIMITED")
        for each in abandoned:
            each.close()
        assert outcome(send("/health/ready")) == 200  # by now the server has seen them close
        kept = send("/watchlists", token, "POST", "name=kept")
    assert [*map(outcome, [*running, kept])] == [200] * 3
    assert [each["name"] for each in trader.get("/watchlists")[len(before) :]] == ["kept"]


def test_a_hot_read_whose_caller_has_gone_gives_up_its_room(stack, send, trader):
    token = trader.credentials.authorization
    with stuck_on(stack, "orders_trade"):
        for _ in range(2):
            abandoned = [send("/history/trades", token) for _ in range(34)]
            assert first_refusal(abandoned) == (429, "RATE_LIMITED")
            for each in abandoned:
                each.close()
            assert outcome(send("/health/ready")) == 200
        kept = send("/history/trades", token)
        assert outcome(send("/health/ready")) == 200
    assert outcome(kept) == 200


def test_a_burst_like_the_terminals_first_is_all_answered(send, trader):
    paths = ["/user/profile", "/user/risk", "/watchlists", "/gtt/triggers", "/alerts", "/baskets", "/notifications"]
    paths += ["/orders", "/portfolio/positions", "/portfolio/holdings", "/user/margins", "/orders/updates?since=0"]
    paths += ["/reports/pnl", "/app/"]
    sent = [send(path, trader.credentials.authorization) for path in paths * 4]  # as four tabs would
    assert Counter(map(outcome, sent)) == {200: len(sent)}


def test_reports_are_made_by_a_process_of_low_priority_that_is_replaced_if_it_dies(stack, server, send, trader):
    token, serving = trader.credentials.authorization, psutil.Process(stack.pid(server))
    with stuck_on(stack, "reports_marginstatement") as stuck:
        asked = send("/reports/margins.xlsx", token)
        eventually(stuck)
        assert {worker.nice() > serving.nice() for worker in serving.children()} == {True}
        for worker in serving.children():
            os.kill(worker.pid, signal.SIGKILL)
        assert outcome(asked) == (503, "SERVICE_UNAVAILABLE")
    # An idle one that is still dying would be given the next request.
    eventually(lambda: all(worker.status() == psutil.STATUS_ZOMBIE for worker in serving.children()))
    assert send("/reports/margins.xlsx", token).getresponse().read().startswith(b"PK")
