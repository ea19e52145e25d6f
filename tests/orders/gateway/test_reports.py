"""What each kind of message becomes at the relay's edge."""

from datetime import date
from xml.etree import ElementTree as ET

import pytest

from common.db import aio
from marketdata.venues import Phase
from orders import models
from orders.gateway import checkpoints, fix, messages, recent_requests
from orders.model.commands import Dispute, Fill, Report, ReportType, RequestType, VenueOrderStatus, VenueStatus
from risk.vocabulary import Side
from tests.orders.gateway.venue import ACK, AT, AT_US, CLIENT, DAY, FILL, ORDER, PARTIES, TOKEN, Edge, body, data_field

STANDARD = ET.parse(fix.dictionary_path()).getroot()
FILLED = Fill(DAY, "901", 4, 149_990)
ENDINGS = {
    "FILLED": VenueOrderStatus.FILLED,
    "CANCELED": VenueOrderStatus.CANCELLED,
    "REJECTED": VenueOrderStatus.REJECTED,
    **dict.fromkeys(("EXPIRED", "DONE_FOR_DAY", "CALCULATED"), VenueOrderStatus.EXPIRED),
}
CANCEL_REJECT = {"37": "7", "11": f"{ORDER}-1", "41": str(ORDER), "39": "0", "434": "1"}


def values(field):
    return {each.get("enum"): each.get("description") for each in STANDARD.find(f"fields/field[@name='{field}']")}


@pytest.fixture
def edge():
    return Edge()


@pytest.mark.parametrize(("status", "name"), values("OrdStatus").items())
def test_every_ord_status_is_read_with_every_exec_type_and_in_a_cancel_reject(edge, status, name):
    standing = ENDINGS.get(name, VenueOrderStatus.LIVE)
    for exec_type, kind in values("ExecType").items():
        read = edge.one(body(FILL, f"39={status} 150={exec_type}"))
        assert (read.client_id, read.order_id, read.token, read.side) == (CLIENT, ORDER, TOKEN, Side.BUY)
        if kind == "TRADE_CANCEL":
            assert (read.kind, read.fill) == (Dispute.TRADE_BUSTED, Fill(DAY, "901", 0, 149_990))
        elif kind == "TRADE_CORRECT":
            assert (read.kind, read.fill) == (Dispute.TRADE_CORRECTED, FILLED)
        else:
            assert (read.standing, read.filled, read.fill) == (standing, 4, FILLED if kind == "TRADE" else None)
    refusal = edge.one(body(CANCEL_REJECT, f"39={status} 1={CLIENT}"), "9")
    assert (refusal.news, refusal.request, refusal.standing) == (ReportType.REQUEST_REFUSED, 1, standing)


def test_the_data_fields_are_the_dictionarys():
    fields = {each.get("number"): each for each in STANDARD.find("fields")}
    assert fix.LENGTH_TAGS.keys() == {tag for tag, each in fields.items() if each.get("type") == "DATA"}
    for data, length in fix.LENGTH_TAGS.items():
        assert fields[length].get("name").startswith(fields[data].get("name") + "Len")


@pytest.mark.parametrize(
    ("changes", "accepted"),
    [("150=6 39=6", 0), ("150=E 39=E", 0), ("150=E 39=1", 0), ("150=F 39=E", 0), ("150=5 39=6", 1), ("150=4 39=4", 1)],
)
def test_a_pending_request_is_not_an_accepted_one(edge, changes, accepted):
    assert edge.one(body(FILL, f"11={ORDER}-1 41={ORDER} {changes}")).request == accepted


def test_an_order_that_filled_is_not_expired_by_the_days_end(edge):
    assert edge.one(body(ACK, "150=3 39=3 14=10 151=0")).standing is VenueOrderStatus.FILLED


def test_a_rejected_modify_does_not_become_the_orders_terms(edge):
    assert edge.one(body(ACK, f"11={ORDER}-1 150=8 38=20")).news is ReportType.REQUEST_REFUSED


