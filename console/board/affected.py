"""The clients whom an incident may have harmed."""

from datetime import datetime

from django.db.models import Max, Q

from common.clock import ist_date, to_us
from orders.models import Order, Partition
from orders.numbering import id_before_first
from orders.states import FINAL


def clients(start: datetime, end: datetime) -> list[str]:
    """Those with an order waiting or placed meanwhile, and those whom an earlier fill of the day left exposed."""
    offset_us = Partition.objects.aggregate(offset=Max("clock_offset_us"))["offset"] or 0
    start_us, end_us = to_us(start) + offset_us, to_us(end) + offset_us
    orders = Order.objects.filter(order_id__gt=id_before_first(ist_date(start_us)), placed_us__lte=end_us)
    at_stake = ~Q(state__in=FINAL) | Q(updated_us__gte=start_us) | Q(filled_quantity__gt=0)
    return sorted(orders.filter(at_stake).values_list("client_id", flat=True).distinct())
