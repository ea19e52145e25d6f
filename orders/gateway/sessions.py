"""Runs the FIX sessions on QuickFIX. Its callbacks run on its own thread, under its own lock, so they only enqueue."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from tempfile import NamedTemporaryFile
from typing import Any
from xml.etree import ElementTree as ET

import quickfix

from common.process import keep_thread_state
from marketdata.venue_records import FixSessionSettings
from orders.gateway import fix
from orders.gateway.checkpoints import Sequences
from orders.gateway.fix import SOH, MsgType, Tag
from orders.gateway.fix_log import FixMessageLog
from orders.gateway.logons import RefusedLogons

LOGGED_ON, LOGGED_OUT = "logged on", "logged out"
# Under load, messages gather for a moment. Otherwise the two threads would pass the interpreter's lock for each one.
BUSY_INBOX, BUSY_GAP_S = 4, 0.005
MESSAGES_KEPT = 10_000  # of those sent on a line, for a reject that names one only by its sequence number

_REF_SEQ_NUM = f"{SOH}{Tag.REF_SEQ_NUM}="
_SETTINGS = {
    "ConnectionType": "initiator",
    # Answers every resend request with a gap fill. Otherwise QuickFIX would send old orders after a reconnect.
    "PersistMessages": "N",
    # Otherwise sequence numbers would reset by the real clock, and reports in flight be lost.
    "NonStopSession": "Y",
    "HeartBtInt": "1",
    "ReconnectInterval": "1",
    "LogonTimeout": "3",
    "CheckLatency": "N",
    # Without a dictionary QuickFIX refuses every repeating group, and every data field that holds a separator.
    "UseDataDictionary": "Y",
    "AllowUnknownMsgFields": "Y",
    "ValidateUserDefinedFields": "N",
    "ValidateFieldsOutOfOrder": "N",
    "ValidateFieldsHaveValues": "N",
    "SocketNodelay": "Y",
}


@dataclass(slots=True)
class Arrival:
    """The message that QuickFIX is working on, until it is taken. One thread reads every line."""

    text: str = ""


class SessionLog(quickfix.Log):  # type: ignore[misc]
    """Sees one session's raw messages. It is the only place that sees a message which QuickFIX goes on to refuse."""

    def __init__(self, message_log: FixMessageLog, arrived: Arrival) -> None:
        super().__init__()
        self._message_log = message_log
        self._sent: deque[str] = deque(maxlen=MESSAGES_KEPT)
        self._arrived = arrived

    def sent_as(self, seq: str) -> fix.Fields:
        """Returns the message that was sent with that sequence number, or no fields if it has been forgotten."""
        wanted = f"{SOH}{Tag.MSG_SEQ_NUM}={seq.lstrip('0')}{SOH}"
        return fix.decode(next((text for text in reversed(self._sent.copy()) if wanted in text), ""))

    def onIncoming(self, text: str) -> None:  # noqa: N802
        self._arrived.text = text

    def onOutgoing(self, text: str) -> None:  # noqa: N802
        self._sent.append(text)
        self._message_log.record(text, is_outgoing=True)

    def onEvent(self, text: str = "") -> None:  # noqa: N802
        pass

    clear = backup = onEvent


class SessionLogFactory(quickfix.LogFactory):  # type: ignore[misc]
    def __init__(self, logs: Mapping[str, SessionLog]) -> None:
        super().__init__()
        self._logs = logs

    def create(self, session_id: Any = None) -> Any:
        log = quickfix.NullLog() if session_id is None else self._logs[_line(session_id)]
        log.thisown = False  # the bindings take over an object that Python owns under a lock that they have freed
        return log

    def destroy(self, log: Any) -> None:
        pass


