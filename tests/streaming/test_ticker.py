"""The ticker over real sockets, under both servers."""

import asyncio
import json
import os
import socket
import sys
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import msgspec
import pytest
from django.db import connection
from websockets import ConnectionClosed, InvalidStatus, connect

from accounts.services import revoke_token
from common import degradation, redis
from common.clock import real_time_us
from common.db.aio import in_thread
from marketdata.feed.publisher import Publisher
from orders.cache import account_messages
from sandbox.demo import ports
from sandbox.demo.children import Child, stop, wait_until
from tests.marketdata.support import INFY, LEASE, NIFTY, NOON_US, eventually, publish, quote, split_frame

pytestmark = pytest.mark.usefixtures("own_redis")

DELAYED = {
    "type": "error",
    "code": "PRICES_DELAYED",
    "data": "Prices are delayed since 12:00:00. Order updates continue.",
    "since": "2026-01-01 12:00:00",
    "instrument_tokens": None,
}


@pytest.fixture(scope="module", params=["uvicorn", "daphne"])
def server(request, django_db_setup, spare_redis, tmp_path_factory):
    port = ports.pick(1)[0]
    database = urlsplit(os.environ["DATABASE_URL"])._replace(path=f"/{connection.settings_dict['NAME']}").geturl()
    options = {
        "cwd": Path(__file__).parents[2],
        "env": os.environ | {"DATABASE_URL": database, "REDIS_URL": spare_redis.redis_url},
    }
    command = [sys.executable, "-m", request.param, "--port", str(port), "tests.streaming.asgi:application"]
    if request.param == "uvicorn":
        command += ["--http", "common.http.server:Protocol", "--ws-per-message-deflate", "false"]
    child = Child(request.param, command, tmp_path_factory.mktemp("ticker"), options)

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    child.start()
    try:
        wait_until(is_listening, child.name, [child])
        yield child.name, port
        assert "Traceback" not in child.log.read_text()
    finally:
        stop(child)


@pytest.fixture
def dial(server):
    def dial(login, **options):
        url = f"ws://127.0.0.1:{server[1]}/?{urlencode(login)}"
        return connect(url, proxy=None, compression=None, open_timeout=30, **options)

    return dial


@pytest.fixture
def other_login(new_login):
    return new_login("AB0002")


async def ask(ticker, action, value):
    await ticker.send(json.dumps({"a": action, "v": value}))


async def next_message(ticker, *, with_notices=False):
    async with asyncio.timeout(30):
        while (message := await ticker.recv()) == b"\0" or (not with_notices and "PRICES_" in str(message)):
            pass
    return json.loads(message) if isinstance(message, str) else split_frame(message)


async def tick_of(ticker, price):
    """Passes over whatever an earlier test left on the server's board."""
    while (ticks := await next_message(ticker))[0][1] != price:
        pass
    return ticks


async def ending(ticker):
    """The last message, and the close code."""
    last = None
    try:
        while True:
            last = await next_message(ticker)
    except ConnectionClosed as closed:
        return last, closed.rcvd.code


async def test_a_bad_token_is_refused_with_403(dial, login):
    for credentials in ({}, login | {"access_token": "wrong"}, login | {"api_key": "\0₹"}):
        with pytest.raises(InvalidStatus, match="HTTP 403"):
            await dial(credentials)


async def test_snapshots_modes_changes_and_heartbeats(dial, login):
    publisher = Publisher(LEASE)
    await publish(publisher, quote(101), quote(102, NIFTY))
    async with dial(login) as ticker:
        assert await ticker.recv() == b"\0"
        await ask(ticker, "subscribe", [INFY, 999])
        assert [len(packet) * 4 for packet in await tick_of(ticker, 101)] == [44]
        await ask(ticker, "mode", ["full", [INFY, NIFTY]])
        assert [len(packet) * 4 for packet in await next_message(ticker)] == [184]
        await ask(ticker, "mode", ["ltp", [INFY]])
        assert await next_message(ticker) == [(INFY, 101)]
        await publish(publisher, quote(101))
        assert await ticker.recv() == b"\0"
        await publish(publisher, quote(103), quote(104, NIFTY))
        assert await next_message(ticker) == [(INFY, 103)]

        await ask(ticker, "unsubscribe", [INFY])
        await ask(ticker, "subscribe", [str(NIFTY)])
        assert [len(packet) * 4 for packet in await tick_of(ticker, 104)] == [28]
        await publish(publisher, quote(105), quote(106, NIFTY))
        assert [packet[:2] for packet in await next_message(ticker)] == [(NIFTY, 106)]


