"""What a login may do, on the hot routes, the socket and DRF alike."""

import asyncio
from types import SimpleNamespace

import pytest
from redis import RedisError

from accounts import authentication, callers, read_limits, services
from accounts.authentication import caller_of, cookie_name, login_of, login_of_socket, on_revoked
from accounts.limits import ReadLimits
from accounts.logins import Credential, Login
from accounts.models import App
from accounts.read_limits import ReadLimiter
from common import redis
from common.db.aio import in_thread
from common.errors import ApiError
from tests.accounts.support import Program, hot_request

ORDER = "POST", "/orders/regular"


@pytest.fixture
def account(transactional_db, account):
    return account


@pytest.fixture
def cookie(terminal):
    return f"other=1; {cookie_name()}={terminal.browser.cookies[cookie_name()].value}"


@pytest.fixture
def proxies(settings):
    settings.TRUSTED_PROXIES = ["10.0.0.0/8", "::1"]
    callers._caller.cache_clear()
    yield
    callers._caller.cache_clear()


@pytest.fixture
def clock(monkeypatch, fresh_redis):
    now = SimpleNamespace(s=1000)
    monkeypatch.setattr(read_limits, "time", SimpleNamespace(time=lambda: now.s, monotonic=lambda: now.s))
    monkeypatch.setattr(redis, "TIMEOUT_S", 30)
    monkeypatch.setattr(authentication, "_limiter", ReadLimiter())
    return now


def change_app(**settings):
    services.change_app(App.objects.get(), **settings)


async def outcome(attempt):
    try:
        await attempt
    except ApiError as error:
        return error.code
    return "allowed"


def hot(*route, **others):
    return outcome(login_of(hot_request(*route, **others)))


async def test_the_cookie_reads_freely_and_writes_with_its_csrf_token(terminal, cookie):
    assert await hot("GET", "/orders", Cookie=cookie) == "allowed"
    assert await hot(*ORDER, Cookie=cookie) == "CSRF_FAILED"
    assert await hot(*ORDER, Cookie=cookie, **terminal.headers) == "allowed"
    assert await hot(*ORDER, Cookie=cookie, Authorization="token a:b", **terminal.headers) == "INVALID_TOKEN"


async def test_only_our_own_pages_open_a_socket_with_the_cookie_until_it_is_revoked(terminal, cookie, settings):
    settings.WEB_URL = "https://trade.example"

    def connect(**origin):
        return login_of_socket(hot_request("GET", "/", Cookie=cookie, Host="ws.example", **origin).scope)

    for origin in ("https://trade.example.net", "https://trade.example:8443", "http://ws.example", "null"):
        assert await outcome(connect(Origin=origin)) == "INVALID_TOKEN"
    assert await outcome(connect()) == "INVALID_TOKEN"
    assert await outcome(connect(Origin="https://ws.example")) == "allowed"
    closed = asyncio.Event()
    on_revoked(await connect(Origin="https://trade.example"), closed.set)
    await in_thread(services.end_all_logins, "DC1")
    await asyncio.wait_for(closed.wait(), 30)
    assert await hot("GET", "/orders", Cookie=cookie) == "INVALID_TOKEN"


async def test_a_read_only_key_changes_nothing_on_any_hot_route(account):
    await in_thread(change_app, read_only=True)
    assert await hot("GET", "/orders", **Program(account).headers) == "allowed"
    for route in (ORDER, ("PUT", "/orders/regular/1"), ("DELETE", "/user/kill-switch"), ("PATCH", "/not/yet/written")):
        assert await hot(*route, **Program(account).headers) == "READ_ONLY_KEY"


def test_a_read_only_key_reads_and_calculates_in_drf(program):
    change_app(read_only=True)
    assert program.data("GET", "/watchlists")
    assert program.refusal("POST", "/watchlists", name="Mine") == (403, "READ_ONLY_KEY")
    assert program.browser.post("/charges/orders", "[]", "application/json", headers=program.headers).status_code == 200


