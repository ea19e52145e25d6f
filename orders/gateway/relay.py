"""The gateway's rules, free of sockets and QuickFIX.

A report is kept, and delivered again to each new owner, until its partition confirms the commit. A line's stored
position never passes an unconfirmed report, so the exchange replays to a new gateway whatever this one still held.
"""

import itertools
import logging
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import msgspec

from common.wire import fix
from common.wire.fix import Fields, MsgType, Tag
from orders.commands import Attach, Instruction, LineStatus, Report, VenueStatus
from orders.gateway import messages
from orders.numbering import partition_of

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


class Owner(Protocol):
    """The link to an RMS process."""

    def send(self, message: object) -> None: ...


@dataclass
class Line:
    settings: LineSettings
    next_seq: int  # just after the last message received in sequence
    is_level: bool = False
    challenge: str = ""

    @property
    def status(self) -> LineStatus:
        return LineStatus(self.settings.name, self.settings.venues, self.is_level, self.settings.max_in_flight)


class Unconfirmed(NamedTuple):
    report: Report
    seq: int
    partition: int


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

    def attach(self, owner: Owner, partitions: Collection[int]) -> None:
        """From now on an earlier owner's instructions are refused, so the new one's questions get final answers."""
        self._owners.update(dict.fromkeys(partitions, owner))
        owner.send((0, Attach()))
        for number, (report, _, partition) in self._unconfirmed.items():
            if partition in partitions:
                owner.send((number, report))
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
        if line is not None and line.is_level and self._owners.get(partition_of(instruction.client_id)) is owner:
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
        self._set_level(line, False)

    def receive(self, name: str, fields: Fields) -> None:
        line, msg_type = self.lines[name], fields[Tag.MSG_TYPE]
        seq = int(fields[Tag.MSG_SEQ_NUM])
        try:
            if msg_type in (MsgType.EXECUTION_REPORT, MsgType.ORDER_CANCEL_REJECT):
                self._deliver(messages.to_report(name, fields), seq)
            elif msg_type == MsgType.TRADING_SESSION_STATUS:
                if fields.get(Tag.POSS_DUP_FLAG) != "Y":  # a fresh one follows every logon
                    self._announce(*messages.to_venue_status(fields))
            elif msg_type in (MsgType.REJECT, MsgType.BUSINESS_REJECT):
                logger.error("%s rejected a message: %s", name, fields)
            elif msg_type != MsgType.HEARTBEAT:
                # Logons and resend requests are handed over ahead of a gap, so they say nothing of our position.
                return
            elif line.challenge and fields.get(Tag.TEST_REQ_ID) == line.challenge:
                line.challenge = ""
                self._set_level(line, True)
        except (KeyError, ValueError) as error:
            logger.error("%s sent a message that we cannot read (%r): %s", name, error, fields)
        line.next_seq = seq + 1

    def positions(self) -> dict[str, int]:
        """For each line, the sequence number from which a successor must have the exchange replay."""
        positions = {name: line.next_seq for name, line in self.lines.items()}
        for report, seq, _ in self._unconfirmed.values():
            positions[report.line] = min(positions[report.line], seq)
        return positions

    def _deliver(self, report: Report, seq: int) -> None:
        number, partition = next(self._numbers), partition_of(report.client_id)
        self._unconfirmed[number] = Unconfirmed(report, seq, partition)
        if owner := self._owners.get(partition):
            owner.send((number, report))

    def _announce(self, sent_us: int, status: VenueStatus) -> None:
        # A line that is catching up replays what the others have already overtaken.
        if status.venue not in self._venues or sent_us >= self._venues[status.venue][0]:
            self._venues[status.venue] = sent_us, status
            self._broadcast(status)

    def _set_level(self, line: Line, is_level: bool) -> None:
        if line.is_level != is_level:
            logger.info("Line %s is %s", line.settings.name, "level" if is_level else "down")
            line.is_level = is_level
            self._broadcast(line.status)

    def _broadcast(self, status: VenueStatus | LineStatus) -> None:
        for owner in dict.fromkeys(self._owners.values()):
            owner.send((0, status))
