"""The real sessions, against bytes written by hand to a plain socket."""

import asyncio
import itertools
import re

import pytest

from orders.model.commands import Dispute, Fill, ReportType, RequestType, VenueOrderStatus
from tests.orders.gateway.venue import (
    ACK,
    AT,
    CLIENT,
    DAY,
    FILL,
    ORDER,
    PARTIES,
    Gateway,
    body,
    data_field,
    framed,
    until,
)

FILLED = Fill(DAY, "901", 4, 149_990)


class Venue:
    def __init__(self):
        self.heard, self.seqs = [], itertools.count(1)

    async def serve(self, reader, writer):
        self.writer = writer
        try:
            while True:
                message = await reader.readuntil(b"\x0110=") + await reader.readexactly(4)
                self.heard.append(fields := dict(re.findall(r"(\d+)=([^\x01]*)", message.decode())))
                if fields["35"] == "A":
                    self.say("A", b"98=0\x01108=1\x01")
                elif fields["35"] == "1":
                    self.say("0", body({"112": fields["112"]}))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    def say(self, msg_type, content, header=b"", seq=None):
        self.writer.write(framed(msg_type, seq or next(self.seqs), content, header=header))

    def of_type(self, msg_type):
        return [fields for fields in self.heard if fields["35"] == msg_type]

    async def refusals(self):
        """Of everything said so far."""
        self.say("1", body({"112": (mark := str(len(self.heard)))}))
        await until(lambda: any(fields.get("112") == mark for fields in self.of_type("0")))
        return self.of_type("3")


@pytest.fixture
def venue():
    return Venue()


@pytest.fixture
async def gateway(venue):
    async with await asyncio.start_server(venue.serve, "127.0.0.1", 0) as server:
        gateway = Gateway(server.sockets[0].getsockname()[1])
        try:
            await until(lambda: gateway.line.is_synced)
            yield gateway
        finally:
            gateway.sessions.close()


async def test_a_fill_is_read_whatever_else_it_carries(venue, gateway):
    hostile = b"\x0132=999\x011=ZZ9999\x0110=000\x01=\xff\x00"
    extras = [
        PARTIES,
        b"136=2\x01137=1.5\x01138=INR\x01139=4\x01137=2\x01139=2\x01",
        b"382=2\x01375=X\x01437=1\x01375=Y\x01437=3\x01",
        b"555=2\x01600=A\x01" + data_field(618, 619, hostile) + b"637=1\x01600=B\x01637=2\x01",
        b"711=2\x01311=A\x01309=1\x01457=2\x01458=x\x01459=4\x01458=y\x01459=8\x01311=B\x01309=2\x01",
        data_field(354, 355, hostile),
        b"58=caf\xe9 a=b\x01",
        b"5001=x\x0120000=y\x01880=later version\x01",
        b"851=4\x0163=M3\x01",  # values that the dictionary does not list
    ]
    for extra in extras:
        venue.say("8", extra + body(FILL))
        venue.say("8", body(FILL) + extra)
    venue.say("8", body(FILL), header=b"627=2\x01628=A\x01628=B\x01" + data_field(212, 213, hostile))
    reports = await gateway.take(2 * len(extras) + 1)
    assert [(each.client_id, each.fill) for each in reports] == [(CLIENT, FILLED)] * (2 * len(extras) + 1)
    assert "café a=b" in {each.text for each in reports}
    assert await venue.refusals() == []


async def test_what_the_session_layer_refuses_is_still_read_or_disputed(venue, gateway):
    venue.say("8", body(FILL) + b"5000=2\x015001=a\x015001=b\x01")  # a group of the venue's own
    venue.say("8", body(FILL) + b"32=5\x01")
    venue.say("U7", body({"11": str(ORDER), "1": CLIENT}))
    venue.say("8", body(ACK))
    fill, ambiguous, private, ack = await gateway.take(4)
    assert (fill.fill, ack.news) == (FILLED, ReportType.UPDATE)
    assert {(each.kind, each.client_id, each.order_id) for each in (ambiguous, private)} == {
        (Dispute.UNREADABLE, CLIENT, ORDER)
    }
    assert "|32=4|527=901|32=5|" in ambiguous.message
    assert len(await venue.refusals()) == 3


async def test_messages_behind_a_gap_are_each_read_once_and_in_order(venue, gateway):
    first, second, third = itertools.islice(venue.seqs, 3)
    refused = body(FILL, "527=2") + b"5001=a\x015001=b\x01"
    venue.say("8", refused, seq=second)
    venue.say("8", body(FILL, "527=3") + PARTIES + data_field(354, 355, b"\x01\xff"), seq=third)
    await until(lambda: venue.of_type("2"))
    assert (gateway.owner.take(), gateway.relay.positions()) == ([], {"OURS": first})
    again = body({"43": "Y", "122": AT})
    venue.say("8", body(FILL, "527=1"), again, first)
    venue.say("8", refused, again, second)
    assert [each.fill.trade_number for each in await gateway.take(3)] == ["1", "2", "3"]


async def test_a_reject_that_gives_only_a_sequence_number_reaches_its_order(venue, gateway):
    gateway.instruct()
    gateway.instruct(RequestType.CANCEL, 1)
    await until(lambda: venue.of_type("F"))
    venue.say("j", body({"45": venue.of_type("F")[0]["34"], "372": "F", "380": "4"}))
    venue.say("3", body({"45": venue.of_type("D")[0]["34"], "58": "No such tag"}))
    venue.say("3", body({"45": venue.of_type("1")[0]["34"]}))
    venue.say("3", body({"45": "999"}))
    cancel, order, unknown = await gateway.take(3)
    assert (cancel.client_id, cancel.news, cancel.request) == (CLIENT, ReportType.REQUEST_REFUSED, 1)
    assert (order.order_id, order.standing, order.text) == (ORDER, VenueOrderStatus.REJECTED, "No such tag")
    assert (unknown.kind, unknown.client_id, unknown.order_id) == (Dispute.UNREADABLE, "", 0)
    assert len(gateway.tape) == 4


@pytest.mark.parametrize("is_ours", [True, False])
async def test_a_line_is_out_of_step_once_either_side_has_twice_refused_the_others_number(is_ours):
    async def refuse(reader, writer):
        await reader.readuntil(b"\x0110=")
        too_low = framed("5", 9, body({"58": "MsgSeqNum too low, expecting 900 but received 1"}))
        writer.write(framed("A", 1, b"98=0\x01108=1\x01") if is_ours else too_low)
        await reader.read()
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
        gateway = Gateway(server.sockets[0].getsockname()[1], expected_seq=9)
        try:
            await until(lambda: gateway.sessions.refused_logons.out_of_step() == {"OURS"})
        finally:
            gateway.sessions.close()
