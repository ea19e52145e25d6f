"""The parser, on generated messages."""

import msgspec
from hypothesis import example, given
from hypothesis import strategies as st

from orders.gateway import fix
from orders.model.commands import Disputed, Report
from tests.orders.gateway.venue import FILL, Edge, body, data_field, framed

PIECES = st.sampled_from([b"\x01", b"=", b"32", b"99", b"1", b"355", b"\xff", b"\0", b"a", "₹".encode()])
DATA = st.lists(PIECES, min_size=1, max_size=8).map(b"".join)
TEXT = DATA.map(lambda data: data.replace(b"\x01", b"."))
PARTY = st.builds(
    lambda name, subs: b"448=%s\x01802=%d\x01" % (name, subs) + b"523=s\x01" * subs, TEXT, st.integers(1, 3)
)
EXTRA = st.one_of(
    st.builds(data_field, st.just(350), st.just(351), DATA),
    st.builds(lambda data: data_field(93, 89, data), DATA),
    st.builds(lambda tag, text: b"%d=%s\x01" % (tag, text), st.integers(5000, 5002), TEXT),
    st.lists(PARTY, min_size=1, max_size=3).map(lambda parties: b"453=%d\x01" % len(parties) + b"".join(parties)),
)
FIELDS = [body({tag: value}) for tag, value in FILL.items()]
VALUE = st.one_of(TEXT, st.integers(-1, 2**65).map(b"%d".__mod__), st.sampled_from(b"0 4 8 E G H I 1.5 .".split()))
TAG = st.sampled_from([*FILL, "19", "41", "58", "99", "103", "111", "122", "354", "355", "372", "379", "790"])


@given(st.lists(EXTRA, max_size=4).flatmap(lambda extras: st.permutations(FIELDS + extras)))
@example([*FIELDS, b"5000=a=5001\x01", data_field(350, 351, b"99\x011")])
def test_the_order_of_fields_and_those_that_we_do_not_read_change_nothing(fields):
    for _ in range(2):  # the second time, its layout is known
        assert Edge().one(b"".join(fields)) == Edge().one(body(FILL))
    text = framed("8", 1, b"".join(fields)).decode(errors="surrogateescape")
    assert fix.join(fix.decode(text)) == text


@given(st.sets(TAG, max_size=3), st.lists(st.tuples(TAG, VALUE), max_size=3), st.sampled_from("88889j3"), st.booleans())
def test_any_message_becomes_one_report_or_dispute_that_can_be_sent_and_stored(missing, added, msg_type, is_known):
    edge = Edge()
    if is_known:
        edge.instruct()
    content = body({tag: value for tag, value in FILL.items() if tag not in missing})
    heard = edge.hear(content + b"".join(b"%s=%s\x01" % (tag.encode(), value) for tag, value in added), msg_type)
    if msg_type in "j3" and any(tag == "372" for tag, _ in added) and not heard:
        return  # it rejects a session message
    (read,) = heard
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(read), type=Report | Disputed) == read
    assert all(each.isprintable() for each in msgspec.structs.astuple(read) if isinstance(each, str))
    assert 0 <= read.order_id < 2**63
    if isinstance(read, Report):
        assert all(0 <= each < 2**31 for each in (read.request, read.quantity, read.filled, read.disclosed))
        assert abs(read.price * read.quantity) < 2**63
    if read.fill:
        assert read.fill.quantity < 2**31
        assert abs(read.fill.price * read.fill.quantity) < 2**63
    assert edge.relay.positions()["OURS"] == 1
