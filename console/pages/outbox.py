"""Lists and retries abandoned e-mails and postbacks. Bodies are never shown, since one may hold a sign-in link."""

from collections.abc import Sequence

from django import forms
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from accounts import encrypted_mail
from common.errors import InputError
from common.money import grouped
from common.outbox import mail
from common.outbox.models import Message, State
from console.blocks import Button, Value, when
from console.control.operations import Operation, Plan
from console.control.roles import AUDITOR, FINANCE, SUPPORT
from console.models import Action
from console.record_list import RecordList
from console.site import Menu

WORKERS = (SUPPORT, FINANCE)
MAIL = (mail.TOPIC, encrypted_mail.TOPIC)


class Retry(Operation):
    name = "retry-messages"
    title = "Send again"
    roles = WORKERS
    explanation = "The outbox tries again at once. An old postback may then reach its app after newer ones."

    message = forms.IntegerField(min_value=1, required=False, help_text="Leave it empty for every abandoned e-mail.")

    def plan(self) -> Plan:
        if not self._chosen().exists():
            raise InputError("NOTHING_ABANDONED", "No such message is abandoned.")
        number = self.cleaned_data["message"]
        return Plan(f"Send {f'message {number}' if number else 'every abandoned e-mail'} again")

    def perform(self, action: Action) -> str:
        count = self._chosen().update(state=State.PENDING, failures=0, due_at=Now(), finished_at=None)
        return f"Messages back in the outbox: {grouped(count)}."

    def _chosen(self) -> QuerySet[Message]:
        number = self.cleaned_data["message"]
        return Message.objects.filter(Q(pk=number) if number else Q(topic__in=MAIL), state=State.ABANDONED)


class UndeliveredMessages(RecordList[Message]):
    name = "undelivered"
    roles = (*WORKERS, AUDITOR)
    menu = Menu("Back office", "Undelivered", "outgoing_mail")
    columns = ("Written at", "Kind", "To", "Subject", "Given up at", "Last error", "")
    search_hint = "An e-mail address"

    def rows(self) -> QuerySet[Message]:
        return Message.objects.filter(state=State.ABANDONED)

    def search(self, rows: QuerySet[Message], text: str) -> QuerySet[Message]:
        return rows.filter(stream__iexact=text)

    def cells(self, row: Message) -> Sequence[Value]:
        subject = row.payload["subject"] if row.topic in MAIL else ""
        failure: list[Value] = [when(row.finished_at), row.last_error, Retry.button(message=row.pk)]
        return [when(row.created_at), row.topic, row.stream, subject, *failure]

    def buttons(self) -> Sequence[Button]:
        return [Retry.button("Send every e-mail again")]