@pytest.fixture
def journal(settings):
    """Commits numbered messages for a client, and returns them as the RMS would publish them."""

    def commit(client_id, numbers):
        with (settings.DATA_DIR / f"{client_id}.journal").open("a") as file:
            file.writelines(f'{{"₹": {number}}}\n' for number in numbers)
        return [(client_id, numbers[-1], [{"₹": number} for number in numbers])]

    yield commit
    for path in settings.DATA_DIR.glob("*.journal"):
        path.unlink()


async def announce(messages):
    await redis.client().publish(account_messages.channel(), msgspec.msgpack.encode(messages))


async def numbers(ticker, count):
    return [(await next_message(ticker))["₹"] for _ in range(count)]


async def test_account_messages_reach_each_of_the_clients_sockets_in_order(dial, login, other_login, journal):
    async with dial(login) as first, dial(login) as second, dial(other_login) as other:
        for start in range(1, 501, 50):
            await announce(journal("AB0001", range(start, start + 50)))
        await announce(journal("ABSENT", [1]) + journal("AB0002", [1]))
        for ticker in (first, second):
            assert await numbers(ticker, 500) == list(range(1, 501))
        assert await numbers(other, 1) == [1]


async def test_messages_that_were_repeated_or_never_published_arrive_once_and_in_order(dial, login, journal):
    old = journal("AB0001", [1, 2, 3])
    async with dial(login) as fresh, dial(login | {"since": 1}) as returning:
        journal("AB0001", [4, 5, 6])
        await announce(old + journal("AB0001", [7]) * 2)
        assert await numbers(fresh, 4) == [4, 5, 6, 7]
        journal("AB0001", [8])
        await announce([account_messages.CATCH_UP])
        assert await numbers(fresh, 1) == [8]
        assert await numbers(returning, 7) == [2, 3, 4, 5, 6, 7, 8]


async def test_junk_gets_an_error_and_an_oversized_message_a_close(dial, login):
    junk = ["", "hello", "[]", b"\xff", '{"a": "dance", "v": []}', '{"a": "subscribe", "v": [1.5]}']
    junk += ['{"a": "subscribe", "v": [-1]}', '{"a": "mode", "v": ["all", [1]]}', '{"x": ' + "[" * 50_000]
    async with dial(login) as ticker:
        for message in junk:
            await ticker.send(message)
            reply = await next_message(ticker)
            assert (reply["type"], reply["data"][:9]) == ("error", "Send JSON")
        await ask(ticker, "subscribe", list(range(10**6, 10**6 + 3000)))
        await ask(ticker, "subscribe", [10**6, INFY])
        assert "3000 instruments, and that would make 3001" in (await next_message(ticker))["data"]
        await ticker.send(" " * 70_000)
        assert (await ending(ticker))[1] == 4009


async def test_a_pushed_message_reaches_only_its_client(dial, login, other_login):
    async with dial(login) as ticker, dial(other_login) as other:
        await eventually(lambda: redis.blocking_client().pubsub_numsub(account_messages.channel())[0][1])
        account_messages.push_blocking("AB0001", {"type": "message", "data": "₹1"})
        account_messages.push_blocking("AB0002", {"type": "message", "data": "₹2"})
        assert [(await next_message(each))["data"] for each in (ticker, other)] == ["₹1", "₹2"]


async def test_a_delay_is_announced_to_old_sockets_and_new_and_so_is_its_end(dial, login):
    publisher = Publisher(LEASE)
    await publish(publisher)
    async with dial(login) as ticker:
        await publish(publisher, heard_us=1)
        assert await next_message(ticker, with_notices=True) == DELAYED
        async with dial(login) as late:
            assert await next_message(late, with_notices=True) == DELAYED
            await ask(ticker, "subscribe", [5, 6])
            await ask(ticker, "dance", [])
            await next_message(ticker)
            await publish(publisher, silent={5: NOON_US, 7: NOON_US})
            for each in ticker, late:
                assert (await next_message(each, with_notices=True))["code"] == "PRICES_LIVE"
            await ask(late, "subscribe", [7])
            for code in "PRICES_DELAYED", "PRICES_LIVE":
                for each, token in (ticker, 5), (late, 7):
                    notice = await next_message(each, with_notices=True)
                    assert (notice["code"], notice["instrument_tokens"]) == (code, [token])
                await publish(publisher)