def test_an_unsolicited_cancel_may_name_our_order_only_as_the_original(edge):
    for named in ("11=", "11=VENUE9"):
        read = edge.one(body(ACK, f"150=4 39=4 {named} 41={ORDER}"))
        assert (read.order_id, read.request, read.standing) == (ORDER, 0, VenueOrderStatus.CANCELLED)


@pytest.mark.parametrize(
    "changes",
    ["38=10.0 32=4.000 14=004 44=1500.1000 31=01499.9", f"60={AT}", "60=", "75=", "38=", "22=", "54=3", "207=XNSE"],
)
def test_other_spellings_and_omissions_give_the_same_report(edge, changes):
    assert edge.one(body(FILL, changes)) == Edge().one(body(FILL))


@pytest.mark.parametrize("changes", ["1=", "44=", "38= 151=0", "1= 38= 44= 60= 75= 207="])
def test_our_own_request_supplies_what_is_left_out(edge, changes):
    edge.instruct()
    assert edge.one(body(FILL, changes)) == Edge().one(body(FILL))


def test_an_instrument_named_another_way_must_still_be_the_orders(edge):
    edge.instruct()
    read = edge.one(body(FILL, "22=4 48=INE009A01021"))
    assert (read.token, read.fill) == (0, FILLED)
    assert edge.one(body(FILL, "22= 48= 55=TCS")).kind is Dispute.UNREADABLE


def test_a_modify_whose_terms_are_not_echoed_has_those_that_were_asked(edge):
    replaced = body(ACK, f"11={ORDER}-1 150=5 38= 151= 40= 44=")
    assert edge.one(replaced).request == 0
    edge.instruct(RequestType.REPLACE, 1, 20, 149_000, trigger=148_000, disclosed=5)
    edge.instruct(RequestType.CANCEL, 2)
    read = edge.one(replaced)
    assert (read.request, read.quantity, read.price, read.trigger, read.disclosed) == (1, 20, 149_000, 148_000, 5)


def test_a_report_with_no_account_is_disputed_once_its_order_is_forgotten(edge, monkeypatch):
    edge.instruct()
    monkeypatch.setattr(recent_requests, "KEPT", 0)
    edge.instruct()
    disputed = edge.one(body(FILL, "1="))
    assert (disputed.client_id, disputed.order_id, disputed.cause) == ("", ORDER, "It names no account.")


def test_a_missing_time_is_read_from_the_venues_clock(edge):
    tomorrow = "20270105-03:45:00"
    edge.hear(body({"336": "NSE", "625": "OPEN", "340": "2", "341": tomorrow, "342": tomorrow}), "h")
    read = edge.one(body(FILL, "60= 75="))
    assert (read.at_us, read.fill.trade_date) == (AT_US + 86_400_000_000, date(2027, 1, 5))


def test_a_leap_second_is_a_time():
    assert fix.parse_timestamp("20161231-23:59:60.5") == fix.parse_timestamp("20170101-00:00:00.500")


def test_a_session_status_needs_only_its_standard_fields(edge):
    for seq, status in enumerate("23"):
        edge.relay.receive("OURS", {"35": "h", "34": str(seq), "52": AT, "336": "NSE", "340": status})
    assert [each for _, each in edge.owner.got(VenueStatus)] == [
        VenueStatus("NSE", phase, DAY, 0) for phase in (Phase.OPEN, Phase.CLOSED)
    ]


@pytest.mark.parametrize("line", ["OURS", "COPY"])
@pytest.mark.parametrize(
    "changes",
    [
        *(f"{tag}={2**31}" for tag in (38, 14, 32, 111)),
        f"38= 14={2**30} 151={2**30}",
        f"11={ORDER}-{2**31}",
        f"11={2**63}",
        f"48={2**63}",
        *(f"{tag}={2**62 // 100}" for tag in (44, 31, 99)),
        *("32=0", "32=4.5", "32=-4", "32=1_0", "32=४", "31=1499.999", "31=1e3", "31=", "527= 17=", "527=" + "9" * 3000),
        *("75=99991231", "75=20270230", "60=99991231-23:59:59", "150=2", "39=Z", "54=8", "527=a\0b"),
    ],
    ids=lambda changes: changes[:30],
)
def test_a_fill_that_cannot_be_booked_or_stored_is_disputed(edge, changes, line):
    disputed = edge.one(body(FILL, changes), line=line)
    assert (disputed.kind, disputed.client_id, edge.relay.take_drop_copies()) == (Dispute.UNREADABLE, CLIENT, [])
    assert disputed.message.startswith("8=FIX.4.4|")
    assert disputed.message.isprintable()


