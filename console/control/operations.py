"""An operation is a form, a plan and a deed. `actions` runs every one of them in the same way."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import msgspec
from django import forms

from console.blocks import Block, Button, Tone, url
from console.control.roles import Roles
from console.control.uploads import Kept
from console.models import Action, Staff

OPERATIONS: dict[str, type["Operation"]] = {}


class Plan(msgspec.Struct):
    """What would be done. It is done only if `old`, `new` and `needs_approval` are then still the same."""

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
    """Defining a subclass with a `name` adds it to the site."""

    name: ClassVar[str]
    title: ClassVar[str]
    roles: ClassVar[Roles]
    approvers: ClassVar[Roles | None] = None  # by default, the same roles
    explanation: ClassVar[str] = ""
    submit_text: ClassVar[str] = ""  # by default, the title
    tone: ClassVar[Tone] = ""
    # Fields that the log gives only in part. The approver is shown them whole, while the request waits.
    confidential: ClassVar[Sequence[str]] = ()
    # An operation that asks the RMS cannot be rolled back. It is performed outside any transaction, and must be safe
    # to perform again, which `Action.key` makes it.
    is_atomic: ClassVar[bool] = True

    reason = forms.CharField(max_length=500, help_text="It goes in the staff log.")

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls) and OPERATIONS.setdefault(cls.name, cls) is not cls:
            raise ValueError(f"Two operations are named {cls.name}.")

    def __init__(self, *args: Any, member: Staff, **kwargs: Any) -> None:
        """`member` is the one who asks."""
        super().__init__(*args, **kwargs)
        self.member = member
        self.order_fields([name for name in self.fields if name != "reason"])

    @classmethod
    def button(cls, text: str = "", /, **query: object) -> Button:
        return Button(text or cls.title, url(f"do-{cls.name}", **query), tuple(cls.roles), cls.tone)

    @classmethod
    def starting_values(cls, query: Mapping[str, Any]) -> Mapping[str, Any]:
        """For the empty form, from the query of its URL."""
        return query

    @classmethod
    def may_approve(cls, member: Staff, action: Action) -> bool:
        is_concerned = member.name in (action.by, action.subject)
        return member.may(cls.roles if cls.approvers is None else cls.approvers) and not is_concerned

    @classmethod
    def papers(cls, action: Action) -> Kept:
        """The files that its approver may read."""
        kept: Kept = action.files
        return kept

    def plan(self) -> Plan:
        """Changes nothing. Raises ApiError or ValidationError if it cannot be done."""
        raise NotImplementedError

    def perform(self, action: Action) -> str | Result:
        """Called just after `plan`, on the same form."""
        raise NotImplementedError