async def test_a_fourth_socket_is_refused_until_one_closes(server, dial, login, other_login):
    async with dial(login), dial(login), dial(other_login):
        async with dial(login):
            if server[0] == "uvicorn":
                with pytest.raises(InvalidStatus, match="HTTP 429"):
                    await dial(login)
            else:
                last, code = await ending(await dial(login))
                assert (last["data"], code) == ("An API key may have 3 sockets open. Close one first.", 4029)
        async with dial(login) as ticker:
            await ask(ticker, "dance", [])
            assert (await next_message(ticker))["type"] == "error"


async def test_a_flood_is_closed_but_one_instrument_at_a_time_is_none(server, dial, login):
    async with dial(login, max_queue=None) as ticker:
        for token in range(3000):
            await ask(ticker, "subscribe", [10**6 + token])
        await ask(ticker, "subscribe", [1])
        assert "would make 3001" in (await next_message(ticker))["data"]
        for _ in range(1000):
            await ticker.send("junk")
        last, code = await ending(ticker)
        assert (last["data"][:17], code) == ("Too many messages", 4029)
    if server[0] == "uvicorn":
        async with dial(login) as ticker:
            ticker.transport.write(b"\x8a\x80mask" * 10_000)  # pongs, which the application never sees
            assert (await ending(ticker))[1] == 4029


async def test_revoking_a_token_closes_its_sockets_only(dial, login, other_login):
    async with dial(login) as ticker, dial(other_login) as other:
        await in_thread(revoke_token, **login)
        assert await ending(ticker) == (
            {"type": "error", "data": "The access token has expired or been revoked."},
            4003,
        )
        await ask(other, "dance", [])
        assert (await next_message(other))["type"] == "error"


async def test_without_redis_clients_are_told_of_prices_and_still_get_their_messages(dial, login, own_redis, journal):
    await publish(Publisher(LEASE), heard_us=real_time_us())
    async with dial(login) as ticker:
        await eventually(lambda: redis.blocking_client().pubsub_numsub(account_messages.channel())[0][1])
        with own_redis.outage():
            assert await next_message(ticker, with_notices=True) == DELAYED
            journal("AB0001", [1])
            assert await numbers(ticker, 1) == [1]


async def test_under_strain_a_change_of_depth_alone_is_sent_less_often(dial, login):
    publisher, token = Publisher(LEASE), 77 * 256 + 1
    await redis.client().set(degradation.key(degradation.Level.SLOW_DEPTH), 1)
    async with dial(login) as ticker:
        await ask(ticker, "subscribe", [token])
        await ask(ticker, "mode", ["full", [token]])
        await asyncio.sleep(1.5)
        for quantity in range(1, 41):
            await publish(publisher, quote(100, token, bids=((99, quantity, 1),)))
            await asyncio.sleep(0.05)
        seen = []
        while seen[-1:] != [40]:
            (packet,) = await next_message(ticker)
            assert len(packet) * 4 == 184
            seen.append(packet[16])
        assert len(seen) <= 6


async def test_a_stalled_reader_delays_no_one_and_is_closed(server, dial, login):
    if server[0] == "daphne":
        pytest.skip("Daphne never tells an application that a client has stopped reading")
    publisher, tokens = Publisher(LEASE), [number * 256 + 2 for number in range(1, 3001)]
    async with dial(login) as stalled, dial(login) as reading:
        await ask(stalled, "subscribe", tokens)
        await ask(stalled, "mode", ["full", tokens])
        stalled.transport.pause_reading()
        await ask(reading, "subscribe", tokens[:1])
        # A flush a round: a few fill the buffers, and nine more make the two seconds that this server allows.
        for price in range(1, 16):
            await publish(publisher, *(quote(price, token) for token in tokens))
            await tick_of(reading, price)
        stalled.transport.resume_reading()
        assert (await ending(stalled))[1] == 4008
