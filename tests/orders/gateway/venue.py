"""Messages written by hand, and the real sessions and relay to read them."""

import asyncio
import itertools
from datetime import date

from marketdata.venue_records import FixSessionSettings
from orders.gateway import fix
from orders.gateway.checkpoints import Sequences
from orders.gateway.fix_log import FixMessageLog
from orders.gateway.relay import Relay, SessionState
from orders.gateway.sessions import LOGGED_ON, LOGGED_OUT, Sessions
from orders.model.commands import Disputed, Report, RequestType, VenueRequest
from orders.model.numbering import PARTITIONS
from orders.model.records import Validity
from risk.vocabulary import Side

CLIENT, ORDER, TOKEN, DAY = "AB0001", 2701040700000042, 408065, date(2027, 1, 4)
AT, AT_US = "20270104-03:45:00", 1_799_034_300_000_000

ACK = dict(
    field.split("=")
    for field in (
        f"37=7 11={ORDER} 17=E1 150=0 39=0 1={CLIENT} 55=INFY 48={TOKEN} 22=8 207=NSE 54=1 38=10 40=2 44=1500.10"
        f" 151=10 14=0 6=0 75=20270104 60={AT}.000"
    ).split()
)
FILL = ACK | {"17": "E2", "150": "F", "39": "1", "151": "6", "14": "4", "31": "1499.9", "32": "4", "527": "901"}
PARTIES = b"453=2|448=M1|447=D|452=1|802=2|523=a|803=1|523=b|803=2|448=C9|447=D|452=3|".replace(b"|", b"\x01")


def body(base, changes=""):
    """`changes` is like "39=6 44=", where a tag with no value is left out."""
    fields = base | dict(change.split("=") for change in changes.split())
    return "".join(f"{tag}={value}\x01" for tag, value in fields.items() if value).encode()


def data_field(length_tag, tag, value):
    return b"%d=%d\x01%d=%s\x01" % (length_tag, len(value), tag, value)


def framed(msg_type, seq, content, target="OURS", header=b""):
    inner = f"35={msg_type}\x0149=THEIRS\x0156={target}\x0134={seq}\x0152={AT}\x01".encode() + header + content
    message = b"8=FIX.4.4\x019=%d\x01%s" % (len(inner), inner)
    return message + b"10=%03d\x01" % (sum(message) % 256)


def instruction(verb=RequestType.NEW, request=0, quantity=10, price=150_010, **more):
    names = ("OURS", CLIENT, ORDER, request, "NSE", "INFY", TOKEN)
    return VenueRequest(verb, *names, Side.BUY, Validity.DAY, quantity, price, AT_US, more.pop("via", "OURS"), **more)


class Owner(list):
    """Stands at the relay's edge, in place of the RMS."""

    send = list.append
    __hash__ = object.__hash__

    def __bool__(self):
        return True

    def got(self, kind):
        return [(number, message) for number, message in self if isinstance(message, kind)]

    def take(self):
        taken = [message for _, message in self.got(Report | Disputed)]
        self.clear()
        return taken


class Edge:
    """A relay with a level line and a drop copy, and no sockets."""

    def __init__(self):
        lines = [
            FixSessionSettings(name, "", "", 0, "", ("NSE",), is_drop_copy=name == "COPY") for name in ("OURS", "COPY")
        ]
        self.relay = Relay([SessionState(line, 1, is_synced=True) for line in lines], lambda *_: None, "run")
        self.owner, self._seqs = Owner(), itertools.count(1)
        self.relay.attach(self.owner, range(PARTITIONS))

    def instruct(self, *arguments, **terms):
        self.relay.instruct(self.owner, instruction(*arguments, **terms))

    def hear(self, content, msg_type="8", line="OURS"):
        text = framed(msg_type, next(self._seqs), content, line).decode(errors="surrogateescape")
        self.relay.receive(line, fix.decode(text))
        return self.owner.take()

    def one(self, content, msg_type="8", line="OURS"):
        (message,) = self.hear(content, msg_type, line)
        return message


class Gateway:
    """The real sessions and relay, connected to a port on loopback."""

    def __init__(self, port, name="OURS", expected_seq=1):
        line = FixSessionSettings(name, "THEIRS", "127.0.0.1", port, "secret", ("NSE",))
        self.tape, self.owner, self.line = FixMessageLog(), Owner(), SessionState(line, 1)
        self.sessions = Sessions([line], self._handle, self.tape)
        self.relay = Relay([self.line], self.sessions.transmit, "run")
        self.relay.attach(self.owner, range(PARTITIONS))
        self.sessions.start({name: Sequences(1, expected_seq, False)})

    def _handle(self, line, text):
        if text is LOGGED_ON:
            self.relay.logged_on(line)
        elif text is LOGGED_OUT:
            self.relay.logged_out(line)
        else:
            self.tape.record(text, is_outgoing=False)
            fields = fix.decode(text)
            self.relay.receive(fields["56"], fields)

    def instruct(self, *arguments, **terms):
        self.relay.instruct(self.owner, instruction(*arguments, **terms))

    async def take(self, count):
        await until(lambda: len(self.owner.got(Report | Disputed)) >= count)
        return self.owner.take()


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.005)
