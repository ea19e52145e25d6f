"""Orders that the staff place or cancel, one at a time or in bulk. Each is recorded as the dealer's."""

import asyncio
from collections.abc import Callable, Sequence
from typing import ClassVar

from django import forms
from django.core.exceptions import ValidationError

from accounts.models import Client
from common.errors import ApiError, InputError, UnavailableError
from console.blocks import Block, Facts, Notice, Table, Text, Tile, Tiles, Value, client_link
from console.control.operations import Operation, Plan, Result
from console.control.roles import DEALER, RISK
from console.desk import rms_queries
from console.desk.controls import venue_field
from console.fields import ClientField, plain_choices
from console.models import Action
from orders import client, services
from orders.api import forms as order_forms
from orders.model import commands
from orders.model.commands import CancelAll, ExitAll, Exposure, ItemResult, Scope
from orders.model.records import Actor
from orders.models import Order
from risk.vocabulary import Product, Side

MAX_SHOWN = 200
MAX_NAMED = 5000
# How many accounts are processed concurrently. It leaves room on the FIX sessions for clients' own orders.
AT_ONCE = 50

RequestBuilder = Callable[[str, commands.Action], commands.Request]


def _asker(action: Action) -> RequestBuilder:
    """Returns a builder of RMS requests. They carry the action's idempotency key, so each account acts once."""
    address = action.entries.earliest("id").address
    origin = services.origin(Actor.DEALER, action.by, device="staff console", address=address)
    return lambda client_id, what: services.request(client_id, what, key=action.key, origin=origin)


class PlaceOrder(Operation):
    name = "place-order"
    title = "Place an order"
    explanation = "It passes the same checks as the client's own, and is recorded as yours."
    roles = (DEALER,)
    is_atomic = False

    client = ClientField()
    exchange = venue_field(required=True)
    tradingsymbol = forms.CharField(label="Symbol", max_length=50)
    transaction_type = forms.ChoiceField(label="Side", choices=plain_choices(Side), widget=forms.RadioSelect)
    quantity = forms.IntegerField(min_value=1)
    product = forms.ChoiceField(choices=plain_choices(Product))
    order_type = forms.ChoiceField(choices=plain_choices(["LIMIT", "MARKET", "SL", "SL-M"]))
    price = forms.DecimalField(required=False, max_digits=14, decimal_places=4, help_text="For LIMIT and SL.")
    trigger_price = forms.DecimalField(required=False, max_digits=14, decimal_places=4, help_text="For SL and SL-M.")
    validity = forms.ChoiceField(choices=plain_choices(["DAY", "IOC"]))
    variety = forms.ChoiceField(choices=plain_choices(["regular", "amo"]))
    reason = forms.CharField(
        label="The client's instruction", max_length=500, help_text="How it came, such as the call's recording number."
    )

    def plan(self) -> Plan:
        place, whose = self._place(), self.cleaned_data["client"]
        if self.cleaned_data["price"] and not place.pricing.limit:
            raise ValidationError("A market order takes no price.")
        terms = {str(self[name].label): value for name, value in self._terms().items()}
        summary = f"{place.side.capitalize()} {place.quantity} {place.exchange}:{place.symbol} for {whose}"
        preview = [Facts("For", {"Client": client_link(whose.id), "Name": whose.name, "Phone": whose.phone})]
        return Plan(summary, whose.id, new=terms, preview=preview)

    def perform(self, action: Action) -> Result:
        done = client.blocking(services.submit(_asker(action)(self.cleaned_data["client"].id, self._place())))
        if refusals := [Notice(part.message, "bad") for part in done.parts if part.code]:
            return Result(f"Order {done.order_id} was rejected.", refusals)
        return Result(f"Order {done.order_id} is placed. The client's page shows what the exchange makes of it.")

    def _terms(self) -> dict[str, str]:
        given = {name: value for name, value in self.cleaned_data.items() if value and name not in ("client", "reason")}
        return {name: str(value) for name, value in given.items()} | {"tradingsymbol": given["tradingsymbol"].upper()}

    def _place(self) -> commands.Place:
        return order_forms.order(self._terms())


class CancelOrder(Operation):
    name = "cancel-order"
    title = "Cancel an order"
    roles = (DEALER, RISK)
    is_atomic = False

    order = forms.ModelChoiceField(Order.objects.all(), label="Order id", widget=forms.TextInput)

    def plan(self) -> Plan:
        order = self.cleaned_data["order"]
        return Plan(f"Cancel order {order} in {order.exchange}:{order.symbol}", order.client_id)

    def perform(self, action: Action) -> str:
        order = self.cleaned_data["order"]
        client.blocking(services.submit(_asker(action)(order.client_id, commands.Cancel(order.order_id))))
        return "The cancel is on its way. The order can still fill until the exchange confirms it."


