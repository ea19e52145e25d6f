"""deploy/nginx.conf, under real nginx, with only its addresses and paths changed."""

import json
import os
import re
import socket
import ssl
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests
from websockets.sync.client import connect

from common import conda
from kite.routes import HOT_ROUTES
from sandbox.demo import ports
from tests.stack.support import Trader, order_updates
from tests.support import eventually

CONFIG = Path(__file__).parents[2] / "deploy" / "nginx.conf"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", folder / "key.pem", "-out", folder / "fullchain.pem"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    subprocess.run([programs() / "openssl", "req", "-x509", *key, *subject, *files], check=True, capture_output=True)
    return folder / "fullchain.pem"


def programs():
    return conda.installed("nginx1", ["nginx 1.*", "openssl"], what="nginx") / "bin"


@contextmanager
def proxy(stack, certificate, folder, **upstreams):
    plain, secure = ports.pick(2)
    upstreams = {name: urlsplit(getattr(stack.demo, name)).netloc for name in ("web", "api", "ticker")} | upstreams
    text = CONFIG.read_text()
    for old, new in {
        "127.0.0.1:8000": upstreams["web"],
        "127.0.0.1:8001": upstreams["api"],
        "127.0.0.1:8002": upstreams["ticker"],
        "listen 80;": f"listen 127.0.0.1:{plain};",
        "listen 443 ": f"listen 127.0.0.1:{secure} ",
        "/etc/kite/tls": str(certificate.parent),
        "/var/log/nginx": str(folder),
    }.items():
        assert old in text
        text = text.replace(old, new)
    temporary = " ".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    user = "user root root;" if os.geteuid() == 0 else ""
    main = f"{user} daemon off; master_process off; pid {folder}/pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {temporary}\n{text} }}")
    with subprocess.Popen([programs() / "nginx", "-e", folder / "start.log", "-c", folder / "nginx.conf"]) as nginx:
        try:
            eventually(lambda: nginx.poll() is not None or is_listening(secure))
            assert nginx.poll() is None, (folder / "start.log").read_text()
            yield f"http://127.0.0.1:{plain}", f"https://127.0.0.1:{secure}"
        finally:
            nginx.terminate()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def through(root, trader, certificate):
    proxied = Trader(trader.stack, trader.credentials, root)
    proxied.session.verify = str(certificate)
    return proxied


def logged(folder):
    return [json.loads(line) for line in (folder / "kite.log").read_text().splitlines()]


def test_a_client_trades_over_tls_and_no_token_is_logged(stack, trader, certificate, tmp_path):
    token = trader.credentials.access_token
    with proxy(stack, certificate, tmp_path) as (plain, secure):
        client = through(secure, trader, certificate)
        url = f"{secure.replace('https', 'wss')}/?api_key={trader.credentials.api_key}&access_token={token}"
        with connect(url, ssl=ssl.create_default_context(cafile=certificate), proxy=None) as ticker:
            order_id = client.rest()
            assert next(order_updates(ticker))["order_id"] == order_id

        names = [f"NFO:BANKNIFTY27JAN{strike}0000000CE" for strike in range(1000, 1999)]
        reply = client.call("GET", "/quote/ltp", params={"i": [*names, "NSE:INFY"]})
        assert len(reply.request.path_url) > 35_000
        assert list(reply.json()["data"]) == ["NSE:INFY"]
        assert "max-age" in reply.headers["Strict-Transport-Security"]
        assert client.get("/user/profile")["user_id"] == trader.credentials.user_id
        assert client.call("GET", "/quote?i=" + "A" * 50_000).json()["code"] == "URI_TOO_LONG"
        assert client.call("POST", "/orders/regular", data=b"x" * 70_000).json()["code"] == "BODY_TOO_LARGE"
        assert requests.get(plain, allow_redirects=False, timeout=10).headers["Location"].startswith("https://")

    upstream = {line["path"]: line["upstream"] for line in logged(tmp_path)}
    assert upstream["/"] == urlsplit(stack.demo.ticker).netloc
    assert upstream["/user/profile"] == urlsplit(stack.demo.web).netloc
    assert not any(token in log.read_text() for log in tmp_path.glob("*.log"))


def test_every_hot_route_goes_to_api_and_a_silent_one_is_not_called_a_failure(stack, trader, certificate, tmp_path):
    nobody = f"127.0.0.1:{ports.pick(1)[0]}"
    with proxy(stack, certificate, tmp_path, api=nobody) as (_, secure):
        client = through(secure, trader, certificate)
        for route in HOT_ROUTES:
            reply = client.call(route.method, re.sub(r"\{\w+\}", "1", route.path))
            assert (reply.status_code, reply.json().get("code")) == (504, "OUTCOME_UNKNOWN"), route
        assert client.call("GET", "/instruments/NSE").status_code == 200
