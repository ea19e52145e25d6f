"""The QuickFIX acceptor. Its callbacks run on QuickFIX's thread under a session's mutex, so they never wait."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import quickfix

from common.process import keep_thread_state
from orders.gateway import fix
from orders.gateway.fix import MsgType, Tag
from sandbox.exchange.config import COMP_ID, LOOPBACK, Config, Session
from sandbox.exchange.errors import ExchangeError
from sandbox.exchange.faults import Faults, Kind
from sandbox.exchange.fix.logon_guard import LogonGuard, password_is_right

logger = logging.getLogger(__name__)

LOGGED_ON = ""  # in the inbox, in place of a message


def _session_id(comp_id: str) -> Any:
    return quickfix.SessionID(fix.BEGIN_STRING, COMP_ID, comp_id)


def _settings(config: Config, port: int) -> Any:
    defaults = quickfix.Dictionary()
    for name, value in {
        "ConnectionType": "acceptor",
        "SocketAcceptPort": str(port),
        "AllowedRemoteAddresses": LOOPBACK,
        "NonStopSession": "Y",
        "FileStorePath": str(Path(config.folder) / "fix"),
        "UseDataDictionary": "Y",
        "DataDictionary": str(fix.dictionary_path()),
    }.items():
        defaults.setString(name, value)
    settings = quickfix.SessionSettings()
    settings.set(defaults)
    for session in config.sessions:
        settings.set(_session_id(session.comp_id), quickfix.Dictionary())
    return settings


class Acceptor(quickfix.Application):  # type: ignore[misc]
    def __init__(self, config: Config, faults: Faults, now_s: Callable[[], float]) -> None:
        super().__init__()
        self.__disown__()  # never freed, because QuickFIX's thread never stops
        self.inbox: deque[tuple[Session, str]] = deque()
        self._sessions = {session.comp_id: session for session in config.sessions}
        self._faults = faults
        self._now_s = now_s
        self._down_until: dict[str, float] = {}
        self._loop = asyncio.get_running_loop()
        self._wake: Callable[[], None] | None = None
        self._config = config
        self.gate = LogonGuard(self._sessions, self._may_log_on)
        self.gate.start_quickfix(self._start)

    def _start(self, port: int) -> None:
        settings = _settings(self._config, port)
        try:
            self._acceptor = quickfix.SocketAcceptor(self, quickfix.FileStoreFactory(settings), settings)
        except quickfix.ConfigError as error:
            raise ExchangeError(f"The FIX sessions in {self._config.folder} cannot be opened: {error}") from None
        self._lines = {comp_id: quickfix.Session.lookupSession(_session_id(comp_id)) for comp_id in self._sessions}
        self._acceptor.start()

    def log_out(self) -> None:
        """Logs every session out.

        QuickFIX's own `stop` can crash in a race, so its thread runs until the process ends.
        """
        self._wake = None
        for comp_id in self.logged_on():
            self.send(comp_id, fix.encode(MsgType.LOGOUT, {Tag.TEXT: "The exchange is stopping."}))
            self.gate.hang_up(comp_id)

    def call_when_received(self, wake: Callable[[], None]) -> None:
        """Call `wake` on the event loop as soon as the inbox has something. It may be called twice."""
        self._wake = wake
        if self.inbox:
            self._loop.call_soon(wake)

    def send(self, comp_id: str, text: str) -> None:
        """Sends a message. A session that is logged out gets it by asking for a resend when it returns."""
        if line := self._lines.get(comp_id):
            line.send(quickfix.Message(text, False))

    def logged_on(self) -> list[str]:
        return [comp_id for comp_id, line in self._lines.items() if line.isLoggedOn()]

    def next_seqs(self) -> dict[str, int]:
        """For each session that is logged on, the number of the next message to it."""
        return {comp_id: self._lines[comp_id].getExpectedSenderNum() for comp_id in self.logged_on()}

    def has_received(self, next_seqs: dict[str, int]) -> bool:
        """Whether each of these sessions' messages before that number have arrived."""
        return all(self._lines[comp_id].getExpectedTargetNum() >= seq for comp_id, seq in next_seqs.items())

    def is_quiet(self, comp_id: str) -> bool:
        """Whether a session is logged out with no message waiting. Checked in that order, as the inbox fills first."""
        return not self._lines[comp_id].isLoggedOn() and all(each.comp_id != comp_id for each, _ in list(self.inbox))

    def broadcast(self, text: str) -> None:
        for comp_id in self.logged_on():
            self.send(comp_id, text)

    def take_down(self, comp_id: str, seconds: float) -> None:
        self._down_until[comp_id] = self._now_s() + seconds
        self.gate.hang_up(comp_id)

    def restore_lines(self) -> None:
        self._down_until.clear()

    def is_up(self, comp_id: str) -> bool:
        """Whether no fault is keeping a session down."""
        return self._now_s() >= self._down_until.get(comp_id, 0)

    def _may_log_on(self, comp_id: str) -> bool:
        return self.is_up(comp_id) and not self._lines[comp_id].isLoggedOn()

    def _enqueue(self, session: Session, text: str) -> None:
        self.inbox.append((session, text))
        if wake := self._wake:
            self._wake = None
            self._loop.call_soon_threadsafe(wake)

    def _session(self, session_id: Any) -> Session:
        return self._sessions[session_id.toString().partition("->")[2]]

    def onCreate(self, session_id: Any) -> None:  # noqa: N802
        pass

    def onLogon(self, session_id: Any) -> None:  # noqa: N802
        keep_thread_state()
        logger.info("%s logged on", session_id.toString())
        self._enqueue(self._session(session_id), LOGGED_ON)

    def onLogout(self, session_id: Any) -> None:  # noqa: N802
        logger.info("%s logged out", session_id.toString())

    def toAdmin(self, message: Any, session_id: Any) -> None:  # noqa: N802
        pass

    def toApp(self, message: Any, session_id: Any) -> None:  # noqa: N802
        pass

    def fromAdmin(self, message: Any, session_id: Any) -> None:  # noqa: N802
        fields = fix.decode(message.toString())
        if fields.get(Tag.MSG_TYPE) == MsgType.LOGON and not password_is_right(self._session(session_id), fields):
            raise quickfix.RejectLogon("Wrong password")

    def fromApp(self, message: Any, session_id: Any) -> None:  # noqa: N802
        session, text = self._session(session_id), message.toString()
        if not (self._faults.active or self._down_until) or self._gets_through(session.comp_id, text):
            self._enqueue(session, text)

    def _gets_through(self, comp_id: str, text: str) -> bool:
        """Whether a message survives the active faults, one of which may also drop the session."""
        fields = fix.decode(text)
        if not self.is_up(comp_id):
            return False
        is_order = fields.get(Tag.MSG_TYPE) == MsgType.NEW_ORDER
        if is_order and (fault := self._faults.drops_line(fields.get(Tag.ACCOUNT, ""), comp_id)):
            self.take_down(comp_id, fault.seconds)
            return fault.kind is Kind.DROP_AFTER_ORDER
        return True