@pytest.mark.parametrize("line", ["OURS", "COPY"])
@pytest.mark.parametrize(
    ("fill", "bust", "number"),
    [("", "19=E2 527=777", "901"), ("527=", "19=E2 527=", "E2"), (None, "19=E2", "901"), (None, "19=E2 527=", "E2")],
)
def test_a_bust_names_the_trade_as_it_was_booked(edge, line, fill, bust, number):
    if fill is not None:
        edge.hear(body(FILL, fill), line=line)
    disputed = edge.one(body(FILL, f"150=H 17=E3 {bust}"), line=line)
    assert (disputed.kind, disputed.fill) == (Dispute.TRADE_BUSTED, Fill(DAY, number, 0, 149_990))
    assert [each.trade_number for each in edge.relay.take_drop_copies()] == [number] * (
        line == "COPY" and fill is not None
    )


def test_a_correction_that_cannot_be_read_is_still_a_correction(edge):
    disputed = edge.one(body(FILL, "150=G 32="))
    assert (disputed.kind, disputed.fill) == (Dispute.TRADE_CORRECTED, None)
    assert disputed.cause == "The exchange has corrected a trade. It has no LAST_QTY (32)."


def test_a_business_reject_answers_the_request_that_it_names(edge):
    edge.instruct()
    order = edge.one(body({"372": "D", "379": str(ORDER), "380": "4"}), "j")
    assert (order.client_id, order.standing, order.at_us) == (CLIENT, VenueOrderStatus.REJECTED, AT_US)
    modify = edge.one(body({"372": "G", "379": f"{ORDER}-1", "380": "0", "58": "No"}), "j")
    assert (modify.news, modify.request, modify.text) == (ReportType.REQUEST_REFUSED, 1, "No")
    question = edge.one(body({"372": "H", "379": str(ORDER), "380": "1"}), "j")
    assert (question.kind, question.client_id, question.order_id) == (Dispute.UNREADABLE, CLIENT, ORDER)


def test_only_what_is_about_no_order_is_passed_over(edge):
    assert edge.hear(body({"148": "Holiday", "33": "1", "58": "Closed"}), "B") == []
    assert edge.hear(body({"923": "1", "553": "B"}), "BF") == []
    assert edge.hear(body(ACK, "150=I 11= 1= 911=0")) == []
    assert edge.hear(body(ACK, "11=theirs"), line="COPY") == []
    assert edge.one(body({"571": "1", "17": "E2", "32": "4"}), "AE").kind is Dispute.UNREADABLE


@pytest.mark.django_db(transaction=True)
async def test_any_drop_copy_is_stored_and_can_be_read_back_into_its_fill(edge):
    edge.instruct()
    odd = PARTIES + b"58=\xe9\x01" + data_field(354, 355, b"\0\xff\x0132=9\x01")
    assert edge.hear(body(FILL, "39=6 1= 48= 22= 207= 60= 75=") + odd, line="COPY") == []
    async with await aio.connect("test") as connection:
        await checkpoints.save(connection, [], edge.relay.take_drop_copies())
    stored = await aio.in_thread(models.DropCopy.objects.get)
    assert (stored.client_id, stored.exchange, stored.token, stored.quantity) == (CLIENT, "NSE", TOKEN, 4)
    remedy = messages.to_report("drop copy", fix.decode(stored.message))
    assert isinstance(remedy, Report)
    assert (remedy.client_id, remedy.fill) == (CLIENT, FILLED)
