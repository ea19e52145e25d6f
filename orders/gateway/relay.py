"""Relays messages between the RMS and the FIX sessions. It uses no sockets and no QuickFIX.

A report or a dispute is kept, and delivered again to each new owner, until its partition confirms the commit. A
session's stored position never passes an unconfirmed one, so the exchange replays to a new gateway whatever this one
held.
"""

import itertools
import logging
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Protocol

import msgspec

from marketdata.venue_records import FixSessionSettings
from marketdata.venues import SEGMENT_CODES, Phase
from orders.gateway import fix, messages
from orders.gateway.fix import ExecType, Fields, MsgType, Tag
from orders.gateway.recent_requests import RecentRequests
from orders.model.commands import (
    Attach,
    Dispute,
    Disputed,
    Report,
    RequestType,
    SessionStatus,
    VenueRequest,
    VenueStatus,
)
from orders.model.numbering import partition_of
from risk.vocabulary import Side

logger = logging.getLogger(__name__)

# How long a new gateway keeps its first synced session from use: for one that is down, and for one that is replaying.
LOGON_WAIT_S, REPLAY_WAIT_S = 3, 30

_REPORTS = (MsgType.EXECUTION_REPORT, MsgType.ORDER_CANCEL_REJECT)
_REJECTS = (MsgType.REJECT, MsgType.BUSINESS_REJECT)
# These can be handed over ahead of a gap, so they say nothing of our position.
_OUT_OF_SEQUENCE = (MsgType.LOGON, MsgType.LOGOUT, MsgType.RESEND_REQUEST, MsgType.SEQUENCE_RESET)
_SENT_ABOUT_NO_ORDER = (*_OUT_OF_SEQUENCE, MsgType.HEARTBEAT, MsgType.TEST_REQUEST, MsgType.USER_REQUEST)
_NAMING_AN_ORDER = (Tag.CL_ORD_ID, Tag.ORIG_CL_ORD_ID, Tag.ORDER_ID, Tag.EXEC_ID, Tag.SECONDARY_EXEC_ID)
_VENUE_OF_SEGMENT = {code: venue for venue, code in SEGMENT_CODES.items()}


class Owner(Protocol):
    """The link to an RMS process."""

    def send(self, message: object) -> None: ...


@dataclass
class SessionState:
    """One FIX session's state in the gateway. It is synced once it is logged on with every gap filled."""

    settings: FixSessionSettings
    next_seq: int  # just after the last message received in sequence
    is_synced: bool = False
    challenge: str = ""
    # Status queries sent here after the venue confirmed that the request's own session (the value) was logged out.
    vouched: dict[str, str] = field(default_factory=dict)


class Unconfirmed(msgspec.Struct, gc=False):
    report: Report | Disputed
    line: str
    seq: int
    partition: int