async def test_writes_must_come_from_a_static_ip(account, proxies):
    await in_thread(change_app, static_ips=["203.0.113.7", "198.51.100.0/24", "2001:db8::/32"])
    headers = Program(account).headers
    for address in ("203.0.113.7", "::ffff:203.0.113.7", "198.51.100.200", "2001:db8:1::1"):
        assert await hot(*ORDER, address, **headers) == "allowed"
    for address in ("203.0.113.8", "2001:db9::1", "10.0.0.1", ""):
        assert await hot(*ORDER, address, **headers) == "ADDRESS_NOT_ALLOWED"
        assert await hot("GET", "/orders", address, **headers) == "allowed"
    forwarded = headers | {"X-Forwarded-For": "203.0.113.7"}
    assert await hot(*ORDER, "10.0.0.1", **forwarded) == "allowed"
    assert await hot(*ORDER, "203.0.113.8", **forwarded) == "ADDRESS_NOT_ALLOWED"
    assert await in_thread(Program(account).refusal, "POST", "/baskets") == (403, "ADDRESS_NOT_ALLOWED")


@pytest.mark.parametrize(
    ("peer", "forwarded", "address"),
    [
        ("192.0.2.1", "203.0.113.7", "192.0.2.1"),
        ("10.0.0.1", "203.0.113.7, 192.0.2.1", "192.0.2.1"),
        ("::1", "203.0.113.7, 2001:DB8::1, 10.0.0.2", "2001:db8::1"),
        ("10.0.0.1", "203.0.113.7, junk", ""),
        ("10.0.0.1", "", "10.0.0.1"),
    ],
)
def test_only_what_our_proxies_append_is_believed(proxies, peer, forwarded, address):
    request = hot_request(*ORDER, peer, **{"X-Forwarded-For": forwarded, "User-Agent": "a\0é" + "b" * 500})
    assert caller_of(request) == (address, "a???" + "b" * 196)


def limited(app_id=1, others=10):
    return Login("DC1", app_id, False, Credential("", ""), 0, read_limits=ReadLimits(1, 3, others))


async def allowed(processes, login, path, attempts):
    results = [await outcome(processes[n % len(processes)].count(login, path)) for n in range(attempts)]
    assert set(results) <= {"allowed", "RATE_LIMITED"}
    return results.count("allowed")


async def test_kites_limits_are_exact_across_processes_for_each_app_kind_and_second(clock):
    processes = [ReadLimiter() for _ in range(3)]
    paths = "/quote/ltp", "/instruments/historical/1/day", "/orders"
    for clock.s, app_id in ((1000, 1), (1000, 2), (1001, 1)):
        assert [await allowed(processes, limited(app_id), path, 30) for path in paths] == [1, 3, 10]


async def test_a_large_limit_is_right_to_a_hundredth_a_process(clock):
    assert 1000 <= await allowed([ReadLimiter(), ReadLimiter()], limited(others=1000), "/orders", 1500) <= 1020


async def test_reads_flow_while_redis_is_away_and_are_limited_when_it_is_back(clock):
    processes, tries = [ReadLimiter()], []

    def away():
        tries.append(1)
        raise RedisError

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(redis, "client", away)
        assert (await allowed(processes, limited(), "/quote", 5), len(tries)) == (5, 1)
    clock.s += read_limits.REST_S
    assert await allowed(processes, limited(), "/quote", 5) == 1


async def test_drf_and_hot_reads_share_one_limit_which_orders_ignore(account, clock):
    await in_thread(change_app, others_per_second=2)
    program = Program(account)
    assert await hot("GET", "/orders", **program.headers) == "allowed"
    first, second = [await in_thread(program.ask, "GET", "/user/profile") for _ in range(2)]
    assert (first.status_code, second.status_code) == (200, 429)
    assert (second.json()["error_type"], second.json()["message"]) == ("NetworkException", "Too many requests")
    assert await hot("GET", "/orders", **program.headers) == "RATE_LIMITED"
    assert await hot(*ORDER, **program.headers) == "allowed"