class BulkOperation(Operation):
    """The base of bulk cancel and bulk square-off. It touches only the accounts that its preview found."""

    roles = (RISK, DEALER)
    is_atomic = False
    tone = "bad"
    verb: ClassVar[str]
    closes_positions: ClassVar[bool]

    clients = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 2}), help_text="Ids, with spaces or commas. Empty for everyone."
    )
    exchange = venue_field()
    symbol = forms.CharField(required=False, max_length=50, help_text="Empty for every instrument.")
    product = forms.ChoiceField(choices=[("", "Every product"), *plain_choices(Product)], required=False)

    def clean_clients(self) -> list[str]:
        named = sorted(set(self.cleaned_data["clients"].upper().replace(",", " ").split()))
        if len(named) > MAX_NAMED:
            raise ValidationError(f"Name at most {MAX_NAMED:,} clients at a time.")
        if unknown := sorted({*named} - {*Client.objects.filter(id__in=named).values_list("id", flat=True)}):
            raise ValidationError(f"There is no client {', '.join(unknown[:20])}.")
        return named

    def plan(self) -> Plan:
        scope, named = self._scope, self.cleaned_data["clients"]
        found, warnings = self._survey()
        if not found and warnings:
            raise UnavailableError("RMS_UNAVAILABLE", warnings[0].text)
        if not found:
            raise InputError("NOTHING_FOUND", "No account has anything of the kind open.")
        orders, positions = sum(len(each.orders) for each in found), sum(len(each.positions) for each in found)
        totals = [Tile("Accounts", f"{len(found):,}"), Tile("Orders to cancel", f"{orders:,}")]
        totals += [Tile("Positions to close", f"{positions:,}")] * self.closes_positions
        rows = [
            [client_link(each.client_id), "Cancel" if part.order_id else "Close", *_describe(part)]
            for each in found[:MAX_SHOWN]
            for part in [*each.orders, *each.positions * self.closes_positions]
        ]
        whom = ", ".join(named) if 0 < len(named) <= 3 else f"{len(named):,} clients" if named else "every client"
        what = " ".join(filter(None, [scope.exchange, scope.symbol, scope.product])) or "everything"
        return Plan(
            f"{self.verb} {what} for {whom}",
            named[0] if len(named) == 1 else "",
            preview=[*warnings, Tiles(totals), _table("As things stand", ("Client", "", *_PART), rows)],
            scope=[each.client_id for each in found],
        )

    def perform(self, action: Action) -> Result:
        found, warnings = self._survey()
        outcomes = client.blocking(self._sweep(action.scope or [], _asker(action)))
        late = ItemResult(
            0, "NOT_PREVIEWED", "It had nothing of the kind when the preview was made, and was left alone."
        )
        outcomes |= {each.client_id: [late] for each in found if each.client_id not in outcomes}
        parts = [(client_id, part) for client_id, its in outcomes.items() for part in its]
        done = [[client_link(client_id), *_describe(part)] for client_id, part in parts if not part.code]
        missed = [[client_link(client_id), *_describe(part), part.message] for client_id, part in parts if part.code]
        missed_ids = sorted({client_id for client_id, part in parts if part.code})
        details: list[Block] = [*warnings]
        if missed:
            details += [
                Notice(f"{len(missed_ids):,} of {len(outcomes):,} accounts were missed, wholly or in part.", "bad"),
                _table("Missed", ("Client", *_PART, "Why"), missed),
                Text("Every account that was missed", " ".join(missed_ids)),
            ]
        outcome = f"Sent for {len(outcomes) - len(missed_ids):,} of {len(outcomes):,} accounts."
        sent = _table("Sent", ("Client", *_PART), done)
        return Result(f"{outcome} Each client's page shows what the exchange makes of it.", [*details, sent])

    @property
    def _scope(self) -> Scope:
        return Scope(self.cleaned_data["exchange"], self.cleaned_data["symbol"].upper(), self.cleaned_data["product"])

    def _survey(self) -> tuple[list[Exposure], list[Notice]]:
        heard = rms_queries.exposures(self._scope, self.cleaned_data["clients"])
        found = (each for answer in heard.answers for each in answer if each.orders or self.closes_positions)
        return sorted(found, key=lambda each: each.client_id), heard.warnings

    async def _sweep(self, client_ids: Sequence[str], ask: RequestBuilder) -> dict[str, list[ItemResult]]:
        outcomes: dict[str, list[ItemResult]] = {client_id: [] for client_id in client_ids}
        waiting, scope = iter(client_ids), self._scope

        async def work() -> None:
            for client_id in waiting:
                try:
                    outcomes[client_id] = await self._sweep_one(client_id, scope, ask)
                except client.OutcomeUnknownError:
                    outcomes[client_id] = [ItemResult(0, "OUTCOME_UNKNOWN", "The RMS did not say whether it was done.")]
                except ApiError as error:
                    outcomes[client_id] = [ItemResult(0, error.code, error.message)]

        await asyncio.gather(*(work() for _ in range(AT_ONCE)))
        return outcomes

    async def _sweep_one(self, client_id: str, scope: Scope, ask: RequestBuilder) -> list[ItemResult]:
        if not self.closes_positions:
            return list((await services.submit(ask(client_id, CancelAll(scope)))).parts)
        cancelled, exited = await services.exit_all(ask(client_id, ExitAll(scope)))
        return [*(part for part in cancelled.parts if part.code not in _SEEN_TO), *exited.parts]


class CancelInBulk(BulkOperation):
    name = "cancel-in-bulk"
    title = "Cancel in bulk"
    explanation = "You see what it would cancel before anything is sent. A cover order's stop stays."
    verb = "Cancel"
    closes_positions = False


class SquareOff(BulkOperation):
    name = "square-off"
    title = "Square off in bulk"
    explanation = (
        "It cancels the orders, and closes the positions at the market. Holdings stay. You see a preview first."
    )
    verb = "Square off"
    closes_positions = True


_PART = ("Order", "Instrument", "Product", "Quantity")
# Codes of orders that exit-all leaves open for now, because they close a position or protect one until it is closed.
_SEEN_TO = ("STOP_KEPT", "EXITING")


def _describe(part: ItemResult) -> list[Value]:
    name = f"{part.exchange}:{part.symbol}" if part.symbol else ""
    return [str(part.order_id or ""), name, str(part.product), part.quantity or None]


def _table(title: str, columns: Sequence[str], rows: list[list[Value]]) -> Table:
    return Table(title, columns, rows[:MAX_SHOWN], note=f"The first {MAX_SHOWN}." if rows[MAX_SHOWN:] else "")
