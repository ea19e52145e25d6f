"""Finds the clients whom an incident may have affected."""

from datetime import datetime

from django.db.models import Max, Min, Q

from common.clock import ist_date, midnight_us, to_us
from orders.model.numbering import id_before_first
from orders.model.states import FINAL
from orders.models import Order, Partition
from risk.models import Carry


def clients(start: datetime, end: datetime) -> list[str]:
    """The ids of clients with an order open or placed in the period, a fill that day, or a carried position."""
    market = Partition.objects.aggregate(offset_us=Max("clock_offset_us", default=0), since=Min("open_since"))
    start_us, end_us = to_us(start) + market["offset_us"], to_us(end) + market["offset_us"]
    # An after-market order has the id of an earlier date.
    first = min(day := ist_date(start_us), market["since"] or day)
    orders = Order.objects.filter(order_id__gt=id_before_first(first), placed_us__lte=end_us)
    filled = Q(filled_quantity__gt=0, updated_us__gte=midnight_us(day))
    at_stake = orders.filter(~Q(state__in=FINAL) | Q(updated_us__gte=start_us) | filled)
    carrying = Carry.objects.filter(is_live=True).values_list("client_id", flat=True)
    return sorted({*at_stake.values_list("client_id", flat=True).distinct(), *carrying})
