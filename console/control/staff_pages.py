"""The list of staff, and the operations on it."""

from collections.abc import Mapping, Sequence
from typing import Any

from django import forms
from django.db.models import Q, QuerySet

from accounts import encrypted_mail
from accounts.models import User
from accounts.selectors import broker
from common.errors import InputError
from console.blocks import Button, Value, badge, when
from console.control import staff
from console.control.operations import Operation, Plan
from console.control.roles import AUDITOR, FINANCE, RISK, SUPERUSERS, Role
from console.models import STAFF_NAME_PATTERN, Action, Staff
from console.record_list import RecordList
from console.site import Menu

SUPERUSER = "superuser"
APPROVERS = (RISK, FINANCE)


def _roles_field() -> forms.MultipleChoiceField:
    choices = [*Role.choices, (SUPERUSER, "Superuser: every role, and manages the staff")]
    return forms.MultipleChoiceField(choices=choices, widget=forms.CheckboxSelectMultiple)


def _send_invitation(member: Staff) -> str:
    days, address = staff.INVITATION_LIFE.days, member.user.email
    body = f"Open this link within {days} days to choose a password for {member}, and to set up an authenticator app."
    subject = f"Your sign-in to the staff console of {broker().name}"
    encrypted_mail.message(to=address, subject=subject, body=f"{body}\n\n{staff.invite(member)}\n").save()
    return f"An invitation is on its way to {address}."


class StaffOperation(Operation):
    roles = SUPERUSERS
    approvers = APPROVERS

    def has_second_person(self, subject: str) -> bool:
        """Whether another approver exists.

        Suspended and invited staff count, or a superuser could suspend the others and then act alone.
        """
        able = Staff.objects.filter(Q(roles__overlap=list(APPROVERS)) | Q(user__is_superuser=True))
        return able.exclude(name__in=[self.member.name, subject]).exists()


class OnMember(StaffOperation):
    who = forms.ModelChoiceField(Staff.objects.select_related("user").order_by("name"), label="Member")

    @property
    def whom(self) -> Staff:
        member: Staff = self.cleaned_data["who"]
        return member


class AddStaff(StaffOperation):
    name = "add-staff"
    title = "Add a member of staff"
    explanation = "The member is e-mailed a link that sets a password and an authenticator."

    username = forms.RegexField(STAFF_NAME_PATTERN, label="Name to sign in with", help_text=staff.NAME_RULE)
    full_name = forms.CharField(max_length=150)
    email = forms.EmailField(label="E-mail")
    granted = _roles_field()

    def plan(self) -> Plan:
        name, data = self.cleaned_data["username"], self.cleaned_data
        if User.objects.filter(username=name).exists():
            raise InputError("STAFF_EXISTS", f"The name {name} is taken.")
        staff.check_mailbox(data["email"])
        new = {"Full name": data["full_name"], "E-mail": data["email"], "Roles": data["granted"]}
        return Plan(f"Add {name} to the staff", name, new=new, needs_approval=self.has_second_person(name))

    def perform(self, action: Action) -> str:
        data, granted = self.cleaned_data, set(self.cleaned_data["granted"])
        member = staff.create(
            name=data["username"],
            full_name=data["full_name"],
            email=data["email"],
            roles=granted - {SUPERUSER},
            is_superuser=SUPERUSER in granted,
        )
        return _send_invitation(member)


class SetRoles(OnMember):
    name = "set-roles"
    title = "Change a member's roles"

    granted = _roles_field()

    @classmethod
    def initial_values(cls, query: Mapping[str, Any]) -> Mapping[str, Any]:
        member = Staff.objects.filter(name=query.get("who", "")).first()
        return {"who": member, "granted": member.titles} if member else {}

    def plan(self) -> Plan:
        name, granted = self.whom.name, sorted(set(self.cleaned_data["granted"]))
        if name == self.member.name and SUPERUSER not in granted:
            raise InputError("INVALID_FIELD", "Another superuser must do that, so that one is always left.")
        old, new = {"Roles": sorted(self.whom.titles)}, {"Roles": granted}
        needs_approval, able = self.has_second_person(name), {*APPROVERS, SUPERUSER}
        if not needs_approval and able.intersection(self.whom.titles) and able.isdisjoint(granted):
            raise InputError("INVALID_FIELD", "That would leave nobody to approve your changes. Add a successor first.")
        return Plan(f"Change the roles of {name}", name, old, new, needs_approval)

    def perform(self, action: Action) -> str:
        member, granted = self.whom, set(self.cleaned_data["granted"])
        member.roles, member.user.is_superuser = sorted(granted - {SUPERUSER}), SUPERUSER in granted
        member.save(update_fields=["roles"])
        member.user.save(update_fields=["is_superuser"])
        return "The roles hold from the member's next click."


class Suspend(OnMember):
    name = "suspend-staff"
    title = "Suspend a member"
    explanation = "It takes effect at once, and ends the member's sessions."
    tone = "bad"

    def plan(self) -> Plan:
        if self.whom == self.member:
            raise InputError("INVALID_FIELD", "You cannot suspend yourself.")
        return Plan(f"Suspend {self.whom}", self.whom.name, {"Active": self.whom.user.is_active}, {"Active": False})

    def perform(self, action: Action) -> str:
        User.objects.filter(pk=self.whom.user_id).update(is_active=False)
        staff.end_sessions(self.whom)
        return f"{self.whom} can no longer sign in."


class Reinvite(OnMember):
    name = "reinvite-staff"
    title = "Reset a member's sign-in"
    explanation = "The password and authenticator stop working, a suspension is lifted, and a new link is e-mailed."

    def plan(self) -> Plan:
        name, user = self.whom.name, self.whom.user
        old, new = {"Active": user.is_active}, {"Active": True, "Link sent to": user.email}
        return Plan(f"Reset the sign-in of {name}", name, old, new, self.has_second_person(name))

    def perform(self, action: Action) -> str:
        User.objects.filter(pk=self.whom.user_id).update(is_active=True)
        return _send_invitation(self.whom)


class Members(RecordList[Staff]):
    name = "staff"
    roles = (AUDITOR,)
    menu = Menu("Control", "Staff", "badge")
    columns = ("Name", "Full name", "E-mail", "Roles", "State", "Last signed in", "", "", "")
    ordering = ("name",)

    def rows(self) -> QuerySet[Staff]:
        return Staff.objects.select_related("user")

    def buttons(self) -> Sequence[Button]:
        return [AddStaff.button()]

    def cells(self, row: Staff) -> Sequence[Value]:
        user, state = row.user, badge("invited", "warn") if row.invitation else badge("active", "good")
        return [
            row.name,
            user.first_name,
            user.email,
            ", ".join(row.titles),
            state if user.is_active else badge("suspended", "bad"),
            when(user.last_login),
            SetRoles.button("Roles", who=row.name),
            Reinvite.button("Reset sign-in", who=row.name),
            Suspend.button("Suspend", who=row.name) if user.is_active else None,
        ]
