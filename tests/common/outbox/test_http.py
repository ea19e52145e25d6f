import socket
import ssl
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from common.outbox import http
from common.outbox.batches import DeliveryError
from tests.common.outbox.receiver import answer, never_finish, receiving


@pytest.fixture
def poster():
    return http.Poster(allow_loopback=True)


@pytest.fixture
def post(poster):
    return lambda url: poster.start(poster.post(url, b"{}", {})).result()


@pytest.fixture
def resolve(monkeypatch):
    """Makes every name resolve to one address, and lists the names asked for."""

    def stub(address):
        def getaddrinfo(host, port, *_, **__):
            if host != address:
                asked.append(host)
            family, scope = (socket.AF_INET6, (0, 0)) if ":" in address else (socket.AF_INET, ())
            return [(family, socket.SOCK_STREAM, 6, "", (address, port, *scope))]

        asked = []
        monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
        return asked

    return stub


def test_loopback_is_refused_by_default(receiver, settings):
    poster = http.poster(allow_loopback=settings.POSTBACK_ALLOW_LOOPBACK)
    for url in (receiver.url, receiver.url.replace("127.0.0.1", "localhost")):
        with pytest.raises(DeliveryError, match="not a public address"):
            poster.start(poster.post(url, b"{}", {})).result()
    assert receiver.received == []


@pytest.mark.parametrize(
    "address", ["10.0.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1", "0.0.0.0", "fd00::1", "::ffff:10.0.0.1"]
)
def test_allowing_loopback_allows_no_other_private_address(address, resolve, poster, post):
    async def connect(_, target):
        tried.append(target)
        raise ConnectionRefusedError

    tried = []
    resolve(address)
    poster._loop.sock_connect = connect
    with pytest.raises(DeliveryError, match="not a public address"):
        post("http://hook.test/")
    assert tried == []


def test_a_name_is_resolved_once_and_no_proxy_is_used(post, receiver, resolve, monkeypatch):
    with receiving() as proxy:
        asked = resolve("127.0.0.1")
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        post(f"http://hook.test:{receiver.server_port}/")
    assert (asked, proxy.received) == (["hook.test"], [])
    assert receiver.received[0][0]["Host"] == f"hook.test:{receiver.server_port}"


def test_a_certificate_is_checked_against_the_name(post, resolve, monkeypatch, tmp_path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=hook.test")
    now, day, pem = datetime.now(UTC), timedelta(days=1), serialization.Encoding.PEM
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("hook.test")]), critical=False)
    (path := tmp_path / "hook.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        + builder.sign(key, hashes.SHA256()).public_bytes(pem)
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(path)
    with receiving(tls) as server:
        resolve("127.0.0.1")
        with pytest.raises(DeliveryError, match=r"self.signed"):
            post(f"https://hook.test:{server.server_port}/")
        monkeypatch.setattr(aiohttp.connector, "_SSL_CONTEXT_VERIFIED", ssl.create_default_context(cafile=path))
        with pytest.raises(DeliveryError, match="mismatch"):
            post(f"https://other.test:{server.server_port}/")
        post(f"https://hook.test:{server.server_port}/")
    assert len(server.received) == 1


def test_a_redirect_is_not_followed(post, receiver):
    receiver.script = [answer(307)]
    with pytest.raises(DeliveryError, match="HTTP 307"):
        post(receiver.url)
    assert len(receiver.received) == 1


def test_an_answer_that_trickles_for_ever_times_out(post, receiver, monkeypatch):
    monkeypatch.setattr(http, "TIMEOUT_S", 0.3)
    receiver.script = [never_finish(b"HTTP/1.1 200 OK\r\nX-Slow: ")]
    with pytest.raises(DeliveryError, match="No answer"):
        post(receiver.url)


def test_an_endless_body_is_not_read(post, receiver):
    receiver.script = [never_finish(b"HTTP/1.1 200 OK\r\n\r\n")]
    post(receiver.url)
    assert len(receiver.received) == 1


def test_a_connection_is_kept_without_its_cookies_and_replaced_if_it_was_closed(post, receiver):
    def stay(handler):
        ports.append(handler.client_address[1])
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nSet-Cookie: whose=first\r\nContent-Length: 2\r\n\r\nok")
        handler.close_connection = False

    def hang_up(handler):
        handler.close_connection = True

    ports = []
    receiver.script = [stay, stay, hang_up]
    for _ in range(3):
        post(receiver.url.replace("127.0.0.1", "localhost"))
    assert ports[0] == ports[1]
    assert [headers["Cookie"] for headers, _ in receiver.received] == [None] * 4