class Sessions(quickfix.Application):  # type: ignore[misc]
    """Calls `handle(line, text)` on the event loop, in order, with each message, LOGGED_ON or LOGGED_OUT."""

    def __init__(
        self, lines: list[FixSessionSettings], handle: Callable[[str, str], None], message_log: FixMessageLog
    ) -> None:
        super().__init__()
        self.refused_logons = RefusedLogons()
        self._handle = handle
        self._loop = asyncio.get_running_loop()
        self._inbox: deque[tuple[str, str]] = deque()
        self._is_waking = False
        self._passwords = {line.name: line.password for line in lines}
        self._arrived = Arrival()
        self._logs = {line.name: SessionLog(message_log, self._arrived) for line in lines}
        self._log_factory = SessionLogFactory(self._logs)  # QuickFIX calls it as the initiator is freed

        ids = {line.name: quickfix.SessionID(fix.BEGIN_STRING, line.name, line.target) for line in lines}
        with NamedTemporaryFile(suffix=".xml") as layout:
            layout.write(_message_layout())
            layout.flush()
            settings = quickfix.SessionSettings()
            settings.set(_dictionary(_SETTINGS | {"DataDictionary": layout.name}))
            for line in lines:
                address = {"SocketConnectHost": line.host, "SocketConnectPort": line.port}
                settings.set(ids[line.name], _dictionary(address))
            self._initiator = quickfix.SocketInitiator(self, quickfix.NullStoreFactory(), settings, self._log_factory)
        self._sessions = {name: quickfix.Session.lookupSession(session_id) for name, session_id in ids.items()}

    def start(self, sequences: Mapping[str, Sequences]) -> None:
        for name, (sender_seq, target_seq, must_reset) in sequences.items():
            self._sessions[name].setResetOnLogon(must_reset)
            self._sessions[name].setNextSenderMsgSeqNum(sender_seq)
            self._sessions[name].setNextTargetMsgSeqNum(target_seq)
        self._initiator.start()

    def stop_resetting(self, line: str) -> None:
        self._sessions[line].setResetOnLogon(False)

    def close(self) -> None:
        self._sessions.clear()
        self._initiator.stop(True)
        del self._initiator
        self._inbox.clear()

    def transmit(self, line: str, text: str) -> None:
        self._sessions[line].send(quickfix.Message(text, False))

    def next_sender_seq(self, line: str) -> int:
        return int(self._sessions[line].getExpectedSenderNum())

    def _take(self, text: str) -> None:
        if _REF_SEQ_NUM in text:
            text += self._rejected_request(fix.decode(text))
        self._enqueue("", text)  # the message names its line, which saves calls into C++

    def _take_refused(self, line: str) -> None:
        """Passes on a message that QuickFIX is refusing, if its number is used up, since it will not be resent."""
        text, self._arrived.text = self._arrived.text, ""
        fields = fix.decode(text)
        last_seq = str(self._sessions[line].getExpectedTargetNum() - 1)
        if fields.get(Tag.MSG_SEQ_NUM, "").lstrip("0") == last_seq and fields.get(Tag.TARGET_COMP_ID) == line:
            self._take(text)

    def _rejected_request(self, reject: fix.Fields) -> str:
        """Returns the fields that a reject leaves out when it names our message only by its sequence number."""
        if (log := self._logs.get(reject.get(Tag.TARGET_COMP_ID, ""))) is None:
            return ""
        sent = log.sent_as(reject.get(Tag.REF_SEQ_NUM, ""))
        names = {Tag.REF_MSG_TYPE: Tag.MSG_TYPE, Tag.BUSINESS_REJECT_REF_ID: Tag.CL_ORD_ID}
        return fix.join({tag: sent[ours] for tag, ours in names.items() if ours in sent and tag not in reject})

    def _enqueue(self, line: str, text: str) -> None:
        self._inbox.append((line, text))
        if not self._is_waking:
            self._is_waking = True
            self._loop.call_soon_threadsafe(self._drain)

    def _drain(self) -> None:
        is_busy = self._is_waking = len(self._inbox) > BUSY_INBOX
        if is_busy:  # first, so that a handler that raises cannot leave the inbox with nothing to wake it
            self._loop.call_later(BUSY_GAP_S, self._drain)
        while self._inbox:
            self._handle(*self._inbox.popleft())

    def onCreate(self, session_id: Any) -> None:  # noqa: N802
        pass

    def onLogon(self, session_id: Any) -> None:  # noqa: N802
        keep_thread_state()
        self.refused_logons.note_logon(_line(session_id))
        self._enqueue(_line(session_id), LOGGED_ON)

    def onLogout(self, session_id: Any) -> None:  # noqa: N802
        self._enqueue(_line(session_id), LOGGED_OUT)

    def toAdmin(self, message: Any, session_id: Any) -> None:  # noqa: N802
        msg_type = _type_of(message)
        if msg_type == MsgType.LOGON:
            message.setField(int(Tag.PASSWORD), self._passwords[_line(session_id)])
        elif msg_type == MsgType.REJECT:
            self._take_refused(_line(session_id))
        elif msg_type == MsgType.LOGOUT:
            self.refused_logons.note_logout(_line(session_id), message.toString())

    def toApp(self, message: Any, session_id: Any) -> None:  # noqa: N802
        pass

    def fromApp(self, message: Any, session_id: Any) -> None:  # noqa: N802
        # The first call after a message arrives is about that message. Any more are about those that waited behind it.
        text, self._arrived.text = self._arrived.text, ""
        self._take(text or message.toString())

    def fromAdmin(self, message: Any, session_id: Any) -> None:  # noqa: N802
        if _type_of(message) == MsgType.LOGOUT:
            self.refused_logons.note_logout(_line(session_id), message.toString())
        self.fromApp(message, session_id)


def _type_of(message: Any) -> str:
    return str(message.getHeader().getField(int(Tag.MSG_TYPE)))


def _line(session_id: Any) -> str:
    return str(session_id.getSenderCompID().getValue())


@cache
def _message_layout() -> bytes:
    """The standard dictionary's groups and data fields, without its rules for values.

    QuickFIX would refuse a whole fill over a field that we never read, and its lists of values lack some that FIX 4.4
    allows. `orders.gateway.messages` checks the fields that matter.
    """
    root = ET.parse(fix.dictionary_path()).getroot()  # noqa: S314
    for element in root.iter():
        if "required" in element.attrib:
            element.set("required", "N")
    for field in root.iterfind("fields/field"):
        del field[:]
        if field.get("type") != "DATA":
            field.set("type", "STRING")
    return bytes(ET.tostring(root))


def _dictionary(values: Mapping[str, object]) -> Any:
    dictionary = quickfix.Dictionary()
    for name, value in values.items():
        dictionary.setString(name, str(value))
    return dictionary
