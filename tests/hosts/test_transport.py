"""An RMS's TCP port, on loopback."""

import asyncio
import contextlib
import random
import socket
import ssl

import msgspec
import pytest
import uvloop

from common.ipc import tls
from common.ipc.link import Link, RpcClient, host_and_port
from orders.transport import Dial, listening

FRAME = len(body := msgspec.msgpack.encode([(1, "buy")])).to_bytes(4) + body


class Shouter(Link):
    def __init__(self):
        super().__init__(tuple[int, str])

    def receive(self, message):
        self.send((message[0], message[1].upper()))


@pytest.fixture
def beside_an_owner(settings):
    """Runs `visit(address)`, and returns the links that the owner gave out."""
    settings.RMS_HOST = "127.0.0.1"

    async def serve(visit):
        links = []
        async with listening(lambda: links.append(Shouter()) or links[-1]) as address, asyncio.timeout(30):
            await visit(address)
        return links

    return lambda visit: uvloop.run(serve(visit))


async def dial(address):
    call = Dial(address, RpcClient(str))
    await call.opening
    return call


async def answer_to(address, data, context=None):
    reader, writer = await asyncio.open_connection(*host_and_port(address.split()[0]), ssl=context)
    with contextlib.closing(writer), contextlib.suppress(OSError):
        writer.write(data)
        return await reader.read()
    return b""


@pytest.mark.parametrize(("caller", "family"), [("127.0.0.1", socket.AF_UNIX), ("127.0.0.2", socket.AF_INET)])
def test_its_own_host_takes_the_unix_socket_and_another_takes_tls(beside_an_owner, settings, caller, family):
    async def visit(address):
        settings.RMS_HOST = caller
        link = (await dial(address)).link
        assert await link.call("buy" * 100_000) == "BUY" * 100_000
        end, is_remote = link._transport.get_extra_info("socket"), family == socket.AF_INET
        assert (end.family, bool(link._transport.get_extra_info("cipher"))) == (family, is_remote)
        assert bool(end.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)) == is_remote

    assert len(beside_an_owner(visit)) == 1


def test_an_owner_with_another_secret_is_not_trusted(beside_an_owner, settings, caplog):
    async def visit(address):
        settings.RMS_HOST, settings.SECRET_KEY = "127.0.0.2", "another"
        assert (await dial(address)).is_over

    assert not beside_an_owner(visit)
    assert "does not have this host's KITE_SECRET_KEY" in caplog.text


@pytest.mark.parametrize("secret", ["another", None])
def test_a_caller_with_another_secret_or_none_is_refused(beside_an_owner, secret):
    context = tls.context.__wrapped__(secret, is_server=False) if secret else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # so that it is the owner who refuses

    async def visit(address):
        assert await answer_to(address, FRAME, context) == b""

    assert not beside_an_owner(visit)


@pytest.mark.parametrize("data", [FRAME, random.Random(1).randbytes(5000), b""], ids=["plain", "junk", "silence"])
def test_what_is_not_tls_is_refused_and_the_owner_serves_on(beside_an_owner, settings, data):
    async def visit(address):
        assert b"BUY" not in await answer_to(address, data)
        settings.RMS_HOST = "127.0.0.2"
        assert await (await dial(address)).link.call("sell") == "SELL"

    assert len(beside_an_owner(visit)) == 1


def test_a_dial_gives_up_on_a_host_that_says_nothing():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        assert uvloop.run(dial(f"127.0.0.1:{mute.getsockname()[1]} /gone.sock")).is_over


def test_one_host_opens_no_port_and_each_spell_has_a_new_address(settings):
    async def address():
        async with listening(Shouter) as address:
            return address

    first, second = uvloop.run(address()), uvloop.run(address())
    assert first != second
    assert first.startswith(str(settings.RUN_DIR))