class DropCopyFill(msgspec.Struct, gc=False):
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
    def __init__(self, lines: Iterable[SessionState], transmit: Callable[[str, str], None], run_id: str) -> None:
        """`transmit(line, text)` sends a FIX message. `run_id` differs each time a gateway starts."""
        self.lines = {line.settings.name: line for line in lines}
        self._transmit = transmit
        self._run_id = run_id
        self._numbers = itertools.count(1)
        self._unconfirmed: dict[int, Unconfirmed] = {}
        self._owners: dict[int, Owner] = {}  # by partition
        self._echoes: dict[int, Owner] = {}
        self._venues: dict[str, tuple[int, VenueStatus]] = {}
        self._copies: list[DropCopyFill] = []
        self._recent = RecentRequests()
        self._clock_offset_us = 0
        self._has_seen_trading = False
        # Any session may replay the report that shows the database to be from a backup. So until all have replayed,
        # the RMS is told that none is synced, or it could send again what the lost broker had sent.
        self._yet_to_replay = {
            n for n, line in self.lines.items() if not (line.is_synced or line.settings.is_drop_copy)
        }
        self._waiting_since_s: float | None = None

    def attach(self, owner: Owner, partitions: Collection[int]) -> None:
        """Attaches a new owner. An earlier one's requests are refused from now on, so status replies are final."""
        self._owners.update(dict.fromkeys(partitions, owner))
        owner.send((0, Attach()))
        for number, each in self._unconfirmed.items():
            if each.partition in partitions:
                owner.send((number, each.report))
        for status in [*(status for _, status in self._venues.values()), *map(self._status_of, self.lines.values())]:
            owner.send((0, status))

    def detach(self, owner: Owner) -> None:
        self._owners = {partition: other for partition, other in self._owners.items() if other is not owner}

    def confirm(self, number: int) -> None:
        if self._unconfirmed.pop(number, None) is None:
            self._echoes.pop(number, None)

    def ask_for_echoes(self) -> None:
        """Repeats a venue's status to each owner, whose confirmation comes after every request that it has sent."""
        self._echoes = {next(self._numbers): owner for owner in dict.fromkeys(self._owners.values()) if self._venues}
        for number, owner in self._echoes.items():
            owner.send((number, max(self._venues.values(), key=lambda each: each[0])[1]))

    @property
    def has_echoes(self) -> bool:
        return bool(self._owners) and not self._echoes

    def instruct(self, owner: Owner, instruction: VenueRequest) -> None:
        """Sends a request or drops it for good. The RMS finds a dropped one by asking, once the session syncs."""
        line = self.lines.get(instruction.line)
        if line is None or not line.is_synced or self._owners.get(partition_of(instruction.client_id)) is not owner:
            return
        if instruction.verb is RequestType.ASK and instruction.request_line != instruction.line:
            # The request left before this or never will. If its session is logged out now, it can no longer arrive.
            self._transmit(instruction.line, messages.user_status_request(instruction))
        self._recent.note_request(instruction)
        self._transmit(instruction.line, messages.to_fix(instruction))

    def logged_on(self, name: str) -> None:
        # An order sent now could be swallowed by our own gap fill. An echo proves that both gaps are closed.
        self.lines[name].challenge = f"{self._run_id}-{next(self._numbers)}"
        self._challenge_lines()

    def tick(self, now_s: float) -> None:
        """Repeats unanswered TestRequests, and gives up waiting for a first replay. `now_s` is monotonic."""
        self._challenge_lines()
        is_any_ready = any(line.is_synced and not line.settings.is_drop_copy for line in self.lines.values())
        is_replaying = any(self.lines[name].challenge for name in self._yet_to_replay)
        if not (self._yet_to_replay and is_any_ready):
            self._waiting_since_s = None
        elif self._waiting_since_s is None:
            self._waiting_since_s = now_s
        elif now_s >= self._waiting_since_s + (REPLAY_WAIT_S if is_replaying else LOGON_WAIT_S):
            logger.warning("Trading before these lines have replayed: %s", ", ".join(sorted(self._yet_to_replay)))
            self._offer_lines()

    def _challenge_lines(self) -> None:
        """Sends each unsynced session's TestRequest. It is repeated, because a gap fill can swallow that too."""
        for name, line in self.lines.items():
            if line.challenge:
                self._transmit(name, fix.encode(MsgType.TEST_REQUEST, {Tag.TEST_REQ_ID: line.challenge}))

    def logged_out(self, name: str) -> None:
        line = self.lines[name]
        line.challenge = ""
        line.vouched.clear()
        self._set_synced(line, False)

    def receive(self, name: str, fields: Fields) -> None:
        line, msg_type = self.lines[name], fields[Tag.MSG_TYPE]
        if msg_type in _OUT_OF_SEQUENCE:
            return
        seq = int(fields[Tag.MSG_SEQ_NUM])
        try:
            if msg_type in _REPORTS:
                fields = self._recent.completed(fields, self._clock_offset_us)
                self._take_report(line, fields, seq)
            elif msg_type in _REJECTS and fields.get(Tag.REF_MSG_TYPE) not in _SENT_ABOUT_NO_ORDER:
                fields = self._recent.completed(fields, self._clock_offset_us)
                self._deliver(line, messages.to_refusal(name, fields), seq)
            else:
                self._take_other(line, msg_type, fields)
        except (KeyError, ValueError) as error:
            self._dispute(line, messages.to_dispute(fields, Dispute.UNREADABLE, messages.cause_of(error)), seq)
        line.next_seq = seq + 1

    def positions(self) -> dict[str, int]:
        """Returns the sequence number from which a successor must have the exchange replay each session."""
        positions = {name: line.next_seq for name, line in self.lines.items()}
        for each in self._unconfirmed.values():
            positions[each.line] = min(positions[each.line], each.seq)
        return positions

    def take_drop_copies(self) -> list[DropCopyFill]:
        """Takes the drop-copy fills received so far. They must be stored with the `positions` of the same moment."""
        copies, self._copies = self._copies, []
        return copies

    def is_drained_after_close(self, now_us: int, quiet_us: float) -> bool:
        """Returns whether the day's trading is over and wholly booked, so that sequence numbers can start again."""
        is_over = all(
            status.phase is Phase.CLOSED and now_us > sent_us + quiet_us for sent_us, status in self._venues.values()
        )
        is_drained = not self._unconfirmed and all(line.is_synced for line in self.lines.values())
        return self._has_seen_trading and is_over and is_drained

    def _take_report(self, line: SessionState, fields: Fields, seq: int) -> None:
        exec_type = fields.get(Tag.EXEC_TYPE)
        if exec_type in messages.AMENDMENTS:
            disputed = messages.to_amendment(fields, self._recent.amended_fill(fields))
            if disputed.fill:  # a later bust or correction names this one
                self._recent.note_fill(disputed.order_id, fields, disputed.fill)
            self._dispute(line, disputed, seq)
            return
        is_answer = exec_type == ExecType.ORDER_STATUS
        if is_answer and fields.get(Tag.TOT_NUM_REPORTS) == "0":  # a mass status request found no order
            return
        if line.settings.is_drop_copy and not messages.may_be_a_trade(fields):
            return
        report = messages.to_report(line.settings.name, fields)
        if report.fill:
            self._recent.note_fill(report.order_id, fields, report.fill)
        if line.settings.is_drop_copy:
            self._copy(fields, report)
            return
        if report.request:
            self._recent.complete_terms(fields, report)
        if is_answer:
            question = f"{report.order_id}-{fields.get(Tag.ORD_STATUS_REQ_ID)}"
            report.line = line.vouched.pop(question, report.line)
        self._deliver(line, report, seq)

    def _take_other(self, line: SessionState, msg_type: str, fields: Fields) -> None:
        if msg_type == MsgType.HEARTBEAT:
            if line.challenge and fields.get(Tag.TEST_REQ_ID) == line.challenge:
                line.challenge = ""
                self._set_synced(line, True)
        elif msg_type == MsgType.USER_RESPONSE:
            if fields.get(Tag.USER_STATUS) == fix.NOT_LOGGED_IN:
                line.vouched[fields[Tag.USER_REQUEST_ID]] = fields[Tag.USERNAME]
        elif msg_type == MsgType.TRADING_SESSION_STATUS:
            if fields.get(Tag.POSS_DUP_FLAG) != "Y":  # a fresh one follows every logon
                last = self._venues.get(fields[Tag.TRADING_SESSION_ID])
                self._announce(*messages.to_venue_status(fields, last[1].trading_date if last else None))
        elif msg_type in _REJECTS:
            logger.error("%s rejected a message: %s", line.settings.name, fields)
        elif any(tag in fields for tag in _NAMING_AN_ORDER):
            raise ValueError(f"It is about an order, but MsgType {msg_type!r} is not one that the gateway acts on.")

    def _copy(self, fields: Fields, report: Report) -> None:
        token = report.token or messages.token_of(fields)
        venue = fields.get(Tag.SECURITY_EXCHANGE)
        if venue not in SEGMENT_CODES:
            venue = _VENUE_OF_SEGMENT.get(token & 0xFF)
        if not (fill := report.fill) or not report.side or not venue:
            raise ValueError("It does not give the trade's side and venue.")
        identity = (fill.trade_date, venue, token, fill.trade_number, report.side)
        terms = (report.client_id, report.order_id, fill.quantity, fill.price)
        self._copies.append(DropCopyFill(*identity, *terms, messages.storable(fields)))

    def _dispute(self, line: SessionState, disputed: Disputed, seq: int) -> None:
        logger.error("%s sent what cannot be booked. %s %s", line.settings.name, disputed.cause, disputed.message)
        self._deliver(line, disputed, seq)

    def _deliver(self, line: SessionState, report: Report | Disputed, seq: int) -> None:
        number, partition = next(self._numbers), partition_of(report.client_id)
        self._unconfirmed[number] = Unconfirmed(report, line.settings.name, seq, partition)
        if owner := self._owners.get(partition):
            owner.send((number, report))

    def _announce(self, sent_us: int, status: VenueStatus) -> None:
        # A session that is catching up replays statuses that the others have already overtaken.
        if status.venue not in self._venues or sent_us >= self._venues[status.venue][0]:
            self._venues[status.venue] = sent_us, status
            self._clock_offset_us = status.clock_offset_us
            self._has_seen_trading |= status.phase is not Phase.CLOSED
            self._broadcast(status)

    def _set_synced(self, line: SessionState, is_synced: bool) -> None:
        if line.is_synced != is_synced:
            logger.info("Line %s is %s", line.settings.name, "synced" if is_synced else "down")
            line.is_synced = is_synced
            if self._yet_to_replay == {line.settings.name}:
                self._offer_lines()
            else:
                self._yet_to_replay.discard(line.settings.name)
                self._broadcast(self._status_of(line))

    def _offer_lines(self) -> None:
        self._yet_to_replay.clear()
        for line in self.lines.values():
            if line.is_synced:
                self._broadcast(self._status_of(line))

    def _status_of(self, session: SessionState) -> SessionStatus:
        line, is_synced = session.settings, session.is_synced and not self._yet_to_replay
        venues = () if line.is_drop_copy else line.venues
        return SessionStatus(line.name, venues, is_synced, line.max_in_flight, line.throttle_per_s, line.group)

    def _broadcast(self, status: VenueStatus | SessionStatus) -> None:
        for owner in dict.fromkeys(self._owners.values()):
            owner.send((0, status))
