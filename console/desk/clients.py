"""Finding a client."""

import re
from collections.abc import Sequence

from django.db.models import QuerySet
from django.db.models.functions import Lower

from accounts.models import NAME_KEY, PHONE_DIGITS, PHONE_KEY, Client, User
from console.blocks import Button, Value, client_link
from console.control.operations import OPERATIONS
from console.control.roles import ALL_STAFF
from console.record_list import RecordList
from console.site import Menu
from orders.models import Order

MAX_MATCHES = 500


class Clients(RecordList[Client]):
    name = "clients"
    roles = ALL_STAFF
    menu = Menu("Risk desk", "Clients", "person_search")
    columns = ("Id", "Name", "E-mail", "Phone", "Segments")
    ordering = ("id",)
    search_hint = "An id, the start of a name, an e-mail address, a phone number or an order id"

    def rows(self) -> QuerySet[Client]:
        return Client.objects.select_related("user").only("name", "phone", "segments", "user__email")

    def buttons(self) -> Sequence[Button]:
        return [OPERATIONS["open-account"].button()]

    def search(self, rows: QuerySet[Client], text: str) -> QuerySet[Client]:
        """Each way of matching is a bounded walk of one index. Joined by OR, they would scan the table."""
        clients, digits = Client.objects.values_list("id", flat=True), re.sub(r"[ +-]", "", text)
        named = clients.alias(key=NAME_KEY).filter(key__startswith=" ".join(text.lower().split()))
        found = [text.upper(), *named.order_by("key")[:MAX_MATCHES]]
        if "@" in text:
            users = User.objects.alias(key=Lower("email")).filter(key=text.lower())
            found += clients.filter(user__in=users.values("id")[:MAX_MATCHES])
        if re.fullmatch(r"[0-9]{7,18}", digits):
            found += clients.alias(key=PHONE_KEY).filter(key=digits[-PHONE_DIGITS:])[:MAX_MATCHES]
            found += Order.objects.filter(order_id=int(digits)).values_list("client_id", flat=True)
        return rows.filter(id__in=found)

    def cells(self, row: Client) -> Sequence[Value]:
        return [client_link(row.id), row.name, row.email, row.phone, " ".join(row.segments)]
