"""The base class of staff operations. Each has an input form, a preview, and a method that applies it."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import msgspec
from django import forms

from console.blocks import Block, Button, Tone, url
from console.control.roles import Roles
from console.control.uploads import StoredFiles
from console.models import Action, Staff

OPERATIONS: dict[str, type["Operation"]] = {}


class Plan(msgspec.Struct):
    """What an operation would change. It runs only if `old`, `new` and `needs_approval` are still the same by then."""

    summary: str
    subject: str = ""  # usually a client's id, by which the log is searched
    old: Mapping[str, Any] = {}
    new: Mapping[str, Any] = {}
    needs_approval: bool = False
    preview: Sequence[Block] = ()
    scope: Any = None  # JSON that `perform` gets back as the preview found it


class Result(msgspec.Struct):
    outcome: str
    details: Sequence[Block] = ()


class Operation(forms.Form):
    """A change that staff can make. Defining a subclass with a `name` adds it to the site."""

    name: ClassVar[str]
    title: ClassVar[str]
    roles: ClassVar[Roles]
    approvers: ClassVar[Roles | None] = None  # by default, the same roles
    explanation: ClassVar[str] = ""
    submit_text: ClassVar[str] = ""  # by default, the title
    tone: ClassVar[Tone] = ""
    # Fields that are masked in the log. The approver sees them in full while the request is pending.
    confidential: ClassVar[Sequence[str]] = ()
    # False for an operation that calls the RMS, which cannot be rolled back. It is performed outside any transaction
    # and must be idempotent, by using `Action.key`.
    is_atomic: ClassVar[bool] = True

    reason = forms.CharField(max_length=500, help_text="It goes in the staff log.")

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls) and OPERATIONS.setdefault(cls.name, cls) is not cls:
            raise ValueError(f"Two operations are named {cls.name}.")

    def __init__(self, *args: Any, member: Staff, **kwargs: Any) -> None:
        """`member` is the member of staff who requests the operation."""
        super().__init__(*args, **kwargs)
        self.member = member
        self.order_fields([name for name in self.fields if name != "reason"])

    @classmethod
    def button(cls, text: str = "", /, **query: object) -> Button:
        return Button(text or cls.title, url(f"do-{cls.name}", **query), tuple(cls.roles), cls.tone)

    @classmethod
    def initial_values(cls, query: Mapping[str, Any]) -> Mapping[str, Any]:
        """The form's initial values, from the query string of its URL."""
        return query

    @classmethod
    def may_approve(cls, member: Staff, action: Action) -> bool:
        is_concerned = member.name in (action.by, action.subject)
        return member.may(cls.roles if cls.approvers is None else cls.approvers) and not is_concerned

    @classmethod
    def approver_files(cls, action: Action) -> StoredFiles:
        """The files that its approver may read."""
        kept: StoredFiles = action.files
        return kept

    def plan(self) -> Plan:
        """Validates the request and describes its effect, changing nothing. Raises ApiError or ValidationError."""
        raise NotImplementedError

    def perform(self, action: Action) -> str | Result:
        """Applies the operation and returns its outcome. Called just after `plan`, on the same form."""
        raise NotImplementedError
