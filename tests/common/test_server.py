"""The direct way to a hot route must answer as uvicorn's own way does."""

import asyncio
import json
import re
import socket
from urllib.parse import parse_qsl

import pytest
import uvicorn
from hypothesis import given
from hypothesis import strategies as st

from common.coalescing import RequestCoalescer
from common.errors import InputError
from common.http.gates import AdmissionGate
from common.http.hot import HotRoutes, Request, Route
from common.http.server import Protocol
from tests.common.gates import always


class Served:
    def __init__(self):
        self.bodies, self.through_asgi, self.may_answer = [], 0, asyncio.Event()
        self.may_answer.set()
        gate = AdmissionGate("tests", running=10, waiting=0)
        self.routes = HotRoutes([Route("POST", "/x/{name}", self.echo)], None, always(gate))

    async def echo(self, request, name):
        self.bodies.append(request.body)
        await self.may_answer.wait()
        if name == "bad":
            raise InputError("BAD", "No.")
        if name == "often":
            raise InputError("RATE_LIMITED", "Too many.", status=429)
        return [name, request.query(), request.form()]

    async def application(self, scope, receive, send):
        self.through_asgi += 1
        await self.routes(scope, receive, send)

    async def connect(self, data):
        reader, self.writer = await asyncio.open_connection(*self.address)
        self.writer.write(data)
        return reader


@pytest.fixture
async def served():
    served = Served()
    options = {"lifespan": "off", "interface": "asgi3", "log_config": None, "timeout_keep_alive": 1}
    config = uvicorn.Config(served.application, http=Protocol.answering(served.routes), **options)
    served.server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        served.address = listener.getsockname()
        serving = asyncio.create_task(served.server.serve([listener]))
        yield served
        served.server.should_exit = True
        await serving
    served.writer.close()


def post(name, body=b"a=1", headers=b""):
    return b"POST /x/%b HTTP/1.1\r\n%bContent-Length: %d\r\n\r\n%b" % (name, headers, len(body), body)


async def reply(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    body = json.loads(await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1])))
    return int(head[9:12]), body.get("code") or body["data"]


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


async def test_plain_requests_skip_asgi_and_an_idle_connection_is_closed(served):
    reader = await served.connect(post(b"one?q=%26"))
    assert await reply(reader) == (200, ["one", [["q", "&"]], [["a", "1"]]])
    served.writer.write(post(b"bad"))
    assert await reply(reader) == (400, "BAD")
    assert (await asyncio.wait_for(reader.read(), 20), served.through_asgi) == (b"", 0)


async def test_pipelined_requests_are_answered_in_order_each_with_its_own_body(served):
    reader = await served.connect(b"".join(post(b"n%d" % number, b"a=%d" % number) for number in range(4)))
    assert [await reply(reader) for _ in range(4)] == [(200, [f"n{n}", [], [["a", str(n)]]]) for n in range(4)]


@pytest.mark.parametrize(
    ("sent", "answer"),
    [
        (b"POST /x/y HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n3\r\na=1\r\n0\r\n\r\n", None),
        (post(b"%79"), None),
        (post(b"y?#q=1"), None),
        (post(b"y", headers=b"Connection: close\r\n"), None),
        (post(b"y", headers=b"Connection: Upgrade\r\nUpgrade: h2c\r\n"), None),
        (post(b"y", b"a=" + b"1" * 70_000), (413, "BODY_TOO_LARGE")),
        (b"GET /x/y HTTP/1.1\r\n\r\n", (405, "METHOD_NOT_ALLOWED")),
        (b"POST /x/y HTTP/1.1\r\nContent-Length: 1x\r\n\r\n", (400, "BAD_REQUEST")),
    ],
    ids=["chunked", "quoted", "fragment", "close", "h2c", "large", "method", "malformed"],
)
async def test_unusual_requests(served, sent, answer):
    assert await reply(await served.connect(sent)) == (answer or (200, ["y", [], [["a", "1"]]]))


async def test_half_a_body_is_not_acted_on(served):
    await served.connect(post(b"y", b"quantity=100")[:-2])
    await until(lambda: served.server.server_state.connections)
    served.writer.close()
    await until(lambda: not served.server.server_state.connections)
    assert served.bodies == []


async def test_a_request_under_way_is_answered_before_the_server_stops(served):
    served.may_answer.clear()
    reader = await served.connect(post(b"y"))
    await until(lambda: served.bodies)
    (connection,) = served.server.server_state.connections
    served.server.should_exit = True
    await until(lambda: not connection.cycle.keep_alive)
    served.may_answer.set()
    assert b"connection: close\r\n" in await reader.read()


@given(st.text("ab=&;+%2 ₹", max_size=12))
def test_a_form_is_read_as_the_standard_library_reads_it(text):
    try:
        expected = parse_qsl(text, errors="strict")
    except UnicodeDecodeError:
        with pytest.raises(InputError):
            Request({}, {}, text.encode()).form()
    else:
        assert Request({}, {}, text.encode()).form() == expected


async def test_a_question_never_joins_a_round_that_has_begun():
    rounds, may_end = [], asyncio.Event()

    async def fetch(questions):
        rounds.append(questions)
        await may_end.wait()
        if "fail" in questions:
            raise ConnectionError
        return len(rounds)

    ask = RequestCoalescer(fetch).ask
    first = [ask("a"), ask("a"), ask("b")]
    await until(lambda: rounds)
    first.pop().cancel()
    second = ask("a")
    may_end.set()
    assert (await asyncio.gather(*first, second), rounds) == ([1, 1, 2], [{"a", "b"}, {"a"}])
    with pytest.raises(ConnectionError):
        await ask("fail")
    assert await ask("a") == 4


async def test_a_refusal_that_is_held_back_still_comes_before_the_next_reply_on_its_connection(served):
    served.routes._delay_s = lambda caller: 0.3
    reader = await served.connect(post(b"often"))
    await until(lambda: served.bodies)
    assert not served.server.server_state.tasks
    served.writer.write(post(b"next"))
    assert [await reply(reader) for _ in range(2)] == [(429, "RATE_LIMITED"), (200, ["next", [], [["a", "1"]]])]
