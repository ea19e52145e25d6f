"""Reads a client's orders and trades of any day from Postgres."""

from collections.abc import Collection
from datetime import date

from django.db.models import Count

from orders import models
from orders.numbering import id_before_first
from orders.records import Actor


def placed_on(day: date, client_ids: Collection[str]) -> dict[str, dict[int, int]]:
    """How many orders each client has itself placed through each app."""
    orders = models.Order.objects.filter(client_id__in=client_ids, order_id__gt=id_before_first(day))
    counts = orders.filter(placed_by=Actor.CLIENT).values_list("client_id", "app_id").annotate(count=Count("*"))
    placed: dict[str, dict[int, int]] = {}
    for client_id, app_id, count in counts:
        placed.setdefault(client_id, {})[app_id] = count
    return placed
