"""The queries that load accounts. Each is compiled once, since they run for every account at the open."""

from collections.abc import Collection
from datetime import date, timedelta
from typing import Any

from django.db.models import Case, Count, F, Q, QuerySet, Sum, When

from common.clock import midnight_us
from common.db.compiled import compiled
from ledger.models import PayIn, Withdrawal
from orders import models
from orders.model.numbering import id_before_first
from orders.model.records import Actor, Adjustment, Key, Order, Variety
from orders.model.states import FINAL
from risk.models import Carry
from risk.vocabulary import Side

Rows = QuerySet[Any, Any]

UNFINISHED = ~Q(state__in=FINAL) | Q(held_quantity__gt=0)
EVENT_FIELDS = [field.name for field in models.OrderEvent._meta.concrete_fields]
_LONGEST_WAIT = timedelta(days=7)  # of an after-market order


@compiled
def partitions(numbers: set[int]) -> QuerySet[models.Partition]:
    return models.Partition.objects.filter(number__any=numbers)


@compiled
def sequences(client_ids: Collection[str]) -> Rows:
    return models.AccountSequence.objects.filter(client_id__any=client_ids).values_list("client_id", "seq")


@compiled
def revisions(client_ids: Collection[str]) -> Rows:
    return Carry.objects.filter(pk__any=client_ids).values_list("pk", "revision")


@compiled
def pay_ins_by_day(client_ids: Collection[str], since: date) -> Rows:
    credited = PayIn.objects.filter(client_id__any=client_ids, credited_on__gte=since)
    return credited.values_list("client_id", "credited_on").annotate(Sum("amount_paise")).order_by("credited_on")


@compiled
def blocked_withdrawals(client_ids: Collection[str]) -> Rows:
    blocked = Withdrawal.objects.filter(client__any=client_ids, state=Withdrawal.State.BLOCKED).order_by("reference")
    return blocked.values_list("client", "reference", "amount_paise")


@compiled
def disputes(client_ids: Collection[str]) -> Rows:
    rows = models.DisputedReport.objects.filter(client_id__any=client_ids)
    return rows.values_list("client_id", "digest", "kind", "resolved_at")


@compiled
def adjustments(client_ids: Collection[str], after_id: int) -> Rows:
    rows = models.Adjustment.objects.filter(client_id__any=client_ids, id__gt=after_id).order_by("id")
    return rows.values_list("id", *Adjustment.__struct_fields__)


@compiled
def keys(client_ids: Collection[str], expiring_after_us: int) -> Rows:
    rows = models.RequestKey.objects.filter(client_id__any=client_ids, expires_us__gt=expiring_after_us)
    return rows.values_list(*Key.__struct_fields__)


@compiled
def orders_of_the_day(client_ids: Collection[str], day: date, open_since: date, *, with_finished: bool) -> Rows:
    """Selects the unfinished orders and, if asked, those that were placed or changed on the day."""
    of_the_day = Q(order_id__gt=id_before_first(day)) | Q(updated_us__gte=midnight_us(day))
    rows = models.Order.objects.filter(client_id__any=client_ids, order_id__gt=id_before_first(open_since))
    chosen = rows.filter(of_the_day | UNFINISHED if with_finished else UNFINISHED)
    return chosen.order_by("order_id").values_list(*Order.__struct_fields__)


@compiled
def orders(order_ids: Collection[int]) -> Rows:
    return models.Order.objects.filter(order_id__any=order_ids).values_list(*Order.__struct_fields__)


@compiled
def events(order_ids: Collection[int]) -> Rows:
    return models.OrderEvent.objects.filter(order_id__any=order_ids).order_by("seq").values_list(*EVENT_FIELDS)


@compiled
def orders_by_app(client_ids: Collection[str], day: date) -> Rows:
    rows = models.Order.objects.filter(client_id__any=client_ids, order_id__gt=id_before_first(day))
    return rows.filter(placed_by=Actor.CLIENT).values_list("client_id", "app_id").annotate(count=Count("*"))


@compiled
def net_fills_by_tag(client_ids: Collection[str], day: date) -> Rows:
    of_the_day = Q(order_id__gt=id_before_first(day)) | Q(variety=Variety.AMO, updated_us__gte=midnight_us(day))
    oldest = id_before_first(day - _LONGEST_WAIT)
    rows = models.Order.objects.filter(of_the_day, client_id__any=client_ids, order_id__gt=oldest)
    filled = rows.filter(filled_quantity__gt=0).exclude(tag="")
    net = Sum(Case(When(side=Side.BUY, then="filled_quantity"), default=-F("filled_quantity")))
    return filled.values_list("client_id", "tag", "exchange", "symbol", "product").annotate(net=net)
