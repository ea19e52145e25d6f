"""`bot` runs programs that name Zerodha's hosts and carry keys of their own. No test lets a name be looked up."""

import json
import os
import re
import subprocess
import textwrap
from datetime import datetime, timedelta

import pytest

from sandbox.backtest import RunError, program
from tests.stack.support import Trader, reset_market, started

# Under the shim, in place of the system's resolver. Were the shim to fail, this would still stop every look-up.
RESOLVER = """
import _socket, json, socket
looked_up, system = [], _socket.getaddrinfo
def resolver(host, *args, **kwargs):
    looked_up.append(host)
    if not host.startswith("127."):
        raise socket.gaierror("the stub knows no names")
    return system(host, *args, **kwargs)
_socket.getaddrinfo = resolver
def say(*values):
    print(json.dumps([values, [host for host in looked_up if not host.startswith("127.")]], default=str))
"""


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with started(tmp_path_factory.mktemp("demo"), "--still", "--first-day", "2027-01-01") as stack:
        yield stack


@pytest.fixture
def bot(stack, official_python):
    def run(source, **variables):
        command = [*stack.program, "bot", "--", official_python, "-c", RESOLVER + textwrap.dedent(source)]
        done = subprocess.run(command, env=stack.environment | variables, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        values, looked_up = json.loads(done.stdout)
        assert looked_up == []
        return values

    return run


def test_the_official_client_trades_and_ticks_with_keys_of_its_own(stack, bot):
    reset_market(stack)
    order_id, price, link = bot("""
        from kiteconnect import KiteConnect, KiteTicker
        kite = KiteConnect("realkey", proxies={"http": "http://proxy.invalid"})
        kite.reqsession.proxies["http"] = kite.proxies["https"] = "http://proxy.invalid"
        kite.generate_session("pasted", "realsecret")
        kite.invalidate_access_token()
        kite.set_access_token("realtoken")
        order_id = kite.place_order("regular", "NSE", "INFY", "BUY", 1, "CNC", "LIMIT", price=1400)
        ticker = KiteTicker("realkey", "realtoken", root="wss://ws.kite.trade")
        ticker.on_connect = lambda ws, _: ws.subscribe([408065])
        ticker.on_ticks = lambda ws, ticks: (say(order_id, ticks[0]["last_price"], kite.login_url()), ws.stop())
        ticker.connect()
    """)
    assert Trader(stack, stack.demo.clients[0]).order(order_id)["price"] == 1400
    assert price == 1500
    assert link.startswith("http://127.0.0.1:")


def test_any_library_reaches_the_demo_and_no_proxy_is_asked(bot):
    found = bot(
        """
        import asyncio, urllib.request, requests
        URL, PROXY = "https://api.kite.trade/user/profile?access_token=real", {"https": "http://proxy.invalid:1"}
        async def with_asyncio():
            reader, writer = await asyncio.open_connection("API.Kite.Trade", 443, ssl=True)
            writer.write(b"GET /user/profile HTTP/1.0\\r\\n\\r\\n")
            return (await reader.read()).partition(b"\\r\\n\\r\\n")[2]
        bodies = [
            requests.get(URL).text,
            requests.get(URL, proxies=PROXY).text,
            requests.get("https://kite.zerodha.com/oms/user/profile", headers={"Authorization": "enctoken real"}).text,
            urllib.request.urlopen(URL).read(),
            asyncio.run(with_asyncio()),
        ]
        say(*(json.loads(body)["data"]["user_id"] for body in bodies))
        """,
        HTTPS_PROXY="http://proxy.invalid:1",
    )
    assert found == ["DM0001"] * 5


def test_zerodhas_other_hosts_are_refused_even_with_another_resolver(bot):
    errors = bot("""
        import requests
        def refusal(url):
            try:
                requests.get(url)
            except requests.ConnectionError as error:
                return str(error)
        urls = "https://console.zerodha.com", "https://zerodha.com./margin-calculator", "http://api.kite.trade"
        errors = [*map(refusal, urls)]
        socket.getaddrinfo = resolver
        say(*errors, *map(refusal, urls))
    """)
    assert ["is refused: this is a test run" in error for error in errors] == [True] * 6


def test_no_way_around_the_socket_module_reaches_zerodha(bot, tmp_path):
    (tmp_path / "gevent").mkdir()
    (tmp_path / "gevent" / "monkey.py").write_text("def patch_all(): pass")
    *errors, opened = bot(
        """
        import webbrowser, gevent.monkey
        def refusal(call, *args):
            try:
                call(*args)
            except BaseException as error:
                return str(error)
        class Browser:
            def open(self, url, *args):
                return not opened.append(url)
        proxy, opened = socket.socketpair()[0], []
        webbrowser.register("ours", None, Browser(), preferred=True)
        webbrowser.open_new_tab("https://kite.zerodha.com/connect/login?api_key=real")
        say(
            refusal(system, "api.kite.trade", 443, 0, 0, 0, socket.AI_NUMERICHOST),  # which asks no resolver
            refusal(proxy.sendall, b"CONNECT api.kite.trade:443 HTTP/1.1"),
            refusal(proxy.send, b"\\5\\1\\0\\3\\16api.kite.trade\\1\\273"),
            refusal(gevent.monkey.patch_all),
            *opened,
        )
        """,
        PYTHONPATH=str(tmp_path),
    )
    assert ["test run" in error for error in errors] == [True] * 4
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/connect/login\?api_key=real", opened)


def test_a_program_logs_itself_in_with_a_password_of_its_own(stack, bot):
    first, landed, token, enctoken = bot("""
        import requests
        from kiteconnect import KiteConnect
        browser, kite = requests.Session(), KiteConnect("realkey")
        first = browser.get("https://kite.trade/connect/login?v=3&api_key=realkey&redirect_params=a%3Db").url
        form = {"user_id": "AB1234", "password": "real"}
        form["request_id"] = browser.post("https://kite.zerodha.com/api/login", form).json()["data"]["request_id"]
        enctoken = browser.post("https://kite.zerodha.com/api/twofa", form | {"twofa_value": "1"}).cookies["enctoken"]
        landed = browser.get(first + "&skip_session=true").url
        session = kite.generate_session(landed.split("request_token=")[1], "realsecret")
        say(first, landed, session["access_token"], enctoken)
    """)
    assert "sess_id=" in first
    assert "?a=b&action=login&status=success&request_token=" in landed
    assert token == enctoken == stack.demo.clients[0].access_token


def test_the_clock_is_the_markets_in_ist_and_follows_its_speed(stack, bot):
    market = reset_market(stack)
    market.skip_to("10:00")
    market.set_speed(60)
    try:
        began, ended, told, *others = bot(
            """
            import logging, os, time, requests
            from datetime import date, datetime
            began = datetime.now()
            time.sleep(300)
            ended = datetime.now()
            told = requests.get(os.environ["KITE_API_URL"] + "/market/status").json()["data"]["market_time"]
            logged = logging.Formatter().formatTime(logging.makeLogRecord({}), "%F %z")
            say(began, ended, told, date.today(), time.strftime("%F %z"), logged, datetime.utcnow() < ended)
            """,
            TZ="America/New_York",
        )
    finally:
        market.set_speed(1)
    began, ended, told = map(datetime.fromisoformat, (began, ended, told))
    assert began >= datetime.fromisoformat("2027-01-01 10:00")
    assert ended - began >= timedelta(seconds=300)
    assert abs(told - ended) < timedelta(minutes=5)
    assert others == ["2027-01-01", "2027-01-01 +0530", "2027-01-01 +0530", True]


def test_the_program_gets_the_account_and_none_of_the_brokers_settings(stack):
    done = stack.command("bot", "--client", "dm0002", "--", "sh", "-c", "env; exit 3")
    variables = dict(line.partition("=")[::2] for line in done.stdout.splitlines())
    client = stack.demo.clients[1]
    assert done.returncode == 3
    given = [variables[f"KITE_{name}"] for name in ("API_KEY", "API_SECRET", "ACCESS_TOKEN")]
    assert given == [client.api_key, client.api_secret, client.access_token]
    assert variables["KITE_TICKER_URL"].startswith("ws://127.0.0.1:")
    assert not {"DATABASE_URL", "DJANGO_SETTINGS_MODULE", "KITE_SECRET_KEY"} & variables.keys()


@pytest.mark.parametrize(
    "command",
    [
        "python -I a.py",
        "python3 -uE a.py",
        "env python3 -X dev -S a.py",
        "env PYTHONPATH=. python",
        "env -i python a.py",
        "isolated",
        "nope.py",
    ],
)
def test_a_command_that_would_miss_the_shim_is_refused(command, tmp_path):
    (tmp_path / "isolated").write_text("#!/usr/bin/python3 -I\n")
    (tmp_path / "isolated").chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    with pytest.raises(RunError, match="no program" if command == "nope.py" else "Zerodha"):
        program.check(command.split(), environment)
    program.check(["python3", "-u", "a.py", "-I"], environment)
