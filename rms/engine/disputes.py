"""Records reports and requests that cannot be applied. An account with such a report can only close positions."""

import logging
from collections.abc import Mapping
from datetime import date
from hashlib import blake2b
from typing import Any

import msgspec

from common.clock import ist_date
from orders.gateway.fix import Tag
from orders.model.account import Account
from orders.model.commands import Cancel, Dispute, Disputed, Recover, Refused, Report, Request
from orders.model.disputed import DISPUTED, MESSAGE, DisputeStatus, makes_close_only
from orders.model.records import DisputedReport
from rms.engine.engine_state import EngineState

logger = logging.getLogger(__name__)

REQUEST_FAILED = Refused(
    "REQUEST_FAILED", "The broker could not carry this out, and is looking into it. Nothing changed."
)
# Each failure reloads the whole RMS. After this many, the client's other requests of those kinds are not tried.
MOST_FAILED_REQUESTS = 3

_LONGEST_ID, _LONGEST_TEXT = 128, 20_000
# FIX header and trailer tags, which differ between copies of one message.
_ENVELOPE = frozenset({"8", "9", "10", "34", "43", "49", "52", "56", "97", "122", "797"})
_FAILURES = (Dispute.FAILED, Dispute.REQUEST_FAILED)

Disputable = Report | Disputed | Request | Recover


def digest(command: Disputable) -> str:
    """Returns a hash that is the same for every copy of a command, whichever session or process brings it."""
    facts: tuple[object, ...]
    if isinstance(command, Request):
        return f"{_action_of(command)}-{_hash((command.client_id, command.action))}"
    if isinstance(command, Recover):
        facts = command.report, command.fills, command.adoption and command.adoption.product
    elif isinstance(command, Report):
        facts = command.token, command.side, command.fill
        if not command.fill:
            facts += command.request, command.standing, command.quantity, command.price, command.filled
    else:
        fields = [field.partition("=") for field in command.message.split("|")]
        body = sorted((tag, value) for tag, _, value in fields if tag.isdecimal() and tag not in _ENVELOPE)
        if command.fill is None:
            facts = command.kind, body or command.message
        elif command.kind is Dispute.TRADE_BUSTED:
            facts = command.kind, command.token, command.side, command.fill.trade_date, command.fill.trade_number
        else:
            facts = command.kind, command.token, command.side, command.fill, dict(body).get(Tag.EXEC_ID)
    return _hash((command.client_id, command.order_id, facts))


def failure_row(command: Disputable, cause: str, day: date) -> DisputedReport:
    """Builds the row that records a failed command. Once it is stored, the command is not tried again."""
    return _row(command, Dispute.REQUEST_FAILED if isinstance(command, Request) else Dispute.FAILED, cause, day)


class Disputes:
    def __init__(self, state: EngineState) -> None:
        self._state = state
        self.kept: dict[str, dict[str, DisputeStatus]] = {}  # by client and digest

    def keep(self, command: Report | Disputed, kind: Dispute, cause: str) -> None:
        row = _row(command, kind, cause, self._state.trading_date or ist_date(self._state.market_us))
        kept = self.kept.setdefault(command.client_id, {})
        if row.digest in kept:
            return
        logger.error("Not booked: %s %s", row.cause, row.details)
        kept[row.digest] = DisputeStatus(kind, is_open=True)
        self._state.batch.rows.append(row)
        if account := self._state.accounts.get(command.client_id):
            self.mark(account)

    def follow(self, stored: Mapping[str, Mapping[str, DisputeStatus]]) -> None:
        """Merges in the disputes that Postgres has. Those that it lacks may be uncommitted, and stay open."""
        for client_id, kept in stored.items():
            self.kept.setdefault(client_id, {}).update(kept)
            if account := self._state.accounts.get(client_id):
                self.mark(account)

    def mark(self, account: Account) -> None:
        if (kept := self.kept.get(account.client_id)) is None:
            return
        doubts = account.portfolio.assets.doubts
        is_disputed = any(each.is_open and makes_close_only(each.kind) for each in kept.values())
        if is_disputed != (DISPUTED in doubts):
            self._state.batch.adjusted.add(account.client_id)
            if is_disputed:
                doubts[DISPUTED] = MESSAGE
            else:
                del doubts[DISPUTED]

    def accounts_held(self) -> int:
        accounts = self._state.accounts
        return sum(DISPUTED in accounts[each].portfolio.assets.doubts for each in self.kept if each in accounts)

    def has_failed(self, command: Disputable) -> bool:
        """Returns whether it failed before. A report is never retried; a request is, once staff resolve its break."""
        kept = self.kept.get(command.client_id, {})
        if not isinstance(command, Request):
            return _failure_digest(command) in kept
        failed = [name for name, each in kept.items() if each.is_open and each.kind == Dispute.REQUEST_FAILED]
        if len(failed) >= MOST_FAILED_REQUESTS and command.is_clients_own and not isinstance(command.action, Cancel):
            return any(name.startswith(f"{_action_of(command)}-") for name in failed)
        return any(name.startswith(digest(command)) for name in failed)


def _action_of(request: Request) -> str:
    return type(request.action).__name__


def _hash(facts: object) -> str:
    return blake2b(repr(msgspec.to_builtins(facts)).encode(errors="replace"), digest_size=12).hexdigest()


def _failure_digest(command: Disputable) -> str:
    """Returns a failure's id. A request's is new on each arrival, since it can fail again after being resolved."""
    return f"{digest(command)}-{command.received_us if isinstance(command, Request) else 'failed'}"


def _row(command: Disputable, kind: Dispute, cause: str, day: date) -> DisputedReport:
    subject = command.action if isinstance(command, Request) else command
    details = msgspec.structs.asdict(subject)
    if fill := details.pop("fill", None):
        details |= {"trade_date": fill.trade_date, "trade_number": fill.trade_number}
        details |= {"trade_quantity": fill.quantity, "trade_price": fill.price}
    if isinstance(command, Request):
        details["request"] = _action_of(command)
    elif isinstance(command, Report):
        details |= {"news": command.news.name, "standing": command.standing.name}
    order_id = details.get("order_id", 0)
    return DisputedReport(
        _failure_digest(command) if kind in _FAILURES else digest(command),
        _storable(command.client_id[:_LONGEST_ID]),
        order_id if 0 < order_id < 2**63 else 0,
        day,
        kind,
        _storable(cause),
        _storable({name: value for name, value in msgspec.to_builtins(details).items() if value not in ("", None)}),
    )


def _storable(value: Any) -> Any:
    if isinstance(value, str):
        return "".join(each if each.isprintable() else " " for each in value[:_LONGEST_TEXT])
    if isinstance(value, dict):
        return {_storable(name): _storable(each) for name, each in value.items()}
    return [*map(_storable, value)] if isinstance(value, list | tuple) else value
