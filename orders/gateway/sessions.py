"""The FIX sessions, on QuickFIX. Its callbacks run on its own thread, under its own lock, so they only enqueue."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import quickfix

from common.process import keep_thread_state
from common.wire import fix
from common.wire.fix import MsgType, Tag
from orders.gateway.relay import LineSettings
from orders.gateway.store import Sequences
from orders.gateway.tape import Tape

LOGGED_ON, LOGGED_OUT = "logged on", "logged out"
# Under load, messages gather for a moment. Otherwise the two threads would pass the interpreter's lock for each one.
BUSY_INBOX, BUSY_GAP_S = 4, 0.005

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
    "UseDataDictionary": "N",
    "SocketNodelay": "Y",
}


class Sessions(quickfix.Application):  # type: ignore[misc]
    """Calls `handle(line, text)` on the event loop, in order, with each message, LOGGED_ON or LOGGED_OUT."""

    def __init__(self, lines: list[LineSettings], handle: Callable[[str, str], None], tape: Tape) -> None:
        super().__init__()
        self._tape = tape
        self._handle = handle
        self._loop = asyncio.get_running_loop()
        self._inbox: deque[tuple[str, str]] = deque()
        self._is_waking = False
        self._passwords = {line.name: line.password for line in lines}

        settings = quickfix.SessionSettings()
        settings.set(_dictionary(_SETTINGS))
        ids = {line.name: quickfix.SessionID(fix.BEGIN_STRING, line.name, line.target) for line in lines}
        for line in lines:
            settings.set(ids[line.name], _dictionary({"SocketConnectHost": line.host, "SocketConnectPort": line.port}))
        self._initiator = quickfix.SocketInitiator(self, quickfix.NullStoreFactory(), settings)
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
        message = quickfix.Message(text, False)
        if self._sessions[line].send(message):  # which fills in its header
            self._tape.record(message.toString(), is_outgoing=True)

    def next_sender_seq(self, line: str) -> int:
        return int(self._sessions[line].getExpectedSenderNum())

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
        self._enqueue(session_id.getSenderCompID().getValue(), LOGGED_ON)

    def onLogout(self, session_id: Any) -> None:  # noqa: N802
        self._enqueue(session_id.getSenderCompID().getValue(), LOGGED_OUT)

    def toAdmin(self, message: Any, session_id: Any) -> None:  # noqa: N802
        if message.getHeader().getField(int(Tag.MSG_TYPE)) == MsgType.LOGON:
            message.setField(int(Tag.PASSWORD), self._passwords[session_id.getSenderCompID().getValue()])

    def toApp(self, message: Any, session_id: Any) -> None:  # noqa: N802
        pass

    def fromApp(self, message: Any, session_id: Any) -> None:  # noqa: N802
        # The message names its line, which saves three calls into C++.
        self._enqueue("", message.toString())

    fromAdmin = fromApp  # noqa: N815


def _dictionary(values: Mapping[str, object]) -> Any:
    dictionary = quickfix.Dictionary()
    for name, value in values.items():
        dictionary.setString(name, str(value))
    return dictionary
