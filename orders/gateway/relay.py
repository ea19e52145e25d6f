"""The gateway's rules, free of sockets and QuickFIX.

A report is kept, and delivered again to each new owner, until its partition confirms the commit. A line's stored
position never passes an unconfirmed report, so the exchange replays to a new gateway whatever this one still held.
"""

import itertools
import logging
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Protocol

import msgspec

from common.venues import Phase
from common.wire import fix
from common.wire.fix import ExecType, Fields, MsgType, Tag
from orders.commands import Attach, Instruction, LineStatus, News, Report, VenueStatus, Verb
from orders.gateway import messages
from orders.numbering import partition_of
from risk.terms import Side

logger = logging.getLogger(__name__)


class LineSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One entry of KITE_FIX_LINES."""

    name: str  # our CompID
    target: str
    host: str
    port: int
    password: str
    venues: tuple[str, ...]
    max_in_flight: int = 200
    throttle_per_s: int = 1000
    group: int = 0  # its data centre; the lowest is preferred
    is_drop_copy: bool = False


class Owner(Protocol):
    """The link to an RMS process."""

    def send(self, message: object) -> None: ...


@dataclass
class Line:
    settings: LineSettings
    next_seq: int  # just after the last message received in sequence
    is_level: bool = False
    challenge: str = ""
    # The questions asked here after the venue said that their requests' own line, given here, was closed.
    vouched: dict[str, str] = field(default_factory=dict)

    @property
    def status(self) -> LineStatus:
        line = self.settings
        venues = () if line.is_drop_copy else line.venues
        return LineStatus(line.name, venues, self.is_level, line.max_in_flight, line.throttle_per_s, line.group)


class Unconfirmed(msgspec.Struct, gc=False):
    report: Report
    line: str
    seq: int
    partition: int


class Copy(msgspec.Struct, gc=False):
    """A row of `orders.models.DropCopy`."""

    trade_date: date
    exchange: str
    token: int
    trade_number: str
    side: Side
    client_id: str
    order_id: int
    quantity: int
    price: int
    message: str


class Relay:
    def __init__(self, lines: Iterable[Line], transmit: Callable[[str, str], None], run_id: str) -> None:
        """`transmit(line, text)` sends a FIX message. `run_id` differs each time a gateway starts."""
        self.lines = {line.settings.name: line for line in lines}
        self._transmit = transmit
        self._run_id = run_id
        self._numbers = itertools.count(1)
        self._unconfirmed: dict[int, Unconfirmed] = {}
        self._owners: dict[int, Owner] = {}  # by partition
        self._venues: dict[str, tuple[int, VenueStatus]] = {}
        self._copies: list[Copy] = []
        self._has_seen_trading = False

    def attach(self, owner: Owner, partitions: Collection[int]) -> None:
        """From now on an earlier owner's instructions are refused, so the new one's questions get final answers."""
        self._owners.update(dict.fromkeys(partitions, owner))
        owner.send((0, Attach()))
        for number, each in self._unconfirmed.items():
            if each.partition in partitions:
                owner.send((number, each.report))
        for status in [
            *(status for _, status in self._venues.values()),
            *(line.status for line in self.lines.values()),
        ]:
            owner.send((0, status))

    def detach(self, owner: Owner) -> None:
        self._owners = {partition: other for partition, other in self._owners.items() if other is not owner}

    def confirm(self, number: int) -> None:
        self._unconfirmed.pop(number, None)

    def instruct(self, owner: Owner, instruction: Instruction) -> None:
        """What is dropped here is never sent. The RMS finds that out by asking, when the line is level again."""
        line = self.lines.get(instruction.line)
        if line is None or not line.is_level or self._owners.get(partition_of(instruction.client_id)) is not owner:
            return
        if instruction.verb is Verb.ASK and instruction.request_line != instruction.line:
            # The request left before this or never will. If its line is closed now, it can no longer arrive.
            self._transmit(instruction.line, messages.is_line_open(instruction))
        self._transmit(instruction.line, messages.to_fix(instruction))

    def logged_on(self, name: str) -> None:
        # An order sent now could be swallowed by our own gap fill. An echo proves that both gaps are closed.
        self.lines[name].challenge = f"{self._run_id}-{next(self._numbers)}"
        self.challenge_lines()

    def challenge_lines(self) -> None:
        """Called again now and then, because the challenge can be swallowed too."""
        for name, line in self.lines.items():
            if line.challenge:
                self._transmit(name, fix.encode(MsgType.TEST_REQUEST, {Tag.TEST_REQ_ID: line.challenge}))

    def logged_out(self, name: str) -> None:
        line = self.lines[name]
        line.challenge = ""
        line.vouched.clear()
        self._set_level(line, False)

    def receive(self, name: str, fields: Fields) -> None:
        line, msg_type = self.lines[name], fields[Tag.MSG_TYPE]
        seq = int(fields[Tag.MSG_SEQ_NUM])
        try:
            if msg_type in (MsgType.EXECUTION_REPORT, MsgType.ORDER_CANCEL_REJECT):
                if line.settings.is_drop_copy:
                    self._copy(fields)
                else:
                    self._deliver(line, messages.to_report(name, fields), seq)
            elif msg_type == MsgType.USER_RESPONSE:
                if fields[Tag.USER_STATUS] == fix.NOT_LOGGED_IN:
                    line.vouched[fields[Tag.USER_REQUEST_ID]] = fields[Tag.USERNAME]
            elif msg_type == MsgType.TRADING_SESSION_STATUS:
                if fields.get(Tag.POSS_DUP_FLAG) != "Y":  # a fresh one follows every logon
                    self._announce(*messages.to_venue_status(fields))
            elif msg_type in (MsgType.REJECT, MsgType.BUSINESS_REJECT):
                logger.error("%s rejected a message: %s", name, fields)
            elif msg_type in (MsgType.LOGON, MsgType.LOGOUT, MsgType.RESEND_REQUEST, MsgType.SEQUENCE_RESET):
                # These can be handed over ahead of a gap, so they say nothing of our position.
                return
            elif msg_type == MsgType.HEARTBEAT and line.challenge and fields.get(Tag.TEST_REQ_ID) == line.challenge:
                line.challenge = ""
                self._set_level(line, True)
        except (KeyError, ValueError) as error:
            logger.error("%s sent a message that we cannot read (%r): %s", name, error, fields)
        line.next_seq = seq + 1

    def positions(self) -> dict[str, int]:
        """For each line, the sequence number from which a successor must have the exchange replay."""
        positions = {name: line.next_seq for name, line in self.lines.items()}
        for each in self._unconfirmed.values():
            positions[each.line] = min(positions[each.line], each.seq)
        return positions

    def take_copies(self) -> list[Copy]:
        """They must be stored with the `positions` of the same moment."""
        copies, self._copies = self._copies, []
        return copies

    def is_drained_after_close(self, now_us: int, quiet_us: float) -> bool:
        """Whether the day's trading is over and wholly booked, so that sequence numbers can start again."""
        is_over = all(
            status.phase is Phase.CLOSED and now_us > sent_us + quiet_us for sent_us, status in self._venues.values()
        )
        is_drained = not self._unconfirmed and all(line.is_level for line in self.lines.values())
        return self._has_seen_trading and is_over and is_drained

    def _copy(self, fields: Fields) -> None:
        if fields.get(Tag.EXEC_TYPE) != ExecType.TRADE:
            return
        report = messages.to_report("", fields)
        if fill := report.fill:
            identity = (fill.trade_date, fields[Tag.SECURITY_EXCHANGE], int(fields[Tag.SECURITY_ID]), fill.trade_number)
            terms = (report.client_id, report.order_id, fill.quantity, fill.price)
            self._copies.append(Copy(*identity, messages.side(fields), *terms, fix.join(fields)))

    def _deliver(self, line: Line, report: Report, seq: int) -> None:
        if report.news in (News.STATUS, News.NO_SUCH_ORDER):
            report.line = line.vouched.pop(f"{report.order_id}-{report.question}", report.line)
        number, partition = next(self._numbers), partition_of(report.client_id)
        self._unconfirmed[number] = Unconfirmed(report, line.settings.name, seq, partition)
        if owner := self._owners.get(partition):
            owner.send((number, report))

    def _announce(self, sent_us: int, status: VenueStatus) -> None:
        # A line that is catching up replays what the others have already overtaken.
        if status.venue not in self._venues or sent_us >= self._venues[status.venue][0]:
            self._venues[status.venue] = sent_us, status
            self._has_seen_trading |= status.phase is not Phase.CLOSED
            self._broadcast(status)

    def _set_level(self, line: Line, is_level: bool) -> None:
        if line.is_level != is_level:
            logger.info("Line %s is %s", line.settings.name, "level" if is_level else "down")
            line.is_level = is_level
            self._broadcast(line.status)

    def _broadcast(self, status: VenueStatus | LineStatus) -> None:
        for owner in dict.fromkeys(self._owners.values()):
            owner.send((0, status))
