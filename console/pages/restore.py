"""The page of what must be resolved after a database restore, and the operations that reopen the broker."""

from collections.abc import Sequence

from django import forms

from common.errors import ApiError
from console.blocks import Block, Notice, Page, Table, Value, client_link, money, number, when
from console.control.operations import Operation, Plan
from console.control.roles import AUDITOR, DEALER, RISK
from console.fields import plain_choices
from console.models import Action
from console.site import Menu, StaffRequest, site
from marketdata.venues import price_scale
from orders.model.commands import Recover
from orders.models import Restore
from reconciliation import restores
from reconciliation.orphans import Orphan
from risk.vocabulary import Product

WORKERS = (RISK, DEALER)
MOST_SHOWN = 200
_COLUMNS = ("Order", "Client", "Side", "Instrument", "Quantity", "Price", "Filled", "At the exchange")


def _cells(orphan: Orphan) -> list[Value]:
    record = orphan.record
    terms = [number(record.quantity), money(record.price, price_scale(record.token)), number(record.filled)]
    return [record.cl_ord_id, client_link(record.client), record.side, orphan.instrument, *terms, record.status]


class Adopt(Operation):
    name = "adopt-orphans"
    title = "Adopt orphans"
    roles = WORKERS
    is_atomic = False
    explanation = "Each order and its fills are booked to its client. The exchange does not know the product."

    orders = forms.CharField(help_text="Order ids, with spaces between.", max_length=20_000)
    product = forms.ChoiceField(choices=[("", "Choose"), *plain_choices(Product)], required=False)
    cancel = forms.BooleanField(label="Cancel those that are still open", required=False)

    def plan(self) -> Plan:
        typed = self.cleaned_data
        self._adoptions(orphans := restores.select_orphans(typed["orders"].split()))
        new = {"Orders": typed["orders"], "Product": typed["product"] or "None", "Cancelled": typed["cancel"]}
        preview = [Table("Orphans", _COLUMNS, [*map(_cells, orphans)])]
        return Plan(f"Adopt {len(orphans):,} of the exchange's orders", new=new, preview=preview)

    def perform(self, action: Action) -> str:
        named = set(self.cleaned_data["orders"].split())
        restores.adopt(
            self._adoptions([each for each in restores.select_orphans([]) if each.record.cl_ord_id in named])
        )
        return f"Orders adopted: {len(named):,}."

    def _adoptions(self, orphans: list[Orphan]) -> list[Recover]:
        typed = self.cleaned_data
        return restores.adoptions(orphans, product=typed["product"], is_to_cancel=typed["cancel"], by=self.member.name)


class OpenBroker(Operation):
    name = "open-after-restore"
    title = "Open the broker"
    roles = WORKERS
    is_atomic = False
    explanation = "Orders, square-offs and payouts start again. Enter the deposits and payouts since the backup first."

    def plan(self) -> Plan:
        restores.refuse_if_differing(restores.comparison())
        return Plan(
            "Open the broker after a restore", old={"Broker": "Halted"}, new={"Broker": "Open"}, needs_approval=True
        )

    def perform(self, action: Action) -> str:
        restores.open_broker(by=action.by)
        return "The broker is open."


def _obstacles() -> Sequence[Block]:
    try:
        found = restores.comparison()
    except ApiError as error:
        return [Notice(error.message)]
    if not found.obstacles:
        return [Notice("The broker agrees with the exchange, and can be opened.", "good")]
    rows = [
        [
            *_cells(each),
            Adopt.button("Adopt", orders=each.record.cl_ord_id),
            Adopt.button("Cancel", orders=each.record.cl_ord_id, cancel="on") if each.record.status == "OPEN" else "",
        ]
        for each in found.orphans[:MOST_SHOWN]
    ]
    note = "The worker books what the exchange knows of our own orders each minute."
    return [
        Table(f"Orphans: {len(found.orphans):,}", (*_COLUMNS, "", ""), rows),
        Table("Other differences", ("Difference",), [[each] for each in found.differences[:MOST_SHOWN]], note=note),
    ]


@site.page("restore/", "restore", roles=(*WORKERS, AUDITOR), menu=Menu("Back office", "Restores", "rule"))
def restore_page(request: StaffRequest) -> Page:
    rows = [
        [when(each.found_at), each.cause, when(each.opened_at), each.opened_by]
        for each in Restore.objects.order_by("-pk")[:MOST_SHOWN]
    ]
    history = Table("Restores", ("Found at", "How", "Opened at", "By"), rows, "The database has never been restored.")
    if (restore := restores.pending_restore()) is None:
        return Page("Restores", [history])
    halted = Notice(f"The broker is halted. {restore.cause}", "bad")
    return Page("Restores", [halted, *_obstacles(), history], [Adopt.button(), OpenBroker.button()])
